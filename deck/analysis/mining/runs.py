"""Makes runs out of a frame's agents."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import islice, pairwise
from math import inf
from typing import NamedTuple

from deck.analysis.mining.steps import DETACHED, Run, RunOutcome, Step, arrange
from deck.analysis.mining.trail import Trail
from deck.model import events as e
from deck.model.agent import Agent, oldest_first
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.observations import Presence, every_agent_of
from deck.model.status import BROKEN, WORKING, Status

Interval = tuple[float, float]

EVENTS_AT_ONCE = 256


def is_traced(agent: Agent) -> bool:
    """It comes from a trace, which records every end: a step without one is still running."""
    profile = agent.state.profile
    return profile.self_reported and profile.type in ("agent", "subagent")


def step_name(agent: Agent) -> str:
    profile = agent.state.profile
    if is_traced(agent):
        return f"{profile.type}:{agent.label}"
    if agent.parent:
        return f"subagent:{profile.type or agent.role}"
    return f"agent:{profile.type or (agent.label if profile.self_reported else agent.engine)}"


def outcome_of(agent: Agent) -> RunOutcome:
    if agent.status in BROKEN:
        return RunOutcome.FAILED
    if agent.subtree.working or (is_traced(agent) and any(a.state.status in WORKING for a in agent.walk())):
        return RunOutcome.OPEN
    if agent.subtree.failed:
        return RunOutcome.FAILED
    return RunOutcome.DONE if agent.status in (Status.DONE, Status.IDLE) else RunOutcome.STOPPED


def is_run(agent: Agent) -> bool:
    """Leaves out engines' housekeeping, and sessions in which nothing has happened."""
    return not agent.state.profile.internal and bool(agent.state.recorded or agent.children)


def prompt_intervals(fleet: Fleet, agent: Agent, frame: Frame) -> list[Interval]:
    """When the agent's process was seen showing a prompt."""
    # A prompt that is remembered from an earlier run is under the name of the session, which may have ended.
    observed = (one.id for one in reversed(agent.lineage()) if one.id in fleet.observations)
    named = agent.seen and agent.seen.agent != every_agent_of(agent.engine)
    names = [agent.seen.agent] if agent.seen and named else list(islice(observed, 1))
    times = sorted(t for t in fleet.observations.times(names) if t <= frame.t)
    return [
        (seen.since or t, min(then, frame.clock))
        for t, then in pairwise([*times, inf])
        if (seen := fleet.observations.at(names, t)) and seen.presence is Presence.BLOCKED
    ]


def time_at_prompts(intervals: list[Interval], start: float, end: float) -> float:
    first = bisect_right(intervals, start, key=lambda interval: interval[1])
    last = bisect_right(intervals, end, key=lambda interval: interval[0])
    return min(sum(min(over, end) - max(shown, start) for shown, over in intervals[first:last]), end - start)


def nested_in(fleet: Fleet, agent: Agent) -> int:
    """The key of the parent's call that the agent ran in; 0 for none."""
    track = fleet.tracks.get(agent.id)
    link = track.link if track else None
    return link.within if link else 0


class AgentSnapshot(NamedTuple):
    events: Iterable[e.Event]
    within: int
    intervals: list[Interval]


class FleetSnapshot:
    """A copy of what mining reads, so that the fleet may change while another thread mines."""

    def __init__(
        self,
        fleet: Fleet,
        frame: Frame,
        roots: Iterable[Agent] | None = None,
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        """`pause` is called every few hundred events."""
        self.clock, self._price, self._pause = frame.clock, fleet.price, pause
        self.roots: list[Agent] = []
        self._records: dict[str, AgentSnapshot] = {}
        self.add(fleet, frame, frame.roots if roots is None else roots)

    def add(self, fleet: Fleet, frame: Frame, roots: Iterable[Agent]) -> None:
        for root in filter(is_run, roots):
            self.roots.append(root)
            for agent in root.walk():
                events = fleet.events_of(agent.id, end=frame.t)
                intervals = prompt_intervals(fleet, agent, frame)
                self._records[agent.id] = AgentSnapshot(events, nested_in(fleet, agent), intervals)

    def runs(self, *, each_agent: bool = False) -> list[Run]:
        """Oldest first."""
        return [run for root in oldest_first(self.roots) for run in self.runs_of(root, each_agent=each_agent)]

    def runs_of(self, root: Agent, *, each_agent: bool) -> list[Run]:
        """One or, with `each_agent`, one for every agent, in which its children are single steps."""
        trail_of = self.trails_of(root).__getitem__
        tops = filter(is_run, root.walk()) if each_agent else [root]
        return [run_of(top, trail_of, self.within, self.clock, deep=not each_agent) for top in tops]

    def trails_of(self, root: Agent) -> dict[str, Trail]:
        return {agent.id: self._trail(agent) for agent in root.walk()}

    def within(self, agent: Agent) -> int:
        return self._records[agent.id].within

    def _trail(self, agent: Agent) -> Trail:
        record, trail = self._records[agent.id], Trail(agent.id, None if is_traced(agent) else self._price)
        events = iter(record.events)
        while some := list(islice(events, EVENTS_AT_ONCE)):
            trail.feed(some)
            self._pause()
        trail.settle()
        if is_traced(agent) and agent.state.tokens.total:  # a trace gives each step's own count
            spent = {event.key: event.tokens.total for event in record.events if type(event) is e.Response}
            for step in trail.steps:
                step.tokens = step.unpriced = spent.get(step.key, 0)
        under_way = {call.key for call in agent.state.calls} if agent.status in WORKING else ()
        for step, call in trail.open.values():
            if step.key in under_way or is_traced(agent):
                asking = call.waits is e.Waits.HUMAN
                step.human = max(self.clock - step.start, 0.0) if asking else step.human
                step.seconds = max(self.clock - step.start - step.human, 0.0)
        for step in trail.steps if record.intervals else ():
            if step.seconds:
                waited = time_at_prompts(record.intervals, step.start, step.start + step.seconds)
                step.human += waited
                step.seconds -= waited
        return trail


def run_of(
    top: Agent,
    trail_of: Callable[[str], Trail],
    within: Callable[[Agent], int],
    clock: float,
    *,
    deep: bool = True,
) -> Run:
    steps, pending = list[Step](), [top]
    for agent in pending:
        trail = trail_of(agent.id)
        holder = (within(agent) or e.key_of(agent.parent.id)) if agent.parent else 0
        steps.append(_agent_step(agent, trail, holder, clock))
        if deep or agent is top:
            steps += trail.steps
            pending += [child for child in agent.children if not child.state.profile.internal]
    known = {0, DETACHED, *(step.key for step in steps)}
    for step in steps:
        if step.within not in known:  # the call that held it belongs to another agent
            step.within = steps[0].key if step.is_agent else e.key_of(step.agent)
    ordered, outcome = arrange(steps[0], steps[1:]), outcome_of(top)
    # A model may go on from a failed call to a good answer. A trace is judged by its last step.
    if outcome is RunOutcome.DONE and is_traced(top) and ordered[-1].failed:
        outcome = RunOutcome.FAILED
    return Run(top.id, top.label, top.engine, top.project, outcome, ordered, top.project_info.key)


def _agent_step(agent: Agent, trail: Trail, within: int, clock: float) -> Step:
    state, seconds, asked = agent.state, None, 0.0
    if is_traced(agent):
        seconds = max((trail.first_end or clock) - agent.started, 0.0)
    elif trail.active:
        going_on = (
            max(clock - trail.active, 0.0) if agent.status in WORKING and state.status in WORKING else 0.0
        )
        asked = sum(step.human for step in trail.steps)
        seconds = max(trail.in_turns + going_on - asked, 0.0)
    return Step(
        name=step_name(agent), agent=agent.id, key=trail.key, within=within, start=agent.started,
        seconds=seconds, failed=agent.status in BROKEN, is_agent=True, tokens=state.tokens.total,
        cost=state.cost, unpriced=state.unpriced_tokens, human=asked + trail.awaiting_prompts,
    )  # fmt: skip
