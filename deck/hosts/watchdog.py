"""Gives up on a host that is silent, sends no whole report, or gets nowhere."""

import asyncio
import time
from collections.abc import Callable
from math import inf

BEAT = 5.0  # seconds between pings
SILENT_BEATS, GARBLED_BEATS, STUCK_BEATS = 3, 12, 24
READ_TIMEOUT = 900.0


class Watchdog:
    """Counts beats and not seconds, so that a pause of our own is not held against the host."""

    def __init__(self, ping: Callable[[], None], caught_up: Callable[[], bool]) -> None:
        # Beats since the last byte, whole report, and step towards being complete. The listener resets them.
        self.silent: int | None = None  # until the collector has started
        self.garbled = self.stuck = 0
        self._ping, self._caught_up = ping, caught_up
        self._deadline, self._excused_until = inf, 0.0

    @property
    def complaint(self) -> str:
        if (self.silent or 0) > SILENT_BEATS:
            return "it stopped answering"
        if self.garbled > GARBLED_BEATS:
            return "it sends no whole message"
        if time.monotonic() > self._deadline:
            return f"it was not done within {READ_TIMEOUT / 60:g} minutes"
        return "its collector gets nowhere" if self.stuck > STUCK_BEATS else ""

    def hurry(self) -> None:
        """Sets a deadline for the whole reading, since a report is waiting for it."""
        self._deadline = time.monotonic() + READ_TIMEOUT

    def relax(self) -> None:
        self._deadline = inf

    async def excuse(self, seconds: float) -> None:
        """Wait, and hold none of that time against the host."""
        self._excused_until = time.monotonic() + seconds
        await asyncio.sleep(seconds)

    async def run(self, limit: asyncio.Timeout, *, patient: bool) -> None:
        """Makes the limit expire when there is a complaint. If patient, not before the host has caught up."""
        self.silent, self.garbled, self.stuck = None, 0, 0
        while not self.complaint:
            await asyncio.sleep(BEAT - time.monotonic() % BEAT + 0.001)  # all hosts in one wake-up
            if time.monotonic() > self._excused_until and (self._caught_up() or not patient):
                self.silent = None if self.silent is None else self.silent + 1
                self.garbled, self.stuck = self.garbled + 1, 0 if self._caught_up() else self.stuck + 1
                self._ping()
        limit.reschedule(0)
