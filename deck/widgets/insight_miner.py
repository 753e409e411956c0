"""Keeps the Insights view's results up to date, off the UI loop."""

import asyncio
import time
from itertools import islice

from deck.analysis.mining.mined import GROUPINGS, Mined, grouped, mine, runs_for
from deck.analysis.mining.profiles import Profiles
from deck.analysis.mining.runs import Records
from deck.model.frame import Frame
from deck.widgets.state import DeckState

ROOTS_AT_ONCE = 200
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
        self._frame: Frame | None = None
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
        is_new = self._asked_for != self._question() or self.is_ahead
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
        return self.by, self.group, state.query.text, state.window, playhead.playing or playhead.t

    async def run(self) -> None:
        state = self._state
        while await self._wanted.wait():
            began, asked, frame, clock = time.monotonic(), self._question(), state.frame, state.clock
            self._asked_for, self._frame = asked, frame
            self._wanted.clear()
            self._urgent.clear()
            found = await asyncio.to_thread(
                _mine, await self._records(frame), self.by, self.group, state.mock
            )
            if asked == self._question():
                self.groups, self.group, self.mined = found
                self._asked_for, self.mined_at = self._question(), clock
            state.changed()
            rest = max((time.monotonic() - began) / MINING_SHARE, SHORTEST_REST)
            waiting = asyncio.ensure_future(self._urgent.wait())
            try:
                await asyncio.wait([waiting], timeout=rest)
            finally:
                waiting.cancel()

    async def _records(self, frame: Frame) -> Records:
        state = self._state
        records, roots = Records(state.fleet, frame, ()), iter(frame.roots)
        while some := list(islice(roots, ROOTS_AT_ONCE)):
            kept = state.query.kept(some) if state.query else None
            records.add(state.fleet, frame, [root for root in some if kept is None or root.id in kept])
            await asyncio.sleep(0)
        return records


def _mine(records: Records, by: str | None, group: str, mock: bool) -> tuple[list[str], str, Mined]:
    runs = runs_for(records, by)
    groups = grouped(runs, by) if by else {}
    group = group if group in groups else next(iter(groups), "")
    return list(groups), group, mine(groups.get(group, runs), None if mock else Profiles.load())
