from deck.sources.opencode.engine import OPENCODE
from deck.sources.opencode.store_source import StoreSource


class OpenCodeSource(StoreSource):
    description = OPENCODE
