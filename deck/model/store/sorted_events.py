"""A list of events in order of time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from math import inf

from deck.model.events import Event, time_of


class SortedEvents(list[Event]):
    __slots__ = ()

    @property
    def last(self) -> float:
        return self[-1].t if self else -inf

    def count_until(self, t: float) -> int:
        return bisect_right(self, t, key=time_of)

    def count_before(self, t: float) -> int:
        return bisect_left(self, t, key=time_of)

    def around(self, t: float) -> tuple[float, float]:
        """The times of the last event at or before t, and of the next."""
        count = bisect_right(self, t, key=time_of)
        return self[count - 1].t if count else -inf, self[count].t if count < len(self) else inf

    def between(self, start: float, end: float) -> list[Event]:
        """The events with start < t <= end."""
        return self[self.count_until(start) : self.count_until(end)]

    def at(self, t: float) -> list[Event]:
        return self[self.count_before(t) : self.count_until(t)]

    def walk(self, start: int, end: int) -> Iterator[Event]:
        """The events between those positions, without copying them."""
        return map(self.__getitem__, range(start, min(end, len(self))))

    def walk_back(self, end: int) -> Iterator[Event]:
        """The events before that position, last first."""
        return map(self.__getitem__, range(end - 1, -1, -1))
