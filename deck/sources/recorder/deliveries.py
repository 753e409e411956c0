"""What enters an agent's context, and the receipts for it."""

from collections.abc import Callable
from math import inf
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from deck.model import events as e
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.content.titles import Quality
from deck.sources.parser import TICK
from deck.sources.recorder.base import MOST_REMEMBERED
from deck.sources.recorder.turns import TurnRecorder

REPLIED = "its model replied after the delivery"
ANSWERED_REQUEST = "its model answered a request that held it"


class Unread(Struct, array_like=True, gc=False):
    """A signal that the model has not been seen to read."""

    key: int
    at: int
    position: float  # in the engine's own terms, such as a time or a sequence number: see `answered`
    id: str = ""
    held: e.Delivery | None = None  # until it enters the context
    body: str = ""  # of one that is held


class DeliveryRecorder(TurnRecorder):
    unread: list[Unread] = field(default_factory=list)

    def prompt(self, text: str, *, sender: str = e.HUMAN, verb: str = e.Verb.PROMPT, **how: Any) -> None:
        """A delivery that gives the agent work. It may title it. `how` is as for `deliver`."""
        if not self.prompted or (self.title_quality < Quality.TASK and verb == e.Verb.PROMPT):
            self.title_from(text)
        self.deliver(text, sender=sender, verb=verb, **how)

    def assigned(self, parent: str, text: str, *, key: int = 0, **how: Any) -> None:
        """A child's task, where the parent's record does not say which child it made."""
        key, shown = key or text_key(text), brief(text, SIGNAL_LIMIT)
        self.out.emit(
            e.Sent(self.started + TICK / 2, self.agent, key, self.agent, e.Verb.SPAWN, shown, parent)
        )
        self.deliver(text, sender=parent, verb=e.Verb.SPAWN, key=key, **how)

    def deliver(
        self, text: str, *, sender: str = "", verb: str = e.Verb.MESSAGE, key: int = 0, wakes: bool = True,
        encrypted: bool = False, body: str = "", position: float = 0, id: str = "", hold: bool = False,
    ) -> None:  # fmt: skip
        """It pairs with a sending of the same `key`, by default its text's, and is unread until `answered`.

        With `hold` it is only stored, and enters the context on `release`.
        """
        shown = brief(text, SIGNAL_LIMIT)
        key, body = key or e.key_of(shown), (body or text) if self.wants_bodies else ""
        delivery = e.Delivery(0, self.agent, key, sender, verb, shown, self.at, wakes, encrypted)
        self.unread.append(unread := Unread(key, self.at, position, id, delivery, body))
        del self.unread[:-MOST_REMEMBERED]
        if not hold:
            self.release(unread)

    def release(self, unread: Unread) -> None:
        if unread.held:
            self.in_turn = self.in_turn or unread.held.wakes
            self.asked, self.replied = True, self.replied and unread.held.sender != e.HUMAN
            self._emit(replace(unread.held, t=self.clock.tick()), unread.body)
            unread.held, unread.body = None, ""

    def withdraw(self, is_lost: Callable[[Unread], bool] = lambda unread: True) -> bool:
        """No model can read these signals any more. Returns whether there were any."""
        before, self.unread = self.unread, [unread for unread in self.unread if not is_lost(unread)]
        return len(self.unread) < len(before)

    def answered(self, *, through: float = inf, evidence: str = REPLIED) -> None:
        """Gives a receipt for each delivery whose `position` is at most `through`."""
        waiting, self.unread = self.unread, []
        for unread in waiting:
            if unread.position <= through and not unread.held:
                self.out.emit(e.Receipt(self.clock.tick(), self.agent, unread.key, evidence))
            else:
                self.unread.append(unread)

    def queued(self, text: str, *, key: int = 0) -> None:
        """The user has typed a prompt, which is sent and no more than that."""
        key, shown = key or text_key(text), brief(text, SIGNAL_LIMIT)
        self.out.emit(e.Sent(self.clock.tick(), self.agent, key, self.agent, e.Verb.PROMPT, shown, e.HUMAN))


def text_key(text: str) -> int:
    """The two ends of a signal seldom share an id, so by default they pair by their text."""
    return e.key_of(brief(text, SIGNAL_LIMIT))
