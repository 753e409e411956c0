"""A root and its descendants: the unit in which statuses are decided and cached."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf, nextafter

from deck.model.agent import Agent, Totals
from deck.model.aliases import Aliases
from deck.model.observations import LIVING, Observations, Presence, every_agent_of
from deck.model.preferences import NO_PREFERENCE, Preference
from deck.model.projects import Projects
from deck.model.state import Pricer, State
from deck.model.store.track import Track
from deck.model.summary import Summary
from deck.model.verdict import Judge

_UNRECORDED = State()


@dataclass
class Evidence:
    """All that a family is judged on."""

    records: Mapping[str, Track | Summary]
    aliases: Aliases
    observations: Observations
    host_of: Callable[[str], str]
    price: Pricer
    window_of: Callable[[Agent], int | None] = lambda agent: agent.state.stated_window or None
    projects: Projects = field(default_factory=Projects)
    preferences: Mapping[str, Preference] = field(default_factory=dict)


@dataclass(slots=True)
class Judged:
    """It holds for every t in [t_from, t_until] while the clock is in [valid_from, valid_until)."""

    agents: dict[str, Agent]
    root: Agent | None
    valid_from: float
    valid_until: float
    t_from: float = inf
    t_until: float = inf


_NEVER = Judged({}, None, inf, inf)


class Family:
    __slots__ = (
        "_evidence",
        "_moments",
        "_names",
        "_past",
        "_present",
        "first",
        "known_from",
        "last",
        "members",
    )

    def __init__(self, members: dict[str, str | None], evidence: Evidence) -> None:
        """`members` maps each id to its parent's, parents first."""
        self.members, self._evidence = members, evidence
        self._names = {member: evidence.aliases.names(member) for member in members}
        records = [evidence.records[member] for member in members if member in evidence.records]
        observed = evidence.observations.times(name for names in self._names.values() for name in names)
        self.first = min([record.first for record in records] + observed, default=inf)
        self.last = max([record.last for record in records] + observed, default=-inf)
        # To judge it at an earlier time takes events that the fleet does not hold.
        self.known_from = max([record.known_from for record in records], default=-inf)
        observed += evidence.observations.times({every_agent_of(one.partition(":")[0]) for one in members})
        # The times at which observations change.
        self._moments = sorted(observed + evidence.observations.outage_times())
        self._present = self._past = _NEVER

    def at(self, t: float, clock: float) -> Judged:
        """Cached for the present and for one past interval, so a seek leaves most families alone."""
        judged = self._present if t >= self._present.t_from else self._past
        if judged.t_from <= t <= judged.t_until and judged.valid_from <= clock < judged.valid_until:
            return judged
        judged = self._past
        if not (judged.t_from <= t <= judged.t_until and judged.valid_from <= clock < judged.valid_until):
            judged = self.judge(t, clock)
            judged.t_from, next_change = self._around(t)
            judged.t_until = nextafter(next_change, -inf) if next_change < inf else inf
        if t == inf:
            self._present = judged
        else:
            self._past = judged
        return judged

    def _around(self, t: float) -> tuple[float, float]:
        """When the evidence last changed, and when it next does."""
        index, records = bisect_right(self._moments, t), self._evidence.records
        spans = [
            (self._moments[index - 1] if index else -inf, min(self._moments[index : index + 1], default=inf))
        ]
        if t >= self.last:
            spans.append((self.last, inf))
        else:
            spans += [records[member].around(t) for member in self.members if member in records]
        return max([start for start, _ in spans]), min([end for _, end in spans])

    def judge(self, t: float, clock: float) -> Judged:
        agents = {member: self._agent(member, t) for member in self.members}
        shown: set[str | None] = set()
        for member, parent in reversed(self.members.items()):
            state, seen = agents[member].state, agents[member].seen
            if state.started or state.recorded or member in shown or (seen and seen.presence in LIVING):
                shown.update((member, parent))
        agents = {member: agent for member, agent in agents.items() if member in shown}
        for member, agent in agents.items():
            if parent := self.members[member]:
                agent.parent = agents[parent]
                agent.parent.children.append(agent)
            self._place(agent, t)
            agent.context_window = self._evidence.window_of(agent)
        for agent in agents.values():
            agent.children.sort(key=lambda child: (child.started, child.id))
        judge = Judge(clock)
        judge.judge(list(agents.values()))
        return Judged(agents, next(iter(agents.values()), None), judge.valid_from, judge.valid_until)

    def _agent(self, member: str, t: float) -> Agent:
        evidence = self._evidence
        record = evidence.records.get(member)
        state = record.state_at(t, evidence.price) if record else _UNRECORDED
        seen = evidence.observations.at(self._names[member], t)
        return Agent(member, parent=None, state=state, host="", seen=seen, children=[], subtree=Totals())

    def _place(self, agent: Agent, t: float) -> None:
        """Find the process that it runs in, and its host."""
        parent, profile = agent.parent, agent.state.profile
        agent.projects = self._evidence.projects
        agent.preference = self._evidence.preferences.get(agent.id, NO_PREFERENCE)
        unobserved = agent.seen is None or agent.seen.presence is Presence.UNSEEN
        if unobserved and parent and parent.engine == agent.engine:
            agent.seen = parent.seen
        witness = self._evidence.host_of(agent.id)
        witness = witness or next(filter(None, map(self._evidence.host_of, self.members)), "")
        if agent.seen is None:
            agent.seen = self._evidence.observations.engine_fallback(
                [every_agent_of(agent.engine)], t, witness
            )
        if agent.seen and agent.seen.presence in LIVING:
            witness = agent.seen.host or witness
        agent.host, agent.stale = profile.host or witness, self._evidence.observations.lost_since(witness, t)
