"""Keeps the Insights view's results up to date, off the UI loop."""

import asyncio
import time
from contextlib import suppress
from itertools import islice

from deck.analysis.mining.mined import GROUPINGS, Mined, grouped, mine
from deck.analysis.mining.profiles import RunProfiles
from deck.analysis.mining.run_cache import Abandoned, CachedRuns, RunBuilder
from deck.model.frame import Frame
from deck.widgets.state import DeckState

ROOTS_AT_ONCE = 25
SETTLING = 0.12  # seconds, at most, that a moving playhead must rest before it is mined
SHORTEST_REST = 3.0
MINING_SHARE = 0.05  # of the time, at most, while news keeps coming


class Miner:
    """Mines the fleet as it stands at the playhead."""

    def __init__(self, state: DeckState) -> None:
        self._state = state
        self.mined: Mined | None = None
        self.mined_at = 0.0  # the clock of the frame that was mined
        self.by: str | None = None
        self.group = ""
        self.groups: list[str] = []
        self._asked_for: tuple[object, ...] = ()
        self._drawn_for: tuple[object, ...] = ()
        self._frame: Frame | None = None
        self._cache: dict[str, CachedRuns] = {}
        self._wanted, self._urgent = asyncio.Event(), asyncio.Event()

    def regroup(self) -> None:
        choices = [None, *GROUPINGS]
        self.by, self.group, self.groups = choices[(choices.index(self.by) + 1) % len(choices)], "", []

    def next_group(self) -> None:
        if self.group in self.groups:
            self.group = self.groups[(self.groups.index(self.group) + 1) % len(self.groups)]

    def want(self) -> None:
        """Call it while the results are on screen. What the user changes is mined at once."""
        state = self._state
        self._drawn_for = self._question()
        is_new = self._asked_for != self._drawn_for or self.is_ahead
        if is_new or (self.mined and not self.mined.runs and self._frame is not state.frame):
            self._urgent.set()
        if is_new or self._frame is not state.frame:
            self._wanted.set()

    @property
    def is_ahead(self) -> bool:
        """The results are of a time after the playhead."""
        return self.mined_at > self._state.frame.t

    def _question(self) -> tuple[object, ...]:
        state, playhead = self._state, self._state.playhead
        return self.by, self.group, state.filter.text, state.window, playhead.playing or playhead.t

    async def run(self) -> None:
        cost = 0.0
        while await self._wanted.wait():
            while self._asked_for != self._question():
                self._asked_for = self._question()
                await asyncio.sleep(min(cost, SETTLING))
            self._wanted.clear()
            self._urgent.clear()
            began = time.monotonic()
            await self._mine()
            cost = time.monotonic() - began
            self._state.changed()
            with suppress(TimeoutError):
                async with asyncio.timeout(max(cost / MINING_SHARE, SHORTEST_REST)):
                    await self._urgent.wait()

    async def _mine(self) -> None:
        state, asked = self._state, self._drawn_for  # the frame is that of the last drawing
        self._frame, clock, roots = state.frame, state.clock, iter(state.frame.roots)
        shown, has_ended = {root.id for root in state.present.roots}, False
        self._cache = {root: runs for root, runs in self._cache.items() if root in shown}

        def outdated() -> bool:
            return has_ended or asked != self._question()

        builder = RunBuilder(state.fleet, state.frame, self._cache, outdated, each_agent=self.by == "type")
        try:
            while some := list(islice(roots, ROOTS_AT_ONCE)):
                if outdated():
                    raise Abandoned
                kept = state.filter.kept(some) if state.filter else None
                builder.add([root for root in some if kept is None or root.id in kept])
                await asyncio.sleep(0)
            found = await asyncio.to_thread(_mined, builder, self.by, self.group, state.mock)
        except Abandoned:
            found = None
        finally:
            has_ended = True  # stops the thread, which quitting would otherwise wait for
        if found and asked == self._question():
            self.groups, self.group, self.mined = found
            self._asked_for, self.mined_at = self._question(), clock
        else:
            self._asked_for = ()  # the playhead may be back where it was


def _mined(builder: RunBuilder, by: str | None, group: str, mock: bool) -> tuple[list[str], str, Mined]:
    runs = builder.runs()
    groups = grouped(runs, by) if by else {}
    group = group if group in groups else next(iter(groups), "")
    profiles = None if mock else RunProfiles.load()
    return list(groups), group, mine(groups.get(group, runs), profiles, builder.pause)
