"""Runs every guard over a frame. The cost of an update follows what changed since the last."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from math import inf
from typing import NamedTuple

from deck.analysis.guards import capacity, excess, habits, liveness
from deck.analysis.guards.alerts import Alert, Guard
from deck.analysis.guards.guard_limits import GuardLimits
from deck.analysis.guards.inspection import AgentNotes, Inspection
from deck.analysis.mining.profiles import RunProfiles
from deck.analysis.mining.trail import SHAPING, Trail
from deck.config.sections.guards import Section
from deck.model.agent import Agent
from deck.model.events import Event
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.location.projects import Project

MOST_ENDED = 64  # ended runs whose notes are kept
CHECKS: dict[Guard, Callable[[Inspection], Iterable[Alert]]] = {
    Guard.HUNG: liveness.hung,
    Guard.LOOP: excess.loop,
    Guard.SPAWN_EXPLOSION: excess.spawn_explosion,
    Guard.SILENT_FAILURE: liveness.silent_failure,
    Guard.STALE_PID: liveness.stale_pid,
    Guard.ORPHAN: liveness.orphan,
    Guard.DRIFT: habits.drift,
    Guard.BOTTLENECK: habits.bottleneck,
    Guard.MISSED_HEARTBEAT: liveness.missed_heartbeat,
    Guard.BUDGET: excess.budget,
    Guard.CONTEXT: capacity.context,
}


class _Judged(NamedTuple):
    root: Agent  # the fleet makes a new one whenever anything in the family changes
    due: float
    agents: list[str]
    alerts: list[Alert]


class Guards:
    """Call `update` when the fleet has changed, and again when the clock reaches `wake_at`."""

    def __init__(self, fleet: Fleet, section: Section, profiles: RunProfiles | None = None) -> None:
        self.fleet, self._section = fleet, section
        self.alerts: list[Alert] = []  # oldest first, dismissed or not
        self.wake_at = inf
        self.behind = False  # the last update ran out of time
        self._checks = [check for guard, check in CHECKS.items() if guard not in section.off]
        self._notes: dict[str, AgentNotes] = {}
        self._judged: dict[str, _Judged] = {}
        self._ended: OrderedDict[str, list[str]] = OrderedDict()  # agents by root, the last judged last
        self._moment = (-inf, -inf)
        self._of_windows: list[Alert] = []
        self.use(profiles or RunProfiles())
        fleet.listeners.append(self._note_late_events)

    def use(self, profiles: RunProfiles) -> None:
        """Judge by these from the next update on."""
        self._profiles, self._limits = profiles, dict[tuple[str, Project, str], GuardLimits]()
        self._notes = {agent: AgentNotes(notes.trail) for agent, notes in self._notes.items()}
        self._judged = {root: judged._replace(due=-inf) for root, judged in self._judged.items()}
        self.wake_at = -inf

    def limits_of(self, root: Agent) -> GuardLimits:
        project = root.project_info
        if (scope := (root.engine, project, root.place.cwd)) not in self._limits:
            names = project.names_at(root.place.cwd)
            self._limits[scope] = GuardLimits(self._section, self._profiles, root.engine, project.key, names)
        return self._limits[scope]

    def update(self, frame: Frame, time_limit: float = inf) -> bool:
        """True if `alerts` changed. After `time_limit` seconds it leaves the rest for the next update."""
        if frame.t < self._moment[0] or frame.clock < self._moment[1]:
            self._notes.clear()
            self._judged.clear()
        self._moment, stop = (frame.t, frame.clock), time.monotonic() + time_limit
        before, self._judged, worked = self._judged, {}, False
        self.wake_at, self.behind = frame.valid_until, False
        for root in frame.roots:
            judged = before.pop(root.id, None)
            if judged is None or judged.root is not root or frame.clock >= judged.due:
                if worked and time.monotonic() > stop:
                    self.wake_at, self.behind = frame.clock, True
                else:
                    judged, worked = self._judge(frame, root), True
            if judged:
                self._judged[root.id] = judged
                self.wake_at = min(self.wake_at, judged.due)
        for agent in (agent for gone in before.values() for agent in gone.agents):
            self._notes.pop(agent, None)
        are_all_gone = bool(self.alerts) and not self._judged  # as after a jump back in time
        if not (self._judge_windows(frame) or worked or before or are_all_gone):
            return False
        found = [alert for judged in self._judged.values() for alert in judged.alerts] + self._of_windows
        earlier, self.alerts = self.alerts, sorted(found, key=lambda alert: (alert.t, alert.agent, alert.why))
        return self.alerts != earlier

    def _judge_windows(self, frame: Frame) -> bool:
        """True if their alerts changed. A usage window is of an account, so no one run's checks cover it."""
        if Guard.USAGE_LIMIT in self._section.off:
            return False
        windows = self.fleet.limits.windows(frame.clock, known_at=frame.t)
        self.wake_at = min([self.wake_at, *(one.resets_at for one in windows if one.resets_at > frame.clock)])
        earlier = self._of_windows
        self._of_windows = list(capacity.usage_limit(self.fleet, frame, windows, self._section))
        return self._of_windows != earlier

    def _judge(self, frame: Frame, root: Agent) -> _Judged:
        if self.fleet.is_summarised(root.id):
            return _Judged(root, inf, [], [])
        agents, notes = list(root.walk()), dict[str, AgentNotes]()
        for agent in agents:
            if agent.id not in self._notes:
                self._notes[agent.id] = AgentNotes(Trail(agent.id))
            notes[agent.id] = known = self._notes[agent.id]
            known.trail.feed(self.fleet.events_of(agent.id, known.trail.until, frame.t))
            if (track := self.fleet.tracks.get(agent.id)) and track.head:
                known.forget_until(track.head.until)
        run = Inspection(self.fleet, frame, root, agents, notes, self.limits_of(root))
        alerts = [alert for check in self._checks for alert in check(run)]
        stuck = {alert.agent for alert in alerts if alert.guard is Guard.HUNG}
        alerts = [a for a in alerts if a.guard is not Guard.BOTTLENECK or a.agent not in stuck]
        self._remember_for_a_while(root, list(notes))
        return _Judged(root, run.due, list(notes), alerts)

    def _remember_for_a_while(self, root: Agent, agents: list[str]) -> None:
        """The notes on a run that has ended are needed only while its records are still arriving."""
        self._ended.pop(root.id, None)
        if not root.subtree.alive:
            self._ended[root.id] = agents
        if len(self._ended) > MOST_ENDED:
            for agent in self._ended.popitem(last=False)[1]:
                self._notes.pop(agent, None)

    def _note_late_events(self, gained: list[Event], lost: list[Event]) -> None:
        for event in (*gained, *lost) if self._notes else ():
            notes = self._notes.get(event.agent)
            if notes and event.t <= notes.trail.until and type(event) in SHAPING:
                del self._notes[event.agent]
