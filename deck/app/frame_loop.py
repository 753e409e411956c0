"""Decides when the state catches up with the fleet and the clock, and draws the panels that this outdates."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf

from deck.widgets.state import DeckState

SHORTEST_FRAME = 1 / 60
DRAWING_SHARE = 0.16  # of the time, at most, while news keeps coming
TIMER_SLACK = 0.002  # so that a timer never fires just before the moment that it is for


class FrameLoop:
    def __init__(self, state: DeckState) -> None:
        self._state = state
        self._drawn_at = self._rested_at = 0.0
        self._paused = False

    async def run(self) -> None:
        wanted = self._state.schedule.wanted
        while True:
            wanted.clear()
            delay = inf if self._paused else self._time_to_next_frame()
            if delay <= 0:
                self._draw()
                await asyncio.sleep(0)
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if delay == inf else delay):
                        await wanted.wait()

    @contextmanager
    def one_frame(self) -> Iterator[None]:
        """All that changes inside is drawn together, as soon as it ends. Only news waits for its turn."""
        self._paused = True
        try:
            yield
        finally:
            self._paused = False
        self._rested_at = 0.0
        if self._state.schedule.drawings:
            self._draw()
        self._state.schedule.wanted.set()

    def _time_to_next_frame(self) -> float:
        state, now = self._state, time.monotonic()
        if state.schedule.drawings:
            return 0
        timer = max(state.schedule.wake_at - state.now() + TIMER_SLACK, self._drawn_at + SHORTEST_FRAME - now)
        return min(timer, self._rested_at - now) if state.schedule.outdated else timer

    def _draw(self) -> None:
        state, began = self._state, time.monotonic()
        advancing = state.is_behind
        if advancing:
            state.advance()
        state.schedule.draw_all()
        if advancing:
            cost = time.monotonic() - began
            self._drawn_at, self._rested_at = began, began + max(cost / DRAWING_SHARE, SHORTEST_FRAME)
