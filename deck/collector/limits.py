"""Gathers this host's readings of usage limits, from all of history and not only the origins in scope."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from deck.collector.index.database import Index, OriginKey
from deck.collector.wire import MOST_READINGS, Limits, Report
from deck.model.limits import LimitReading, placed, without_repeats
from deck.sources.source import Source

LOOK_BACK = 35 * 86_400.0  # before the range: longer than a month's window
SAVED_EVERY = 3.0  # seconds between looks at what engines keep beside their transcripts


class LimitTracker:
    def __init__(self, sources: Mapping[str, Source], index: Index, send: Callable[[Report], None]) -> None:
        self._sources, self._index, self._send = sources, index, send
        self._followed: dict[OriginKey, list[LimitReading]] = {}  # the index lags behind these
        self._rows: list[tuple[OriginKey, list[LimitReading]]] = []
        self._indexed: list[LimitReading] = []
        self._saved: list[LimitReading] = []
        self._sent: list[LimitReading] | None = None
        self._since = self._next_look = 0.0
        self._changed = True

    def note(self, key: OriginKey, readings: Sequence[LimitReading], *, fresh: bool) -> None:
        """Takes what a chunk of a followed origin holds."""
        if fresh and key in self._followed:
            del self._followed[key]
            self._changed = True
        if readings:
            self._followed[key] = without_repeats(
                [*self._followed.get(key, ()), *self._placed([(key, readings)])]
            )
            self._changed = True

    def read_index(self, since: float) -> None:
        """Call it when the index is up to date."""
        since = min(since, time.time())
        rows = self._index.limits(since - LOOK_BACK)
        if rows != self._rows or since < self._since or not self._since:
            self._rows, self._since, self._changed = rows, since, True
            self._indexed = _from(since, without_repeats(self._placed(rows)))
        self.report()

    def report(self) -> None:
        """Sends the readings if they have changed."""
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + SAVED_EVERY
            saved = [reading for source in self._sources.values() for reading in source.saved_limits()]
            self._saved, self._changed = saved, self._changed or saved != self._saved
        if self._changed and self._since:  # until the index is read, a newer reading may be missing
            followed = (reading for readings in self._followed.values() for reading in readings)
            readings = _from(self._since, without_repeats([*self._indexed, *followed, *self._saved]))
            if readings != self._sent:
                self._send(Limits(readings))
            self._sent, self._changed = readings, False

    def _placed(self, rows: Iterable[tuple[OriginKey, Sequence[LimitReading]]]) -> list[LimitReading]:
        """A transcript from outside the engine's roots is of no account that is used here."""
        found = []
        for (engine, origin), readings in rows:
            if folder := self._sources[engine].root_of(origin) if engine in self._sources else "":
                found += placed(readings, engine, folder)
        return found


def _from(since: float, readings: list[LimitReading]) -> list[LimitReading]:
    """Those since then, after the last earlier one of each window."""
    if len(readings) > MOST_READINGS // 2:
        since = max(since, readings[-MOST_READINGS // 2].t)
    earlier = {reading.series: reading for reading in readings if reading.t < since}
    return [*earlier.values(), *(reading for reading in readings if reading.t >= since)][-MOST_READINGS:]
