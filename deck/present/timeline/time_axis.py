"""Maps time to columns, with idle gaps taken out."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import Protocol

from deck.model.store.ledger import TimeIndex

SHORTEST_GAP = 30.0
PROBES = 48  # so a gap is cut only if it would take some twenty-fourth of the width
PASSES = 2  # with the night cut, a lunch break is long beside what is left
TICK_STEPS = (0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400)


class EventTimes(Protocol):
    def time_until(self, t: float) -> float | None: ...

    def time_after(self, t: float) -> float | None: ...


def gaps_in(lines: EventTimes, start: float, end: float) -> list[tuple[float, float]]:
    """Long stretches with no event. The cost does not depend on how many events there are."""
    gaps: list[tuple[float, float]] = []
    for _ in range(PASSES):
        busy = end - start - sum(ends - begins for begins, ends in gaps)
        gaps = _gaps_found(lines, start, end, max(busy / PROBES, SHORTEST_GAP / 2))
    return gaps


def _gaps_found(lines: EventTimes, start: float, end: float, step: float) -> list[tuple[float, float]]:
    gaps, t = [], start
    while t < end:
        before, after = lines.time_until(t), lines.time_after(t)
        begins, ends = max(before or start, start), min(after or end, end)
        if ends - begins >= 2 * step:
            gaps.append((begins, ends))
        t = max(t + step, ends)
    return gaps


class Axis:
    """Column x covers the times after `edges[x]`, up to and including `edges[x + 1]`."""

    def __init__(self, lines: EventTimes, start: float, end: float, width: int) -> None:
        end, width = max(end, start + 0.001), max(width, 1)
        gaps = sorted(sorted(gaps_in(lines, start, end), key=lambda gap: gap[0] - gap[1])[: (width - 1) // 4])
        bounds = [start, *(t for gap in gaps for t in gap), end]
        stretches = list(zip(bounds[::2], bounds[1::2], strict=True))
        busy = sum(last - first for first, last in stretches) or 1.0
        spare = width - len(gaps) - len(stretches)
        self.edges: list[float] = []
        self.gaps: set[int] = set()
        covered, given = 0.0, 0
        for number, (first, last) in enumerate(stretches):
            covered += last - first
            share = (spare if number == len(gaps) else round(spare * covered / busy)) - given
            given += share
            first -= 1e-4  # so that the event which ends a gap falls in the stretch
            self.edges += [first + (last - first) * column / (share + 1) for column in range(share + 1)]
            self.edges.append(last)
            if number < len(gaps):
                self.gaps.add(len(self.edges) - 1)
        self.start, self.end, self.width, self._busy = start, end, width, busy

    def column(self, t: float) -> int:
        return min(max(bisect_left(self.edges, t) - 1, 0), self.width - 1)

    def time(self, column: int) -> float:
        """The last moment of a column."""
        return self.edges[min(max(column, 0), self.width - 1) + 1]

    def tick_step(self, apart: int) -> float:
        """The shortest round number of seconds that takes so many columns."""
        seconds = self._busy / self.width * apart
        return next((step for step in TICK_STEPS if step >= seconds), TICK_STEPS[-1])

    def ticks(self, step: float, origin: float) -> Iterator[tuple[int, float]]:
        """Columns with their times: where work begins, and at each multiple of `step` from `origin`."""
        for column, (first, last) in enumerate(pairwise(self.edges)):
            round_time = origin + (last - origin) // step * step
            if column == 0 or column - 1 in self.gaps:
                yield column, first + 1e-3
            elif round_time > first and column not in self.gaps:
                yield column, round_time

    def counts(self, events: TimeIndex) -> list[int]:
        return [later - earlier for earlier, later in pairwise(map(events.count_until, self.edges))]
