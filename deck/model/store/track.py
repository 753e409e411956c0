"""One agent's events in order, with checkpoints so that any moment is a bisection and a few steps away."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from math import inf

from deck.model.events import TIMELESS, Event, Link, Refusal, Response, in_order, time_of, without
from deck.model.state import Pricer, State, unpriced
from deck.model.store.pages import PageCache, SortedEvents

CHECKPOINT_EVERY = 48
MOST_TOTALS = 32
_BEFORE_ANY_EVENT = State()
_NO_TOTALS: Mapping[float, int] = {}


class Track:
    __slots__ = (
        "_checkpoints",
        "_folded",
        "_state",
        "_totals",
        "agent",
        "events",
        "first",
        "link",
        "models",
        "refusals",
    )

    def __init__(self, agent: str, cache: PageCache) -> None:
        self.agent = agent
        self.events = SortedEvents(cache)
        self.link: Link | None = None  # the winning one
        self.models: tuple[str, ...] = ()
        self.refusals: Sequence[Refusal] = ()  # in order
        self._checkpoints = [_BEFORE_ANY_EVENT]
        self._folded = 0  # how many events `_state` covers
        self._state = self._checkpoints[0]
        self._totals = _NO_TOTALS  # caches `tokens_until`, by time
        self.first = inf  # the agent is not shown before this

    @property
    def last(self) -> float:
        return self.events.last

    @property
    def known_from(self) -> float:
        return -inf

    def around(self, t: float) -> tuple[float, float]:
        return self.events.around(t)

    def change(self, added: Collection[Event], removed: Collection[Event]) -> None:
        """Costs only as much as lies between the earliest change and the latest."""
        times, events = list(map(time_of, [*added, *removed])), self.events
        start, end = events.count_before(earliest := min(times)), events.count_until(max(times))
        rewritten = in_order(without([*events.part(start, end), *added], removed))
        events.replace(start, end, rewritten)
        if models := {event.model for event in added if type(event) is Response}.difference(self.models):
            self.models += tuple(models)
        if Refusal in map(type, added) or Refusal in map(type, removed):
            refusals = without([*self.refusals, *(one for one in added if type(one) is Refusal)], removed)
            self.refusals = in_order(refusals)
        rivals = events if self.link and self.link in removed else [self.link, *rewritten]
        links = [event for event in rivals if type(event) is Link]
        self.link = min(links, key=lambda link: (-link.rank, link.t, link.parent), default=None)
        if earliest <= max(self.first, TIMELESS):
            self.first = self._first_shown()
        if self._totals and earliest <= max(self._totals):
            self._totals = _NO_TOTALS
        self.refold_from(start)

    def _first_shown(self) -> float:
        timeless, state = self.events.count_before(TIMELESS), State()
        for event in self.events.walk(0, timeless):
            state.step(event, unpriced)
        if state.recorded:
            return -inf
        return self.events[timeless].t if timeless < len(self.events) else inf

    def refold_from(self, position: int) -> None:
        del self._checkpoints[position // CHECKPOINT_EVERY + 1 :]
        if self._folded > position:
            self._folded, self._state = 0, self._checkpoints[0]

    def state_at(self, t: float, price: Pricer) -> State:
        """The result is shared, and must not be changed."""
        checkpoints, wanted = self._checkpoints, self.events.count_until(t)
        if wanted == self._folded:
            return self._state
        nearest = min(wanted // CHECKPOINT_EVERY, len(checkpoints) - 1)
        position, state = nearest * CHECKPOINT_EVERY, checkpoints[nearest]
        if position < self._folded < wanted:
            position, state = self._folded, self._state
        state = copy(state)
        next_checkpoint = len(checkpoints) * CHECKPOINT_EVERY
        for event in self.events.walk(position, wanted):
            state.step(event, price)
            position += 1
            if position == next_checkpoint:
                checkpoints.append(copy(state))
                next_checkpoint += CHECKPOINT_EVERY
        self._folded, self._state = wanted, state
        return state

    def tokens_until(self, t: float) -> int:
        """Cheaper than `state_at`, and it leaves the place of the last fold alone.

        A sparkline asks for the same few moments in every frame, so the answers are kept.
        """
        if t >= self.events.last and self._folded == len(self.events):
            return self._state.tokens.total
        if t not in self._totals:
            wanted = self.events.count_until(t)
            nearest = min(wanted // CHECKPOINT_EVERY, len(self._checkpoints) - 1)
            rest = self.events.walk(nearest * CHECKPOINT_EVERY, wanted)
            spent = sum([event.tokens.total for event in rest if type(event) is Response])
            kept = self._totals if len(self._totals) < MOST_TOTALS else {}
            self._totals = {**kept, t: self._checkpoints[nearest].tokens.total + spent}
        return self._totals[t]
