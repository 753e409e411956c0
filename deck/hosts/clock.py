"""Measures the round trip to a host, and how far its clock is ahead of ours."""

import itertools
import time

from deck.collector.wire import Ping, Pong, WireError

NEGLIGIBLE = 0.25  # seconds. Clocks that agree this well are left alone, so that times stay as recorded
JUMP = 2.0
MOST_OFFSET = 100 * 365 * 86_400.0
GRAIN = 1 / 1024  # a time that is moved by a multiple of this, and back, is exactly what it was


class RemoteClock:
    def __init__(self) -> None:
        self.offset = 0.0
        self.round_trip: float | None = None  # the latest
        self.delay: float | None = None  # the shortest, which leaves out the time that a collector was busy
        self._measured = 0.0
        self._requests = itertools.count()
        self._awaited: tuple[int, float] | None = None

    def restart(self) -> None:
        self.round_trip = self.delay = self._awaited = None

    def ping(self) -> Ping:
        """Only the answer to the latest counts."""
        self._awaited = next(self._requests), time.monotonic()
        return Ping(self._awaited[0])

    def disagreement(self, pong: Pong) -> float:
        """By how much `offset` is sure to be wrong: the host read its clock at some point of the trip."""
        if self._awaited is None or pong.request != self._awaited[0]:
            return 0.0
        self.round_trip, self._awaited = time.monotonic() - self._awaited[1], None
        self.delay = min(self.round_trip, self.delay or self.round_trip)
        self._measured = pong.time - (time.time() - self.round_trip / 2)
        if not abs(self._measured) < MOST_OFFSET:
            raise WireError("its clock tells no possible time")
        return max(abs(self._measured - self.offset) - self.round_trip / 2, 0.0)

    def adopt(self) -> None:
        """Take the last measurement for the offset."""
        self.offset = round(self._measured / GRAIN) * GRAIN if abs(self._measured) > NEGLIGIBLE else 0.0
