from deck.config.sections.opencode import Section
from deck.sources.kilo.conversation import KiloConversation
from deck.sources.kilo.engine import KILO
from deck.sources.opencode.store_source import StoreSource


class KiloSource(StoreSource):
    description = KILO
    conversation = KiloConversation

    def settings(self) -> Section:
        """The servers and the service in the config are OpenCode's."""
        return Section(service=False)
