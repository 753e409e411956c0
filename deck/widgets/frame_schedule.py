"""What the frame loop has been asked for: drawings, catching up with the fleet, and a time to wake."""

import asyncio
from collections.abc import Callable
from math import inf


class FrameSchedule:
    def __init__(self) -> None:
        self.wanted = asyncio.Event()  # set by each new request
        self.drawings: dict[Callable[[], None], None] = {}  # to call in the next frame, in order
        self.outdated = False  # the state has news to catch up with
        self.wake_at = inf  # in real time: when something shown will next change by itself

    def outdate(self) -> None:
        if not self.outdated:
            self.outdated = True
            self.wanted.set()

    def in_next_frame(self, draw: Callable[[], None]) -> None:
        """Call it once, however often it is asked for, after those that were asked for earlier."""
        self.drawings.pop(draw, None)
        self.drawings[draw] = None
        self.wanted.set()

    def wake_by(self, t: float) -> None:
        """Have the state's `tick` rise at that real time, if not before."""
        if t < self.wake_at:
            self.wake_at = t
            self.wanted.set()

    def draw_all(self) -> None:
        """Also the drawings that these ask for."""
        while self.drawings:
            draw = next(iter(self.drawings))
            del self.drawings[draw]
            draw()
