"""An agent as it stood at one moment."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any, Optional

from msgspec import Struct
from msgspec.structs import replace

from deck.model.events import BUS, NO_BRANCH, Role, ToolCall
from deck.model.location.places import Place, place_of
from deck.model.location.projects import NO_PROJECTS, Project, Projects
from deck.model.observations import LIVING, Observation, Terminal
from deck.model.preferences import NO_PREFERENCE, Preference
from deck.model.state import State
from deck.model.status import ALIVE, BROKEN, WORKING, PromptKind, RateLimit, Status
from deck.model.text import PATH_LIMIT, brief

MOST_ANCESTORS_ASKED = 32  # for a branch. Without a bound, listing a deep chain takes quadratic time


class Totals(Struct, gc=False):
    """Sums over some agents."""

    agents: int = 0
    alive: int = 0
    working: int = 0
    running: int = 0
    blocked: int = 0
    failed: int = 0
    refusals: int = 0
    tokens: int = 0
    cost: float = 0.0
    unpriced_tokens: int = 0  # when not 0, the cost is partial
    changes: int = 0  # to files
    added: int = 0  # lines
    removed: int = 0
    uncounted: int = 0  # agents with a change whose lines the record does not count
    updated: float = 0.0

    def add(self, other: "Totals") -> None:
        self.agents += other.agents
        self.alive += other.alive
        self.working += other.working
        self.running += other.running
        self.blocked += other.blocked
        self.failed += other.failed
        self.refusals += other.refusals
        self.tokens += other.tokens
        self.cost += other.cost
        self.unpriced_tokens += other.unpriced_tokens
        if other.changes:
            self.changes += other.changes
            self.added += other.added
            self.removed += other.removed
            self.uncounted += other.uncounted
        if other.updated > self.updated:
            self.updated = other.updated


_SUMMED = [attrgetter(name) for name in Totals.__struct_fields__[:-1]]


class Agent(Struct, eq=False):
    id: str
    parent: Optional["Agent"]
    state: State
    host: str
    seen: Observation | None  # of its own process, or of the one it runs in
    children: list["Agent"]  # oldest first
    subtree: Totals  # itself included
    status: Status = Status.UNKNOWN
    why: str = ""
    certain: bool = False
    since: float = 0.0
    tool: ToolCall | None = None  # the open call, or the one it is blocked on
    stale: float = 0.0  # when its host was last heard, if that is out of reach. The status is as of then
    # Set for every blocked agent, and for one that asks as it works or is idle after proposing a plan.
    asks: PromptKind | None = None
    rate_limit: RateLimit | None = None  # what it is waiting for, or failed on
    context_window: int | None = None
    projects: Projects = NO_PROJECTS  # the fleet's
    preference: Preference = NO_PREFERENCE

    @property
    def engine(self) -> str:
        return self.id.partition(":")[0]

    @property
    def native_id(self) -> str:
        return self.id.partition(":")[2]

    @property
    def placeholder(self) -> bool:
        return not self.state.recorded

    @property
    def role(self) -> Role:
        return self.state.profile.role or (Role.TASK if self.parent else Role.MAIN)

    @property
    def label(self) -> str:
        if self.preference.name:
            return brief(self.preference.name)
        if self.state.label:
            return self.state.label.text
        if self.asks is PromptKind.TRUST:
            return f"new {self.engine} session"
        if self.engine == BUS:  # a self-reporter chose its id, which is often a name
            return brief(self.native_id)
        return f"{self.state.profile.type or self.engine} {self.native_id[:8]}"

    @property
    def is_hidden(self) -> bool:
        """The user hid this root, and no one in its family needs them."""
        return self.preference.hidden and not any(one.asks for one in self.walk())

    @property
    def cwd(self) -> str:
        own = self.state.profile.cwd or (self.seen.cwd if self.seen else "")
        return own or next((cwd for child in self.children if (cwd := child.state.profile.cwd)), "")

    @property
    def raw_cwd(self) -> str:
        """`cwd` before it was cleaned, for working there. It is not safe to show."""
        raw = self.state.profile.raw_cwd.decode(errors="replace")
        return raw if raw and brief(raw, PATH_LIMIT) == self.cwd else self.cwd

    @property
    def place(self) -> Place:
        if self.state.profile.cwd:
            return place_of(self.state.profile)
        return place_of(replace(self.state.profile, cwd=self.cwd))

    @property
    def project_info(self) -> Project:
        return self.projects.at(self.place)

    @property
    def project(self) -> str:
        return self.project_info.name

    @property
    def repository(self) -> str:
        """The root of its repository's main checkout, on its host. Empty where unknown."""
        return self.project_info.root

    @property
    def checkout(self) -> str:
        """The root of the checkout or worktree that it works in, which may be gone. Empty where unknown."""
        return self.place.checkout

    @property
    def branch(self) -> str:
        """Empty where unknown. A child that records none is on its parent's, if they share a folder."""
        seen, agent = self.seen, self
        if seen and seen.branch and seen.cwd == self.cwd:  # few engines record every change
            return "" if seen.branch == NO_BRANCH else seen.branch
        for _ in range(MOST_ANCESTORS_ASKED):
            if agent.state.profile.branch or not agent.parent or agent.parent.cwd != self.cwd:
                break
            agent = agent.parent
        return "" if agent.state.profile.branch == NO_BRANCH else agent.state.profile.branch

    @property
    def cost(self) -> float | None:
        """Its own, in dollars. None unless every response has a price."""
        return None if self.state.unpriced_tokens else self.state.cost

    @property
    def context_share(self) -> float | None:
        """How much of its context window is in use. None unless both sizes are known."""
        return (
            self.state.context / self.context_window if self.state.context and self.context_window else None
        )

    @property
    def started(self) -> float:
        if self.state.started:
            return self.state.started
        if self.seen and self.seen.started and not self.children:
            return self.seen.started
        return min((child.state.started for child in self.children if child.state.started), default=0.0)

    @property
    def terminal(self) -> Terminal | None:
        return self.seen.terminal if self.seen and self.seen.presence in LIVING else None

    @property
    def root(self) -> "Agent":
        return self.lineage()[0]

    def lineage(self) -> list["Agent"]:
        """From the root down to this agent."""
        line = [self]
        while line[-1].parent:
            line.append(line[-1].parent)
        return line[::-1]

    def walk(self) -> Iterator["Agent"]:
        """Itself and its descendants, parents first. Not recursive: chains can be thousands deep."""
        stack = [self]
        while stack:
            agent = stack.pop()
            yield agent
            stack += reversed(agent.children)

    def own_totals(self) -> Totals:
        state, status = self.state, self.status
        return Totals(
            agents=1,
            alive=int(status in ALIVE),
            working=int(status in WORKING),
            running=int(status is Status.RUNNING and not self.stale),
            blocked=int(status is Status.BLOCKED),
            failed=int(status in BROKEN),
            refusals=state.refusals,
            tokens=state.tokens.total,
            cost=state.cost,
            unpriced_tokens=state.unpriced_tokens,
            changes=len(state.work.changes),
            added=state.work.added,
            removed=state.work.removed,
            uncounted=int(state.work.partial),
            updated=state.updated or state.started,
        )

    def __repr__(self) -> str:
        return f"<Agent {self.id} {self.status}>"


def oldest_first(agents: Iterable[Agent]) -> list[Agent]:
    return sorted(agents, key=attrgetter("started", "id"))


def pinned_first(roots: Iterable[Agent]) -> list[Agent]:
    return sorted(roots, key=attrgetter("preference.pinned"), reverse=True)


def total_of(agents: Iterable[Agent]) -> Totals:
    """The totals of their subtrees. Summing a field at a time is several times faster than `Totals.add`."""
    subtrees = [agent.subtree for agent in agents]
    sums: list[Any] = [sum(map(column, subtrees)) for column in _SUMMED]
    sums.append(max(map(attrgetter("updated"), subtrees), default=0.0))
    return Totals(*sums)
