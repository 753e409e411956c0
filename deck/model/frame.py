"""The fleet as it stood at one moment."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from deck.model.agent import Agent, Totals, oldest_first, total_of
from deck.model.families.verdict import HEARTBEAT_GRACE
from deck.model.status import Status


def _due(agent: Agent) -> float:
    beat = agent.state.heartbeat
    if beat and beat.overdue_at and agent.state.profile.lingers:
        return inf  # a job stays due until it runs
    return agent.state.updated + (beat.interval * HEARTBEAT_GRACE if beat else 0)


@dataclass
class Frame:
    t: float  # events up to here count; infinite in a live frame, so that a fast clock hides nothing
    clock: float  # what ages are measured against
    roots: list[Agent]  # in no particular order
    get: Callable[[str], Agent | None]
    valid_until: float  # by this clock time a status may change with no new event
    # The roots of the families that are left out, because at `t` it takes their events to judge them.
    missing: Sequence[str] = ()

    def agents(self) -> Iterator[Agent]:
        """Oldest root first, and parents before their children."""
        for root in oldest_first(self.roots):
            yield from root.walk()

    def only(self, keep: Callable[[Agent], bool]) -> "Frame":
        """The frame with just the roots that pass."""
        return replace(self, roots=list(filter(keep, self.roots)))

    def since(self, start: float, *, or_pinned: bool = False, or_root: str = "") -> "Frame":
        """Families that are alive, or that did anything since `start`, or that were due to."""
        return self.only(
            lambda root: (
                bool(root.subtree.alive)
                or root.subtree.updated >= start
                or _due(root) >= start
                or (or_pinned and root.preference.pinned)
                or root.id == or_root
            )
        )

    @cached_property
    def totals(self) -> Totals:
        return total_of(self.roots)

    @cached_property
    def needs_you(self) -> list[Agent]:
        """Blocked agents, longest wait first."""
        blocked = (a for root in self.roots if root.subtree.blocked for a in root.walk())
        return sorted((a for a in blocked if a.status is Status.BLOCKED), key=lambda a: (a.since, a.id))
