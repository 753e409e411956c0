"""What each verdict in a large family rested on, so that only the outdated ones are made again."""

from dataclasses import dataclass, field
from math import inf
from operator import attrgetter, itemgetter, sub

from msgspec.structs import astuple, replace

from deck.model.agent import Agent, Totals
from deck.model.families.verdict import Judge
from deck.model.observations import Presence

Span = tuple[float, float]  # it holds from the first, and until before the second

_start, _end = itemgetter(0), itemgetter(1)


@dataclass(slots=True)
class Basis:
    observed: Span  # in which the family's observations stay the same
    times: dict[str, Span] = field(default_factory=dict)  # in which each member's state stays the same
    clocks: dict[str, Span] = field(default_factory=dict)  # of the verdicts that depend on the clock
    cut_off: dict[str, float] = field(default_factory=dict)  # as the judge left it
    written: set[str] = field(default_factory=set)  # the members that have had events since
    has_prompt: bool = False  # whose it is depends on the whole family

    def outdated(self, t: float, clock: float) -> set[str]:
        return self.written.union(
            [member for member, (start, end) in self.times.items() if t < start or inf > end <= t],
            [member for member, (start, end) in self.clocks.items() if not start <= clock < end],
        )

    def copy(self) -> "Basis":
        return Basis(self.observed, self.times.copy(), self.clocks.copy(), self.cut_off.copy())

    def time_span(self) -> Span:
        return _overlap([self.observed, *self.times.values()])

    def clock_span(self) -> Span:
        return _overlap([(-inf, inf), *self.clocks.values()])


def _overlap(spans: list[Span]) -> Span:
    return max(map(_start, spans)), min(map(_end, spans))


class RecordingJudge(Judge):
    """Keeps the basis up to date for the agents that it judges."""

    def __init__(self, clock: float, basis: Basis) -> None:
        super().__init__(clock)
        self._clocks, self._cut_off = basis.clocks, basis.cut_off

    def _judge_alone(self, agent: Agent, restarted: float) -> None:
        self.valid_from, self.valid_until = -inf, inf
        super()._judge_alone(agent, restarted)
        if (self.valid_from, self.valid_until) != (-inf, inf):
            self._clocks[agent.id] = self.valid_from, self.valid_until


def shows_prompt(agent: Agent) -> bool:
    return agent.seen is not None and agent.seen.presence is Presence.BLOCKED


def descendants_differ(old: Agent, new: Agent) -> bool:
    """Whether the agent has changed in a way that its descendants' verdicts depend on."""
    return bool(old.children) and (
        old.seen is not new.seen
        or old.state.restarted != new.state.restarted
        or (old.parent is None and old.state.prompted != new.state.prompted)
    )


def copied(agents: dict[str, Agent]) -> dict[str, Agent]:
    """A family's agents, linked to each other as these are."""
    copies = {member: replace(agent) for member, agent in agents.items()}
    for agent in copies.values():
        if agent.children:
            agent.children = [copies[child.id] for child in agent.children]
            for child in agent.children:
                child.parent = agent
    return copies


def total_of_kept(parent: Agent, kept: list[Agent], replaced: list[Agent]) -> Totals:
    """Of the children that are kept. Counts are found by subtraction, which is quicker than adding up."""
    counts = astuple(parent.subtree)
    for totals in (parent.own_totals(), *(child.subtree for child in replaced)):
        counts = tuple(map(sub, counts, astuple(totals)))
    subtrees = [child.subtree for child in kept]
    cost, updated = sum(map(attrgetter("cost"), subtrees)), max(map(attrgetter("updated"), subtrees))
    return replace(Totals(*counts), cost=cost, updated=updated)
