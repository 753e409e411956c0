"""Gives up on a host that is silent, sends no whole report, or makes no progress."""

import asyncio
import time
from collections.abc import Callable
from math import inf

BEAT = 5.0  # seconds between pings
SILENT_BEATS, GARBLED_BEATS, STUCK_BEATS = 3, 12, 24
READ_TIMEOUT = 900.0


class Watchdog:
    """Counts heartbeats and not seconds, so that a pause of our own is not held against the host."""

    def __init__(self, ping: Callable[[], None], caught_up: Callable[[], bool]) -> None:
        # Beats since the last byte, whole report, and step towards being complete. The listener resets them.
        self.silent: int | None = None  # until the collector has started
        self.garbled = self.stuck = 0
        self.deadline = inf  # by the monotonic clock, for a reading that a report is waiting for
        self._ping, self._caught_up = ping, caught_up
        self._paused_until = 0.0

    @property
    def failure(self) -> str:
        if (self.silent or 0) > SILENT_BEATS:
            return "it stopped answering"
        if self.garbled > GARBLED_BEATS:
            return "it sends no whole message"
        if time.monotonic() > self.deadline:
            return f"it was not done within {READ_TIMEOUT / 60:g} minutes"
        return "its collector gets nowhere" if self.stuck > STUCK_BEATS else ""

    async def pause(self, seconds: float) -> None:
        """Wait, and hold none of that time against the host."""
        self._paused_until = time.monotonic() + seconds
        await asyncio.sleep(seconds)

    async def run(self, timeout: asyncio.Timeout, *, only_once_caught_up: bool) -> None:
        """Makes the timeout expire when there is a `failure`."""
        self.silent, self.garbled, self.stuck = None, 0, 0
        while not self.failure:
            await asyncio.sleep(BEAT - time.monotonic() % BEAT + 0.001)  # all hosts in one wake-up
            if time.monotonic() > self._paused_until and (self._caught_up() or not only_once_caught_up):
                self.silent = None if self.silent is None else self.silent + 1
                self.garbled, self.stuck = self.garbled + 1, 0 if self._caught_up() else self.stuck + 1
                self._ping()
        timeout.reschedule(0)
