"""Every event worth a line, across agents, in order of time."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator

from deck.model import events as e

SPAN = 16.0  # seconds a bucket. History arrives in any order, and buckets keep each sort small

_LISTED = frozenset(
    {e.ToolCall, e.Reply, e.StatusChange, e.Restart, e.Sent, e.Delivery, e.Receipt, e.Refusal}
    | {e.AdvisorSpan, e.Heartbeat, e.Note}
)


def is_listed(event: e.Event) -> bool:
    """Leaves out bookkeeping, and results that only say that a call went well."""
    return event.t >= e.TIMELESS and (
        type(event) in _LISTED or (type(event) is e.ToolResult and event.failed)
    )


class Ledger:
    def __init__(self) -> None:
        self._buckets: dict[int, list[e.Event]] = {}
        self._numbers: list[int] = []
        self._unsorted: set[int] = set()

    def change(self, added: Iterable[e.Event], removed: Iterable[e.Event]) -> None:
        gone: defaultdict[int, set[int]] = defaultdict(set)
        for event in filter(is_listed, removed):
            gone[int(event.t // SPAN)].add(id(event))
        for number, ids in gone.items():
            self._buckets[number] = [event for event in self._buckets[number] if id(event) not in ids]
            if not self._buckets[number]:
                del self._buckets[number], self._numbers[bisect_left(self._numbers, number)]
        for event in filter(is_listed, added):
            number = int(event.t // SPAN)
            if number not in self._buckets:
                self._buckets[number] = []
                insort(self._numbers, number)
            self._buckets[number].append(event)
            self._unsorted.add(number)

    def back_from(self, t: float) -> Iterator[e.Event]:
        """Events at or before t, latest first."""
        for index in range(bisect_right(self._numbers, t / SPAN) - 1, -1, -1):
            bucket = self._bucket(self._numbers[index])
            yield from reversed(bucket[: bisect_right(bucket, t, key=e.time_of)])

    def on_from(self, t: float) -> Iterator[e.Event]:
        """Events after t, earliest first."""
        for index in range(bisect_right(self._numbers, t / SPAN - 1), len(self._numbers)):
            bucket = self._bucket(self._numbers[index])
            yield from bucket[bisect_right(bucket, t, key=e.time_of) :]

    def _bucket(self, number: int) -> list[e.Event]:
        if number in self._unsorted:
            self._unsorted.remove(number)
            self._buckets[number] = e.in_order(self._buckets[number])
        return self._buckets[number]
