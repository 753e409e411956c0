"""Builds each frame's runs. A run that has ended is cached until its family changes."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from deck.analysis.mining.runs import FleetSnapshot, is_run, is_traced, prompt_intervals
from deck.analysis.mining.steps import Run
from deck.model.agent import Agent, oldest_first
from deck.model.fleet import Fleet
from deck.model.frame import Frame

TIME_SLICE = 0.001  # seconds for which a mining thread keeps the interpreter


class Abandoned(Exception):
    pass


class CachedRuns(NamedTuple):
    root: Agent  # held, so that no other state can take the id of one in `fingerprint`
    fingerprint: object
    runs: list[Run]


class RunBuilder:
    """The runs of one frame. `add` reads the fleet, and the rest may then be called in another thread."""

    def __init__(
        self,
        fleet: Fleet,
        frame: Frame,
        cache: dict[str, CachedRuns],
        outdated: Callable[[], bool],
        *,
        each_agent: bool,
    ) -> None:
        """`cache` is by root, and is kept for the next frame. It grows even if this one is abandoned."""
        self._fleet, self._frame, self._cache, self._outdated = fleet, frame, cache, outdated
        self._records, self._each_agent = FleetSnapshot(fleet, frame, (), self.pause), each_agent
        self._roots: list[Agent] = []
        self._uncached: dict[str, object] = {}  # with its basis
        self._slice_ends = 0.0

    def add(self, roots: Iterable[Agent]) -> None:
        for root in filter(is_run, roots):
            self._roots.append(root)
            fingerprint, known = self._fingerprint(root), self._cache.get(root.id)
            if known is None or known.fingerprint != fingerprint:
                self._uncached[root.id] = fingerprint
                self._records.add(self._fleet, self._frame, [root])

    def runs(self) -> list[Run]:
        return [run for root in oldest_first(self._roots) for run in self._runs_of(root)]

    def pause(self) -> None:
        """Raises Abandoned if the results are no longer wanted."""
        if time.monotonic() > self._slice_ends:
            # Opening a page frees the interpreter too briefly for the screen, whose wait then starts again.
            time.sleep(1e-5)
            self._slice_ends = time.monotonic() + TIME_SLICE
            if self._outdated():
                raise Abandoned

    def _fingerprint(self, root: Agent) -> object:
        """A track makes a new state whenever its events or their prices change."""
        agents = list(root.walk())
        intervals = [
            interval for one in agents for interval in prompt_intervals(self._fleet, one, self._frame)
        ]
        facts = [(one.id, id(one.state), one.status, one.started, len(one.children)) for one in agents]
        return self._each_agent, root.project_info, intervals, facts

    def _runs_of(self, root: Agent) -> list[Run]:
        if root.id not in self._uncached:
            return self._cache[root.id].runs
        runs = self._records.runs_of(root, each_agent=self._each_agent)
        if not root.subtree.working and not any(map(is_traced, root.walk())):  # else the clock plays a part
            self._cache[root.id] = CachedRuns(root, self._uncached[root.id], runs)
        return runs
