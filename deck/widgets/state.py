"""All that widgets may read: the fleet, the time, the selection and the filter."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter
from typing import Any

from deck.analysis.signals import name_of
from deck.config.file import Config
from deck.hosts.hosts import Hosts
from deck.model.agent import Agent, oldest_first
from deck.model.bodies import Body
from deck.model.events import TIMELESS, Event
from deck.model.fleet import Fleet, Origin
from deck.model.frame import Frame
from deck.present import units
from deck.present.playhead import Playhead
from deck.present.query import Query
from deck.present.targets import narrow
from deck.widgets.faults import Faults
from deck.widgets.line import Line
from deck.widgets.palette import Palette

RECENT = 600.0  # a family that has ended keeps its place for this long, so that rows do not jump

SORTS: dict[str, Callable[[Agent], Any]] = {
    "start": attrgetter("started"),
    "activity": lambda agent: -agent.subtree.updated,
    "tokens": lambda agent: -agent.subtree.tokens,
    "cost": lambda agent: -agent.subtree.cost,
    "name": lambda agent: agent.label.casefold(),
}


async def _no_bodies(origin: Origin, events: Sequence[Event], needle: str = "") -> list[str]:
    return [""] * len(events)


@dataclass
class DeckState:
    config: Config = field(default_factory=Config)
    fleet: Fleet = field(default_factory=Fleet)
    now: Callable[[], float] = time.time
    # What is shown
    window: float = 86_400.0  # seconds back from now
    targets: tuple[str, ...] = ()
    span: tuple[float, float] | None = None  # of a recording, which has no present
    title: str = ""
    mock: bool = False
    hosts: Hosts | None = None
    fetch: Callable[[Origin, Sequence[Event], str], Awaitable[Sequence[Body]]] = _no_bodies
    # How
    step: bool = False
    read_only: bool = False  # nothing is typed into any terminal
    palette: Palette = field(default_factory=lambda: Palette("dark"))
    view: str = "tree"
    playhead: Playhead = field(default_factory=Playhead)
    zoom: float | None = None  # the seconds that time axes show; None for all
    selected: str | None = None
    subtree: str | None = None  # the agent to which the timeline and ledger are narrowed
    query: Query = field(default_factory=Query)
    sort: str = "start"
    # What features add
    badges: dict[str, list[Line]] = field(default_factory=dict)  # for the header, each from fullest to barest
    spend: list[Line] = field(default_factory=list)  # likewise
    flags: dict[str, Line] = field(default_factory=dict)  # for agents' rows
    notes: list[Callable[[Agent, int], list[Line]]] = field(default_factory=list)  # for the detail panel
    marks: list[tuple[float, Line]] = field(default_factory=list)  # for the timeline
    window_of: Callable[[Agent], int | None] = lambda agent: None  # its context window
    # Set by the app
    changed: Callable[[], None] = lambda: None
    act: Callable[[str], bool] = lambda action: False
    key_for: Callable[[str], str] = lambda action: ""

    def __post_init__(self) -> None:
        self.wake_at = inf  # in real time: when something shown will next change by itself
        self.message: tuple[str, str, float] = "", "", 0.0
        self.faults = Faults(lambda text: self.say(text, "bad"))
        self.ledger = self.fleet.ledger
        self._made_for: tuple[object, ...] = ()
        self._present_for: tuple[object, ...] = ()
        self.present = self.frame = self.fleet.frame_at(-inf)
        self.roots: list[Agent] = []  # of the frame: filtered, and in order
        self.kept: set[str] | None = None  # the ids that pass the filter, with their ancestors
        self.revision = 0  # rises when `frame`, `roots` or `kept` change
        self._reorder_at = inf
        self._current = 0  # how many of `roots` are at work, or lately were

    @property
    def live(self) -> bool:
        return self.playhead.t is None

    @property
    def clock(self) -> float:
        return self.frame.clock

    @property
    def offsets(self) -> bool:
        """Times are shown from the start, as a short recording's own are of no interest."""
        return self.span is not None and (self.mock or self.span[1] - self.span[0] < 600)

    @property
    def animated(self) -> bool:
        return not self.step and (self.live or self.playhead.playing)

    @property
    def agent(self) -> Agent | None:
        """The selected one, unless it did not exist yet."""
        return self.frame.get(self.selected) if self.selected else None

    @property
    def start(self) -> float:
        if self.span and not self.subtree:
            return self.span[0]
        first = self.ledger.lines.time_after(-inf)
        return max(first or self.end, -inf if self.targets else self.end - self.window)

    @property
    def end(self) -> float:
        return self.span[1] if self.span else self.present.clock

    def children(self, agent: Agent) -> list[Agent]:
        """Filtered, and in order."""
        children = agent.children if self.kept is None else [c for c in agent.children if c.id in self.kept]
        return children if self.sort == "start" else sorted(children, key=SORTS[self.sort])

    def name_of(self, party: str | None) -> str:
        return name_of(party, self.frame)

    def time_of(self, t: float) -> str:
        """Eight cells."""
        return f"{t - self.span[0]:>7.2f}s" if self.span and self.offsets else units.clock_time(t)

    def when(self, t: float) -> str:
        """As `time_of`, in a list that may span days: a time of day says little about another day."""
        if self.offsets or abs(self.clock - t) <= 86_400 or t < TIMELESS:
            return self.time_of(t)
        return f"{units.moment(t)[5:10]:>8}"

    def select(self, agent_id: str | None) -> None:
        self.selected = agent_id
        self.changed()

    def seek(self, t: float) -> None:
        self.playhead.seek(min(max(t, self.start), self.end))
        self.changed()

    def say(self, text: str, look: str = "warning") -> None:
        """Show a message in the footer, until the next key or for a few seconds."""
        self.message = text, look, self.now() + 6
        self.changed()

    def age(self, t: float, clock: float | None = None) -> str:
        """How long before the clock t was. The screen is drawn again when that reads differently."""
        seconds = (self.clock if clock is None else clock) - t
        unit = next(size for size in (86_400, 3600, 60, 1) if seconds >= size or size == 1)
        if self.live or clock is not None:
            # Ages turn together on the clock's second, so that many of them cost one redraw.
            self.redraw_in(unit - seconds % unit if unit > 1 else 1 - self.now() % 1)
        return units.age(seconds)

    def redraw_in(self, seconds: float) -> None:
        """Ask, while drawing, to be drawn again. Step mode ignores it."""
        if not self.step:
            self.wake_at = min(self.wake_at, self.now() + seconds)

    def refresh(self) -> None:
        """Bring the frames up to date. The app calls it before each drawing."""
        now, self.wake_at = self.now(), inf
        self._refresh_present(self.span[1] if self.span else now)
        self.playhead.advance(now, self.ledger.lines, self.end)
        if not self.span and self.playhead.t == self.end:
            self.playhead.seek(None)  # playback has caught up
        t = self.playhead.t
        made_for = (self._present_for, t, self.query, self.sort)
        if made_for != self._made_for or (t is None and now >= self._reorder_at):
            self._made_for, self.revision = made_for, self.revision + 1
            self.frame = self.present if t is None else self._in_scope(self.fleet.frame_at(t), now)
            self._order_roots()
            self._narrow_ledger()
        if self.playhead.playing:
            self.redraw_in(0.04)
        if not self.span:
            self.wake_at = min(self.wake_at, self.present.valid_until)
            self.redraw_in(self._reorder_at - now if t is None else inf)

    def _refresh_present(self, now: float) -> None:
        wanted = (self.fleet.revision, self.window, self.targets)
        if wanted != self._present_for[:-1] or not self.present.clock <= now < self.present.valid_until:
            self._present_for = (*wanted, now)
            self.present = self._in_scope(self.fleet.live(now), now)
        self.present.clock = now

    def _in_scope(self, frame: Frame, now: float) -> Frame:
        if self.targets:
            return narrow(frame, self.fleet, self.targets, strict=False)
        return frame if self.span or self.window == inf else frame.since(now - self.window)

    def _order_roots(self) -> None:
        self.kept = self.query.kept(self.frame.roots) if self.query else None
        roots = self.frame.roots if self.kept is None else [r for r in self.frame.roots if r.id in self.kept]
        self._reorder_at = self.clock + 60
        if self.sort != "start":
            self.roots = sorted(roots, key=SORTS[self.sort])
            return
        # Those at work come oldest first, so a new one pushes none down. History follows, newest first.
        recent, agent = self.clock - RECENT, self.agent
        was_current = agent and any(root.id == agent.root.id for root in self.roots[: self._current])
        held = agent.root.id if agent and was_current else ""
        current = [r for r in roots if r.subtree.alive or r.subtree.updated > recent or r.id == held]
        ids = {root.id for root in current}
        ended = sorted([r for r in roots if r.id not in ids], key=attrgetter("subtree.updated"), reverse=True)
        self.roots, self._current = oldest_first(current) + ended, len(current)

    def narrow_to(self, agent_id: str | None) -> None:
        self.subtree = agent_id
        self._narrow_ledger()
        self.changed()

    def _narrow_ledger(self) -> None:
        top = self.present.get(self.subtree) if self.subtree else None
        roots = [top] if top else self.present.roots if self.targets else None
        agents = None if roots is None else frozenset(agent.id for root in roots for agent in root.walk())
        if agents != self.ledger.agents:
            if self.ledger.agents is not None:
                self.fleet.listeners.remove(self.ledger.change)
            self.ledger = self.fleet.ledger if agents is None else self.fleet.ledger.of(agents)
            if agents is not None:
                self.fleet.listeners.append(self.ledger.change)
