"""What the guards are given to judge one run."""

from bisect import bisect_right
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter

from deck.analysis.guards.alerts import Alert
from deck.analysis.guards.guard_limits import GuardLimits
from deck.analysis.mining.runs import nested_in
from deck.analysis.mining.trail import Trail
from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.frame import Frame


@dataclass(slots=True)
class AgentNotes:
    """What the guards remember of an agent, so that they look at each of its steps once."""

    trail: Trail
    timed: int = 0  # how many of its closed steps were compared with their limits
    slow: dict[str, Alert] = field(default_factory=dict)  # by step
    compared: int = 0  # for a root: the run's steps when it was last compared with the model
    drift: Alert | None = None
    context_full_at: float = 0.0
    overspent: dict[str, float] = field(default_factory=dict)  # for a root: when it passed each budget

    def forget_until(self, t: float) -> None:
        """Drops the steps whose events the fleet has dropped, so that a long run's notes do not grow."""
        trail = self.trail
        del trail.steps[: bisect_right(trail.steps, t, key=attrgetter("start"))]
        if len(trail.steps) < self.timed:
            del trail.worked[: self.timed]
            self.timed = 0


@dataclass(slots=True)
class Inspection:
    fleet: Fleet
    frame: Frame
    root: Agent
    agents: list[Agent]
    notes: dict[str, AgentNotes]
    limits: GuardLimits
    due: float = inf  # by this clock time a guard may trip with no new event

    def trail(self, agent: str) -> Trail:
        return self.notes[agent].trail

    def within(self, agent: Agent) -> int:
        return nested_in(self.fleet, agent)

    def passed(self, agent: Agent, deadline: float) -> bool:
        """Whether the deadline has passed. An agent's clock stands still while its host is out of reach."""
        if agent.stale:
            return agent.stale > deadline
        if self.frame.clock <= deadline:
            self.due = min(self.due, deadline + 0.001)
        return self.frame.clock > deadline
