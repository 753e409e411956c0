"""Where Kilo's records mean something else than OpenCode's: copied children, and folded costs."""

from msgspec.structs import replace

from deck.sources.content.forks import copied_child
from deck.sources.opencode.conversation import Conversation
from deck.sources.opencode.records import Message, Session
from deck.sources.opencode.steps import Step


class KiloConversation(Conversation):
    def introduce(self, session: Session, title: str) -> None:
        """A fork's copy of a child begins like any child, so a child's facts bear no time.

        They then make no agent by themselves. It appears with its first own message, or when its copied
        spend counts because the original is gone.
        """
        if session.parent:
            timeless = Conversation(self.agent)
            timeless.bind(self.engine, self.out)
            timeless.introduce(session, title)
        else:
            super().introduce(session, title)

    def _copied(self, message: Message) -> None:
        if self.parent and not self.forked:
            self.forked = True
            self.out.emit(copied_child(self.agent))
        super()._copied(message)

    def _close(self, step: Step, message: Message) -> None:
        """A message's cost includes its children's. Only its `step-finish` parts have its own."""
        super()._close(step, replace(message, cost=None))
