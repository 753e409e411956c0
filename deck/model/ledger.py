"""Events worth a line, across agents, in order of time."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from operator import attrgetter

from deck.model import events as e
from deck.model.status import BROKEN, Status

SPAN = 16.0  # seconds a bucket. History arrives in any order, and buckets keep each sort small
WORTH_KEEPING_SORTED = 256  # events in a bucket, as in a busy present

_order = attrgetter("t", "agent")
_LISTED = frozenset(
    {e.ToolCall, e.Reply, e.StatusChange, e.Restart, e.Sent, e.Delivery, e.Receipt, e.Refusal}
    | {e.AdvisorSpan, e.Heartbeat, e.Note}
)


def listed(events: Iterable[e.Event]) -> list[e.Event]:
    """Leaves out bookkeeping, and results that only say that a call went well."""
    return [
        event
        for event in events
        if (type(event) in _LISTED or (type(event) is e.ToolResult and event.failed))
        and event.t >= e.TIMELESS
        and not (type(event) is e.StatusChange and event.routine)
    ]


def troubles(events: Iterable[e.Event]) -> list[e.Event]:
    """Refusals and failures."""
    return [
        event
        for event in events
        if type(event) is e.Refusal or (type(event) is e.StatusChange and event.status in BROKEN)
    ]


def blocks(events: Iterable[e.Event]) -> list[e.Event]:
    """The moments at which an agent came to need a human."""
    return [
        event
        for event in events
        if (type(event) is e.ToolCall and event.waits is e.Waits.HUMAN)
        or (type(event) is e.StatusChange and event.status is Status.BLOCKED)
    ]


class Series:
    """Events in order, with counts and neighbours at any time for the cost of a bisection."""

    def __init__(self, select: Callable[[Iterable[e.Event]], list[e.Event]]) -> None:
        self.revision = 0
        self._select = select
        self._buckets: dict[int, list[e.Event]] = {}
        self._numbers: list[int] = []
        self._unsorted: set[int] = set()
        self._running_counts = [0]  # events before each bucket; cut back to where the last change was

    def change(self, added: Iterable[e.Event], removed: Iterable[e.Event]) -> None:
        changed: defaultdict[int, set[int]] = defaultdict(set)
        for event in self._select(removed):
            changed[int(event.t // SPAN)].add(id(event))
        for number, gone in changed.items():
            self._buckets[number] = [event for event in self._buckets[number] if id(event) not in gone]
            if not self._buckets[number]:
                self._unsorted.discard(number)
                del self._buckets[number], self._numbers[bisect_left(self._numbers, number)]
        grown = set()
        for event in self._select(added):
            if (number := int(event.t // SPAN)) not in self._buckets:
                self._buckets[number] = []
                insort(self._numbers, number)
            if number in self._unsorted or len(self._buckets[number]) < WORTH_KEEPING_SORTED:
                self._buckets[number].append(event)
                self._unsorted.add(number)
            else:
                insort(self._buckets[number], event, key=_order)
            grown.add(number)
        if grown or changed:
            self.revision += 1
            del self._running_counts[bisect_left(self._numbers, min(grown | changed.keys())) + 1 :]

    def back_from(self, t: float) -> Iterator[e.Event]:
        """Events at or before t, latest first."""
        for index in range(bisect_right(self._numbers, t / SPAN) - 1, -1, -1):
            bucket = self._bucket(index)
            for position in range(bisect_right(bucket, t, key=e.time_of) - 1, -1, -1):
                yield bucket[position]

    def on_from(self, t: float) -> Iterator[e.Event]:
        """Events after t, earliest first."""
        for index in range(bisect_right(self._numbers, t / SPAN - 1), len(self._numbers)):
            bucket = self._bucket(index)
            for position in range(bisect_right(bucket, t, key=e.time_of), len(bucket)):
                yield bucket[position]

    def count_until(self, t: float) -> int:
        index, counts = bisect_right(self._numbers, t / SPAN) - 1, self._running_counts
        if index < 0:
            return 0
        if len(counts) <= index:
            sizes = map(len, map(self._buckets.__getitem__, self._numbers[len(counts) - 1 :]))
            counts += accumulate(sizes, initial=counts.pop())
        if t >= (self._numbers[index] + 1) * SPAN:
            return counts[index] + len(self._buckets[self._numbers[index]])
        return counts[index] + bisect_right(self._bucket(index), t, key=e.time_of)

    def _bucket(self, index: int) -> list[e.Event]:
        bucket = self._buckets[number := self._numbers[index]]
        if number in self._unsorted:
            self._unsorted.remove(number)
            bucket.sort(key=_order)
        return bucket


class Ledger:
    """Of the whole fleet, or of the agents given."""

    def __init__(self, agents: frozenset[str] | None = None) -> None:
        self.agents = agents
        self.lines, self.troubles, self.blocks = Series(listed), Series(troubles), Series(blocks)

    def change(self, added: Iterable[e.Event], removed: Iterable[e.Event]) -> None:
        added, removed = self._own(added), self._own(removed)
        for series in (self.lines, self.troubles, self.blocks):
            series.change(added, removed)

    def _own(self, events: Iterable[e.Event]) -> list[e.Event]:
        return listed(events if self.agents is None else [one for one in events if one.agent in self.agents])
