"""A root and its descendants: the unit in which statuses are decided and cached."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import inf, nextafter

from deck.model.agent import Agent, Totals
from deck.model.families.basis import (
    Basis,
    RecordingJudge,
    Span,
    copied,
    descendants_differ,
    shows_prompt,
    total_of_kept,
)
from deck.model.families.verdict import Judge
from deck.model.location.projects import Projects
from deck.model.observations import LIVING, Observations, Presence, every_agent_of
from deck.model.preferences import NO_PREFERENCE, Preference
from deck.model.state import Pricer, State
from deck.model.store.aliases import Aliases
from deck.model.store.summary import Summary
from deck.model.store.track import Track

LARGE = 32  # members. In a larger family, only the verdicts that are outdated are made again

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
    basis: Basis | None = None  # in a large family


_NEVER = Judged({}, None, inf, inf)


class Family:
    __slots__ = (
        "_evidence",
        "_moments",
        "_past",
        "_positions",
        "_present",
        "first",
        "known_from",
        "last",
        "members",
    )

    def __init__(self, members: dict[str, str | None], evidence: Evidence) -> None:
        """`members` maps each id to its parent's, parents first."""
        self.members, self._evidence = members, evidence
        records = [evidence.records[member] for member in members if member in evidence.records]
        observed = evidence.observations.times([n for one in members for n in evidence.aliases.names(one)])
        self.first = min([record.first for record in records] + observed, default=inf)
        self.last = max([record.last for record in records] + observed, default=-inf)
        # To judge it at an earlier time takes events that the fleet does not hold.
        self.known_from = max([record.known_from for record in records], default=-inf)
        observed += evidence.observations.times({every_agent_of(one.partition(":")[0]) for one in members})
        # The times at which observations change.
        self._moments = tuple(sorted(observed + evidence.observations.outage_times()))
        self._present = self._past = _NEVER
        self._positions = {member: n for n, member in enumerate(members)} if len(members) > LARGE else None

    def note_write(self, member: str, last: float) -> None:
        """The member's events have changed, but not who it is, when it appears or where it belongs."""
        self.last = max(self.last, last)
        if self._past is self._present or not self._past.basis:
            self._past = _NEVER
        if not self._present.basis:
            self._present = _NEVER
        for judged in (self._present, self._past):
            if judged.basis:
                judged.basis.written.add(member)
                judged.valid_until = -inf

    def at(self, t: float, clock: float) -> Judged:
        """Cached for the present and for one past interval, so a seek leaves most families alone."""
        judged = self._present if t >= self._present.t_from else self._past
        if judged.t_from <= t <= judged.t_until and judged.valid_from <= clock < judged.valid_until:
            return judged
        judged = self._past
        if not (judged.t_from <= t <= judged.t_until and judged.valid_from <= clock < judged.valid_until):
            if self._positions:
                judged = self._judge_large(t, clock)
            else:
                judged = self.judge(t, clock)
                judged.t_from, judged.t_until = _closed(self._around(t))
        if t == inf:
            self._present = judged
        else:
            self._past = judged
        return judged

    def _observed_around(self, t: float) -> Span:
        moments, index = self._moments, bisect_right(self._moments, t)
        return moments[index - 1] if index else -inf, moments[index] if index < len(moments) else inf

    def _around(self, t: float) -> Span:
        """When the evidence last changed, and when it next does."""
        (start, end), records = self._observed_around(t), self._evidence.records
        if t >= self.last:
            return max(start, self.last), end
        for member in self.members:
            if member in records:
                earlier, later = records[member].around(t)
                start, end = earlier if earlier > start else start, later if later < end else end
        return start, end

    def judge(self, t: float, clock: float) -> Judged:
        agents, judge = self._assemble(self.members, t, {}), Judge(clock)
        judge.judge(list(agents.values()))
        return Judged(agents, next(iter(agents.values()), None), judge.valid_from, judge.valid_until)

    def _assemble(
        self, members: Iterable[str], t: float, kept: Mapping[str, list[Agent]]
    ) -> dict[str, Agent]:
        """Those that are shown, not yet judged. `kept` are their other children, in order."""
        agents, parents = {member: self._agent(member, t) for member in members}, self.members
        shown: set[str | None] = {member for member, children in kept.items() if children}
        for member, agent in reversed(agents.items()):
            state, seen = agent.state, agent.seen
            if state.started or state.recorded or member in shown or (seen and seen.presence in LIVING):
                shown.update((member, parents[member]))
        agents = {member: agent for member, agent in agents.items() if member in shown}
        for member, agent in agents.items():
            if parent := parents[member]:
                agent.parent = agents[parent]
                agent.parent.children.append(agent)
            self._place(agent, t)
            agent.context_window = self._evidence.window_of(agent)
        for member, agent in reversed(agents.items()):
            if others := kept.get(member):
                new, agent.children = agent.children, others.copy()
                for child in new:
                    insort(agent.children, child, key=_birth_order)
            elif len(agent.children) > 1:
                agent.children.sort(key=_birth_order)
        return agents

    def _judge_large(self, t: float, clock: float) -> Judged:
        earlier = self._present if t == inf or self._past is _NEVER else self._past
        if earlier.basis and earlier.basis.observed == self._observed_around(t):
            # The next live frame replaces the last, so it may take over its agents. Others must be copied.
            is_shared = t < inf or earlier is self._past
            if judged := self._revise(earlier, earlier.basis, t, clock, is_shared=is_shared):
                return judged
        basis, agents = Basis(self._observed_around(t)), self._assemble(self.members, t, {})
        RecordingJudge(clock, basis).judge(list(agents.values()))
        return self._concluded(agents, basis, self.members, t)

    def _revise(
        self, earlier: Judged, basis: Basis, t: float, clock: float, *, is_shared: bool
    ) -> Judged | None:
        """Judges the outdated members and their ancestors. None if that would bear on the others too."""
        outdated, old = basis.outdated(t, clock), earlier.agents
        if len(outdated) > len(self.members) // 2 or basis.has_prompt or not self._positions:
            return None
        for member in list(outdated):
            while (parent := self.members[member]) and parent not in outdated:
                outdated.add(member := parent)
        old = copied(old) if is_shared else old
        members = sorted(outdated, key=self._positions.__getitem__)
        kept = {m: [c for c in old[m].children if c.id not in outdated] for m in members if m in old}
        agents = self._assemble(members, t, kept)
        for member, agent in agents.items():
            if shows_prompt(agent) or (member in old and descendants_differ(old[member], agent)):
                return None
        basis = basis.copy()
        for member in members:
            basis.clocks.pop(member, None)
            basis.cut_off.pop(member, None)
        replaced = defaultdict[str | None, list[Agent]](list)
        for member in kept:
            replaced[self.members[member]].append(old[member])
        for member, children in kept.items():
            if children:
                agent = agents[member]
                agent.subtree = total_of_kept(old[member], children, replaced[member])
                for child in children:
                    child.parent = agent
        RecordingJudge(clock, basis).judge(list(agents.values()))
        merged = {**old, **agents}
        for member in outdated.difference(agents):
            merged.pop(member, None)
        return self._concluded(merged, basis, members, t)

    def _concluded(self, agents: dict[str, Agent], basis: Basis, judged: Iterable[str], t: float) -> Judged:
        records = self._evidence.records
        for member in judged:
            if member in records:
                basis.times[member] = records[member].around(t)
            if member in agents and shows_prompt(agents[member]):
                basis.has_prompt = True
        root = agents.get(next(iter(self.members)))
        return Judged(agents, root, *basis.clock_span(), *_closed(basis.time_span()), basis)

    def _agent(self, member: str, t: float) -> Agent:
        evidence = self._evidence
        record = evidence.records.get(member)
        state = record.state_at(t, evidence.price) if record else _UNRECORDED
        seen = evidence.observations.at(evidence.aliases.names(member), t)
        return Agent(member, parent=None, state=state, host="", seen=seen, children=[], subtree=Totals())

    def _place(self, agent: Agent, t: float) -> None:
        """Find the process that it runs in, and its host."""
        parent, profile = agent.parent, agent.state.profile
        agent.projects = self._evidence.projects
        agent.preference = self._evidence.preferences.get(agent.id, NO_PREFERENCE)
        is_unobserved = agent.seen is None or agent.seen.presence is Presence.UNSEEN
        if parent and is_unobserved and parent.engine == agent.engine:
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


def _birth_order(agent: Agent) -> tuple[float, str]:
    return agent.started, agent.id


def _closed(span: Span) -> Span:
    return span[0], nextafter(span[1], -inf) if span[1] < inf else inf
