"""Polls the files that engines hold open, as macOS tells of a write only once its file is closed."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from math import inf

from deck.collector.collector import Collector

SHORTEST_PAUSE, CALM_PAUSE, LONGEST_PAUSE = 0.05, 0.25, 1.0  # seconds between polls
SHARE = 0.01  # of a core
CHOOSE_EVERY = 2.0  # seconds

_LOGS = ("-wal", ".log")

Stamp = tuple[int, int, int] | None


class HeldFiles:
    """They are the living agents' files, whatever their age, and the logs of databases and of programs."""

    def __init__(self, collector: Collector) -> None:
        self.due = inf  # when to poll next
        self._collector = collector
        self._stamps: dict[str, Stamp] = {}
        self._living: set[tuple[str, str]] = set()
        self._chosen = -inf

    def choose_again(self) -> None:
        """The system has told of a change, which may be a new file."""
        self._chosen = min(self._chosen, time.monotonic() - CHOOSE_EVERY + CALM_PAUSE)

    def poll(self, *, calm: bool) -> set[str]:
        """The paths that have changed. One that is new here counts, as it may just have."""
        now = time.monotonic()
        if self._living != self._collector.living_paths or now > self._chosen + CHOOSE_EVERY:
            self._living, self._chosen = set(self._collector.living_paths), now
            self._stamps = {path: self._stamps.get(path) for path in (*self._transcripts(), *self._logs())}
        start, before = time.thread_time(), self._stamps
        self._stamps = {path: _stamp(path) for path in before}
        pause = max((time.thread_time() - start) / SHARE, CALM_PAUSE if calm else SHORTEST_PAUSE)
        self.due = now + (min(pause, LONGEST_PAUSE) if before else CALM_PAUSE)
        return {path for path, stamp in self._stamps.items() if stamp != before[path]}

    def _transcripts(self) -> Iterator[str]:
        sources = self._collector.sources
        places = {sources[engine].path_of(path) for engine, path in self._living}
        real = {place: os.path.realpath(place) + os.sep for place in places if os.path.isdir(place)}
        yield from places - real.keys()
        folders = tuple(real.values())
        for engine, origin in self._collector.followed if folders else ():
            if origin.startswith(folders):
                yield sources[engine].path_of(origin)

    def _logs(self) -> Iterator[str]:
        for source in self._collector.sources.values():
            for folder in source.watched():
                with suppress(OSError):
                    names = () if source.watches_below(folder) else os.listdir(folder)
                    yield from (os.path.join(folder, name) for name in names if name.endswith(_LOGS))


def _stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
