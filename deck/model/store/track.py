"""One agent's events in order, with checkpoints so that any moment is a bisection and a few steps away."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from math import inf

from msgspec.structs import replace

from deck.model.cost.sums import sum_of
from deck.model.events import (
    TIMELESS,
    Alias,
    Event,
    Label,
    Link,
    Profile,
    Refusal,
    Response,
    in_order,
    time_of,
    without,
)
from deck.model.origin import Origin
from deck.model.state import Pricer, State, unpriced
from deck.model.store.head import Head, is_descriptive
from deck.model.store.sorted_events import SortedEvents
from deck.model.store.summary import SumPricer, priced

CHECKPOINT_EVERY = 48
MOST_TOTALS = 32
_BEFORE_ANY_EVENT = State()
_NO_TOTALS: Mapping[float, int] = {}


class Track:
    __slots__ = (
        "_checkpoints",
        "_folded",
        "_start",
        "_state",
        "_totals",
        "agent",
        "events",
        "first",
        "head",
        "link",
        "models",
        "refusals",
    )

    def __init__(self, agent: str) -> None:
        self.agent = agent
        self.events = SortedEvents()
        self.head: Head | None = None  # up to its end, `events` lacks the bulk
        self.link: Link | None = None  # the winning one
        self.models: tuple[str, ...] = ()
        self.refusals: Sequence[Refusal] = ()  # in order
        self.first = inf  # the agent is not shown before this
        self._restart_fold()

    def _restart_fold(self) -> None:
        head = self.head
        self._start = self.events.count_until(head.until) if head else 0  # where the first checkpoint is
        self._state = head.state if head else _BEFORE_ANY_EVENT
        self._checkpoints = [self._state]
        self._folded = self._start  # how many events `_state` covers
        self._totals = _NO_TOTALS  # caches `tokens_until`, by time

    @property
    def last(self) -> float:
        return max(self.events.last, self.known_from)

    @property
    def known_from(self) -> float:
        return self.head.until if self.head else -inf

    def around(self, t: float) -> tuple[float, float]:
        earlier, later = self.events.around(t)
        return (max(earlier, self.head.until), later) if self.head else (earlier, later)

    def change(self, added: Collection[Event], removed: Collection[Event]) -> None:
        """Costs only as much as lies between the earliest change and the latest."""
        times, events = list(map(time_of, [*added, *removed])), self.events
        start, end = events.count_before(earliest := min(times)), events.count_until(max(times))
        events[start:end] = rewritten = in_order(without([*events[start:end], *added], removed))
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
        if self.head and earliest <= self.head.until:
            self._change_head(self.head, [one for one in (*added, *removed) if one.t <= self.head.until])
        else:
            self._refold_from(start)

    def _first_shown(self) -> float:
        timeless, state = self.events.count_before(TIMELESS), State()
        for event in self.events[:timeless]:
            state.step(event, unpriced)
        if state.recorded:
            return -inf
        first = self.events[timeless].t if timeless < len(self.events) else inf
        return min(first, self.head.first) if self.head else first

    def _refold_from(self, position: int) -> None:
        del self._checkpoints[(position - self._start) // CHECKPOINT_EVERY + 1 :]
        if self._folded > position:
            self._folded, self._state = self._start, self._checkpoints[0]

    def reprice(self, price_sum: SumPricer) -> None:
        if head := self.head:
            kept = [one for one in self.events[: self._start] if type(one) is Response]
            head.state, is_exact = priced(
                head.state, [*head.sums, *(sum_of([one]) for one in kept)], price_sum
            )
            head.is_exact &= is_exact
        self._restart_fold()

    # The head

    def trim(self, dropped: list[Event], origin: Origin, price: Pricer) -> None:
        """Folds everything up to the last of these events into the head, and drops them."""
        start, end = self._start, self.events.count_until(until := dropped[-1].t)
        self.head = self.head or Head(origin)
        self.head.extend(dropped, self.events[start:end], self.state_at(until, price).packed())
        self.events[start:end] = without(self.events[start:end], dropped)
        self._restart_fold()

    def drop_head(self) -> None:
        self.head = None
        self.first = self._first_shown()
        self._restart_fold()

    def _change_head(self, head: Head, late: list[Event]) -> None:
        head.is_exact &= all(map(is_descriptive, late))
        timed = self.events.walk(self.events.count_before(TIMELESS), len(self.events))
        started = next((event.t for event in timed if type(event) is not Alias), inf)
        head.state = replace(head.state, started=min(started, head.first))
        if any(type(event) in (Label, Profile) for event in late):
            described = State()
            for event in self.events.between(-inf, head.until):
                if type(event) in (Label, Profile):
                    described.step(event, unpriced)
            head.state.label, head.state.profile = described.label, described.profile
        self._restart_fold()

    # Reading it

    def state_at(self, t: float, price: Pricer) -> State:
        """The result is shared, and must not be changed. Within the head, it is the state at its end."""
        checkpoints, wanted = self._checkpoints, max(self.events.count_until(t), self._start)
        if wanted == self._folded:
            return self._state
        position, state = self._checkpoint_before(wanted)
        if position < self._folded < wanted:
            position, state = self._folded, self._state
        state = copy(state)
        next_checkpoint = self._start + len(checkpoints) * CHECKPOINT_EVERY
        for event in self.events[position:wanted]:
            state.step(event, price)
            position += 1
            if position == next_checkpoint:
                checkpoints.append(copy(state))
                next_checkpoint += CHECKPOINT_EVERY
        self._folded, self._state = wanted, state
        return state

    def _checkpoint_before(self, position: int) -> tuple[int, State]:
        nearest = min((position - self._start) // CHECKPOINT_EVERY, len(self._checkpoints) - 1)
        return self._start + nearest * CHECKPOINT_EVERY, self._checkpoints[nearest]

    def tokens_until(self, t: float) -> int:
        """Cheaper than `state_at`, and it leaves the place of the last fold alone.

        A sparkline asks for the same few moments in every frame, so the answers are kept.
        """
        if self.head and t < self.head.until:
            return self.head.tokens_until(t)
        if t >= self.events.last and self._folded == len(self.events):
            return self._state.tokens.total
        if t not in self._totals:
            position, state = self._checkpoint_before(wanted := self.events.count_until(t))
            spent = sum([one.tokens.total for one in self.events[position:wanted] if type(one) is Response])
            kept = self._totals if len(self._totals) < MOST_TOTALS else {}
            self._totals = {**kept, t: state.tokens.total + spent}
        return self._totals[t]
