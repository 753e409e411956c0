"""Stores long lists of events in compressed pages, which take a tenth of the memory.

An event that is read twice is equal both times, but may not be the same object.
"""

from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from math import inf
from operator import attrgetter

from deck.model.events import Event, pack, time_of, unpack
from deck.model.store.compression import compress, decompress

PAGE_SIZE = 96
MOST_OPEN = 40_000  # events, in one fleet

Content = Sequence[Event] | bytes  # of a page. Nothing changes it, so another thread may read it

_first, _last, _count = attrgetter("first"), attrgetter("last"), attrgetter("count")


def events_in(content: Content) -> Sequence[Event]:
    return unpack(decompress(content)) if isinstance(content, bytes) else content


class Page:
    __slots__ = ("count", "events", "first", "last", "packed")

    count: int
    first: float  # the times of the events at its ends
    last: float
    events: Sequence[Event] | None  # while it is open
    packed: bytes  # once it has been closed, and until it changes


class PageCache:
    """An LRU cache of open (decompressed) pages. An evicted page is compressed."""

    def __init__(self) -> None:
        self._open: OrderedDict[Page, None] = OrderedDict()
        self._size = 0

    def read(self, page: Page) -> Sequence[Event]:
        if (events := page.events) is None:
            self._insert(page, events := events_in(page.packed))
        else:
            self._open.move_to_end(page)
        return events

    def write(self, page: Page, events: Sequence[Event]) -> Page:
        self.drop(page)
        page.count, page.first, page.last, page.packed = len(events), events[0].t, events[-1].t, b""
        self._insert(page, events)
        return page

    def drop(self, page: Page) -> None:
        if page in self._open:
            del self._open[page]
            self._size -= page.count

    def _insert(self, page: Page, events: Sequence[Event]) -> None:
        page.events, self._open[page] = events, None
        self._size += page.count
        while self._size > MOST_OPEN:
            oldest, _ = self._open.popitem(last=False)
            oldest.packed, oldest.events = oldest.packed or compress(pack(oldest.events)), None
            self._size -= oldest.count


class PagedEvents:
    """A list of events, stored in pages."""

    __slots__ = ("_cache", "_starts", "pages")

    def __init__(self, cache: PageCache) -> None:
        self._cache = cache
        self.pages: list[Page] = []
        self._starts = [0]  # of each page, and then the end

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Event]:
        return chain.from_iterable(map(self._cache.read, self.pages))

    def __getitem__(self, position: int) -> Event:
        index = bisect_right(self._starts, position) - 1
        return self._cache.read(self.pages[index])[position - self._starts[index]]

    def part(self, start: int, end: int) -> list[Event]:
        return list(self.walk(start, end)) if start < end else []

    def walk(self, start: int, end: int) -> Iterator[Event]:
        """As `part`, a page at a time."""
        starts, pages, read = self._starts, self.pages, self._cache.read
        indices = range(bisect_right(starts, start) - 1, bisect_left(starts, end) if start < end else 0)
        return chain.from_iterable(
            read(pages[n])[max(start - starts[n], 0) : end - starts[n]] for n in indices
        )

    def walk_back(self, end: int) -> Iterator[Event]:
        """The events before that position, last first."""
        for index in range(bisect_left(self._starts, end) - 1, -1, -1):
            yield from reversed(self._cache.read(self.pages[index])[: end - self._starts[index]])

    def extend(self, events: Sequence[Event]) -> list[tuple[Page, Sequence[Event]]]:
        """Returns the events that went to each page. Earlier ones stay on theirs."""
        cache, pages, placed = self._cache, self.pages, []
        room = PAGE_SIZE - pages[-1].count if pages else 0
        if room > 0:
            placed.append((page := pages[-1], more := events[:room]))
            cache.write(page, [*cache.read(page), *more])
            self._starts[-1] += len(more)
        for start in range(max(room, 0), len(events), PAGE_SIZE):
            placed.append((page := Page(), more := events[start : start + PAGE_SIZE]))
            pages.append(cache.write(page, more))
            self._starts.append(self._starts[-1] + len(more))
        return placed

    def replace(self, start: int, end: int, events: Sequence[Event]) -> None:
        """Only the pages between those positions are written again."""
        if start == len(self):
            self.extend(events)
            return
        cache, starts = self._cache, self._starts
        first = bisect_right(starts, start) - 1
        after = max(bisect_left(starts, end), first + 1)
        merged = [*self.part(starts[first], start), *events, *self.part(end, starts[after])]
        for page in self.pages[first:after]:
            cache.drop(page)
        count = -(-len(merged) // PAGE_SIZE)  # filled evenly, or each insertion would split off a sliver
        shares = (merged[len(merged) * n // count : len(merged) * (n + 1) // count] for n in range(count))
        self.pages[first:after] = [cache.write(Page(), share) for share in shares]
        starts[first:] = accumulate(map(_count, self.pages[first:]), initial=starts[first])

    def release(self) -> None:
        """Drops its pages from the cache. Call it before discarding the list."""
        for page in self.pages:
            self._cache.drop(page)


class SortedEvents(PagedEvents):
    """Its events are in order, so a time can be found without opening any page but its own."""

    __slots__ = ()

    @property
    def last(self) -> float:
        return self.pages[-1].last if self.pages else -inf

    def count_until(self, t: float) -> int:
        index = bisect_right(self.pages, t, key=_last)
        if index == len(self.pages) or t < self.pages[index].first:
            return self._starts[index]
        return self._starts[index] + bisect_right(self._cache.read(self.pages[index]), t, key=time_of)

    def count_before(self, t: float) -> int:
        index = bisect_left(self.pages, t, key=_last)
        if index == len(self.pages) or t <= self.pages[index].first:
            return self._starts[index]
        return self._starts[index] + bisect_left(self._cache.read(self.pages[index]), t, key=time_of)

    def around(self, t: float) -> tuple[float, float]:
        """The times of the last event at or before t, and of the next."""
        pages, index = self.pages, bisect_right(self.pages, t, key=_last)
        earlier = pages[index - 1].last if index else -inf
        if index == len(pages) or t < pages[index].first:
            return earlier, pages[index].first if index < len(pages) else inf
        count = bisect_right(events := self._cache.read(pages[index]), t, key=time_of)
        return events[count - 1].t, events[count].t

    def between(self, start: float, end: float) -> list[Event]:
        """The events with start < t <= end."""
        return self.part(self.count_until(start), self.count_until(end))

    def at(self, t: float) -> list[Event]:
        return self.part(self.count_before(t), self.count_until(t))

    def snapshot(self, start: float, end: float) -> "EventSnapshot":
        pages = self.pages[
            bisect_right(self.pages, start, key=_last) : bisect_right(self.pages, end, key=_first)
        ]
        return EventSnapshot([page.events or page.packed for page in pages], start, end)


class EventSnapshot:
    """The events with start < t <= end, as they were when it was taken. Reading it leaves no page open."""

    __slots__ = ("_contents", "_end", "_start")

    def __init__(self, contents: list[Content], start: float, end: float) -> None:
        self._contents, self._start, self._end = contents, start, end

    def __iter__(self) -> Iterator[Event]:
        return chain.from_iterable(map(self._within, map(events_in, self._contents)))

    def _within(self, page: Sequence[Event]) -> Sequence[Event]:
        return page[bisect_right(page, self._start, key=time_of) : bisect_right(page, self._end, key=time_of)]
