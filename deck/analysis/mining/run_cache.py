"""Builds each frame's runs. A run that has ended is cached until its family changes."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from deck.analysis.mining.runs import FleetSnapshot, is_run, is_traced, prompt_intervals
from deck.analysis.mining.steps import Run
from deck.model.agent import Agent, oldest_first
from deck.model.fleet import Fleet
from deck.model.frame import Frame

TURN = 0.001  # seconds for which a mining thread keeps the interpreter


class Abandoned(Exception):
    pass


class CachedRuns(NamedTuple):
    root: Agent  # held, so that no other state can take the id of one in `basis`
    basis: object
    runs: list[Run]


class RunBuilder:
    """The runs of one frame. `add` reads the fleet, and the rest may then be called in another thread."""

    def __init__(
        self,
        fleet: Fleet,
        frame: Frame,
        folded: dict[str, CachedRuns],
        outdated: Callable[[], bool],
        *,
        each_agent: bool,
    ) -> None:
        """`folded` is by root, and is kept for the next frame. It grows even if this one is abandoned."""
        self._fleet, self._frame, self._folded, self._outdated = fleet, frame, folded, outdated
        self._records, self._each_agent = FleetSnapshot(fleet, frame, (), self.pause), each_agent
        self._roots: list[Agent] = []
        self._unfolded: dict[str, object] = {}  # with its basis
        self._turn_ends = 0.0

    def add(self, roots: Iterable[Agent]) -> None:
        for root in filter(is_run, roots):
            self._roots.append(root)
            basis, known = self._basis(root), self._folded.get(root.id)
            if known is None or known.basis != basis:
                self._unfolded[root.id] = basis
                self._records.add(self._fleet, self._frame, [root])

    def runs(self) -> list[Run]:
        return [run for root in oldest_first(self._roots) for run in self._runs_of(root)]

    def pause(self) -> None:
        """Raises Abandoned if the results are no longer wanted."""
        if time.monotonic() > self._turn_ends:
            # Opening a page frees the interpreter too briefly for the screen, whose wait then starts again.
            time.sleep(1e-5)
            self._turn_ends = time.monotonic() + TURN
            if self._outdated():
                raise Abandoned

    def _basis(self, root: Agent) -> object:
        """A track makes a new state whenever its events or their prices change."""
        agents = list(root.walk())
        intervals = [
            interval for one in agents for interval in prompt_intervals(self._fleet, one, self._frame)
        ]
        facts = [(one.id, id(one.state), one.status, one.started, len(one.children)) for one in agents]
        return self._each_agent, root.project_info, intervals, facts

    def _runs_of(self, root: Agent) -> list[Run]:
        if root.id not in self._unfolded:
            return self._folded[root.id].runs
        runs = self._records.runs_of(root, each_agent=self._each_agent)
        if not root.subtree.working and not any(map(is_traced, root.walk())):  # else the clock plays a part
            self._folded[root.id] = CachedRuns(root, self._unfolded[root.id], runs)
        return runs
