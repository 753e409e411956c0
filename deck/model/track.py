"""One agent's events in order, with checkpoints so that any moment is a bisection and a few steps away."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection
from copy import copy

from deck.model.events import Event, Link, Response, in_order, time_of
from deck.model.state import Pricer, State

CHECKPOINT_EVERY = 48
_BEFORE_ANY_EVENT = State()


class Track:
    __slots__ = ("_checkpoints", "_folded", "_state", "agent", "events", "link", "models")

    def __init__(self, agent: str) -> None:
        self.agent = agent
        self.events: list[Event] = []
        self.link: Link | None = None  # the one that holds
        self.models: set[str] = set()
        self._checkpoints = [_BEFORE_ANY_EVENT]
        self._folded = 0  # how many events `_state` covers
        self._state = self._checkpoints[0]

    def change(self, added: Collection[Event], removed: Collection[Event]) -> None:
        """Costs only as much as lies between the earliest change and the latest."""
        times = list(map(time_of, [*added, *removed]))
        start = bisect_left(self.events, min(times), key=time_of)
        end = bisect_right(self.events, max(times), key=time_of)
        stretch, gone = [*self.events[start:end], *added], set(map(id, removed))
        self.models.update([event.model for event in added if type(event) is Response])
        if removed:
            stretch = [event for event in stretch if id(event) not in gone]
        self.events[start:end] = in_order(stretch)
        rivals = self.events if id(self.link) in gone else [self.link, *stretch]
        links = [event for event in rivals if type(event) is Link]
        self.link = min(links, key=lambda link: (-link.rank, link.t, link.parent), default=None)
        self.refold_from(start)

    def refold_from(self, position: int) -> None:
        del self._checkpoints[position // CHECKPOINT_EVERY + 1 :]
        if self._folded > position:
            self._folded, self._state = 0, self._checkpoints[0]

    def state_at(self, t: float, price: Pricer) -> State:
        """The result is shared, and must not be changed."""
        events, checkpoints = self.events, self._checkpoints
        wanted = len(events) if not events or events[-1].t <= t else bisect_right(events, t, key=time_of)
        if wanted == self._folded:
            return self._state
        nearest = min(wanted // CHECKPOINT_EVERY, len(checkpoints) - 1)
        position, state = nearest * CHECKPOINT_EVERY, checkpoints[nearest]
        if position < self._folded < wanted:
            position, state = self._folded, self._state
        state = copy(state)
        next_checkpoint = len(checkpoints) * CHECKPOINT_EVERY
        for event in events[position:wanted]:
            state.step(event, price)
            position += 1
            if position == next_checkpoint:
                checkpoints.append(copy(state))
                next_checkpoint += CHECKPOINT_EVERY
        self._folded, self._state = wanted, state
        return state

    def tokens_until(self, t: float) -> int:
        """Cheaper than `state_at`, and it leaves the place of the last fold alone."""
        wanted = bisect_right(self.events, t, key=time_of)
        nearest = min(wanted // CHECKPOINT_EVERY, len(self._checkpoints) - 1)
        rest = self.events[nearest * CHECKPOINT_EVERY : wanted]
        spent = [event.tokens.total for event in rest if type(event) is Response]
        return self._checkpoints[nearest].tokens.total + sum(spent)

    def between(self, start: float, end: float) -> list[Event]:
        """The events with start < t <= end."""
        events = self.events
        return events[bisect_right(events, start, key=time_of) : bisect_right(events, end, key=time_of)]
