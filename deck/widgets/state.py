"""The state that widgets watch: the fleet, the time, the selection, the filter and the view."""

from collections.abc import Awaitable, Callable, Sequence
from math import inf
from time import time as wall_clock
from typing import NamedTuple

from textual.dom import DOMNode
from textual.reactive import var

from deck.analysis.signals import name_of
from deck.config.file import Config
from deck.hosts.hosts import Hosts
from deck.model.agent import Agent
from deck.model.bodies import Body
from deck.model.events import Event
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.origin import Origin
from deck.model.search import Findings, Terms
from deck.model.store.ledger import Ledger
from deck.present.agent_filter import AgentFilter
from deck.present.timeline.playhead import Playhead
from deck.widgets.frame_schedule import FrameSchedule
from deck.widgets.frames import SORTS, Frames, Range
from deck.widgets.input_times import InputTimes
from deck.widgets.keymap import Keymap
from deck.widgets.kit.colours import ColourScheme
from deck.widgets.kit.faults import Faults
from deck.widgets.kit.line import Line
from deck.widgets.open_prompt import Answerer, OpenPrompt

SAME_MOMENT = 1e-3  # a record's events are a microsecond apart, and one step takes them all
WINDOWS = (86_400.0, 7 * 86_400.0, 30 * 86_400.0, inf)  # how far back the user can look
STALE_CLOCK = 1.0  # seconds; no frame is drawn by a live clock older than this


async def _no_bodies(origin: Origin, events: Sequence[Event], needle: str = "") -> list[str]:
    return [""] * len(events)


class FooterMessage(NamedTuple):
    text: str
    look: str
    until: float


NO_MESSAGE = FooterMessage("", "", 0.0)


class DeckState(DOMNode):
    """A node outside the DOM, so that every screen can watch its reactives."""

    # What the user chooses
    view = var("tree", init=False, always_update=True)  # choosing it again closes what covers it
    selected: var[str | None] = var(None, init=False)
    hit_agent: var[str | None] = var(None, init=False)  # a search's hit: its family shows, whatever the range
    filter = var(AgentFilter(), init=False)
    sort = var("start", init=False)
    time: var[float | None] = var(None, init=False)  # of the playhead; None while live
    window = var(WINDOWS[0], init=False)  # seconds back from now
    inbox_start = var(inf, init=False)  # unseen work may be this old, so the inbox looks beyond the range
    zoom: var[float | None] = var(None, init=False)  # the seconds that time axes show; None for all
    subtree: var[str | None] = var(None, init=False)  # the timeline and ledger are narrowed to it
    fleet_ledger = var(False, init=False)  # the ledger shows the whole fleet, and not the selection
    colours = var(ColourScheme("dark"), init=False)
    # What follows
    revision = var(0, init=False)  # rises when `frame`, `roots` or `kept` change
    tick = var(0, init=False)  # rises when anything else may have: an age, a host, a badge
    message = var(NO_MESSAGE, init=False, always_update=True)

    def __init__(
        self,
        config: Config | None = None,
        fleet: Fleet | None = None,
        *,
        now: Callable[[], float] = wall_clock,
        window: float = WINDOWS[0],
        targets: tuple[str, ...] = (),
        span: tuple[float, float] | None = None,
        outcome_at: float = 0.0,
        title: str = "",
        mock: bool = False,
        step: bool = False,
        read_only: bool = False,
        view: str = "tree",
        selected: str | None = None,
    ) -> None:
        super().__init__()
        self.config = Config() if config is None else config
        self.fleet = Fleet() if fleet is None else fleet
        self.now, self.targets, self.title, self.mock, self.step = now, targets, title, mock, step
        self.span = span  # of a recording, which has no present
        self.read_only = read_only  # nothing is typed into any terminal
        self.view, self.selected = view, selected
        self.set_reactive(DeckState.window, window)
        self.keymap = Keymap(self.config)
        self.playhead = Playhead()
        self.input = InputTimes()
        self.faults = Faults(lambda text: self.say(text, "bad"))
        # What controllers supply. After changing one outside `before_frame`, call `changed`.
        self.hosts: Hosts | None = None
        self.fetch: Callable[[Origin, Sequence[Event], str], Awaitable[Sequence[Body]]] = _no_bodies
        self.badges: dict[str, list[Line]] = {}  # for the header, each from fullest to barest
        self.spend: list[Line] = []  # likewise
        self.flags: dict[str, Line] = {}  # for agents' rows
        self.notes: list[Callable[[Agent, int], list[Line]]] = []  # for the preview and the details
        self.marks: list[tuple[float, Line]] = []  # for the timeline
        self.window_of: Callable[[Agent], int | None] = lambda agent: None  # its context window
        # By who asks: agents whose families' events to load. `fleet.has_events` tells when they have come.
        self.events_wanted: dict[str, Sequence[str]] = {}
        self.prompts: dict[str, OpenPrompt] = {}  # by id: those that have been read from their hosts
        self.mock_answerer: Answerer | None = None
        self.mock_search: Callable[[Terms], Findings] | None = None
        self.marked: list[str] = []  # the agents whose rows the user has marked
        # The same for agents that only have to be there. Of a long transcript, the tail will do.
        self.agents_wanted: dict[str, Sequence[str]] = {}
        self.suspended = False  # another program has the terminal
        self._frames = Frames(self.fleet, targets=targets, span=span, outcome_at=outcome_at)
        self.inbox = self._frames.inbox
        self.schedule = FrameSchedule()

    @property
    def present(self) -> Frame:
        return self._frames.present

    @property
    def frame(self) -> Frame:
        """At the playhead."""
        return self._frames.at_playhead

    @property
    def roots(self) -> list[Agent]:
        """Of the frame: filtered, and in order."""
        return self._frames.roots

    @property
    def past_roots(self) -> list[Agent]:
        """The last of `roots`, which ended a while ago. Only the usual order keeps them together."""
        return self.roots[self._frames.current_roots :] if self.sort == "start" else []

    @property
    def kept(self) -> set[str] | None:
        """The ids that pass the filter, with their ancestors."""
        return self._frames.kept

    @property
    def ledger(self) -> Ledger:
        return self._frames.ledger

    @property
    def live(self) -> bool:
        return self.playhead.t is None

    @property
    def is_present(self) -> bool:
        """The screen shows a fleet as it is now, and neither its past nor a recording."""
        return self.live and self.span is None

    @property
    def can_act(self) -> bool:
        return self.is_present and not self.read_only

    @property
    def can_search(self) -> bool:
        return bool(self.hosts or self.mock_search) and not self.targets and self.span is None

    @property
    def whole_frame(self) -> Frame:
        """With the families outside the range, if this is the present."""
        return self.fleet.live(self.present.clock) if self.is_present and not self.targets else self.frame

    @property
    def is_loading(self) -> bool:
        """The selected agent is a hit from outside the range, and its host has yet to send it."""
        return (
            self.live
            and self.hit_agent is not None
            and self.hit_agent == self.selected
            and self.agent is None
        )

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
    def chosen(self) -> list[str]:
        """The ids that an action on several agents applies to."""
        return list(self.marked) or ([self.agent.id] if self.agent else [])

    @property
    def start(self) -> float:
        if self.span and not self.subtree:
            return self.span[0]
        first = self.ledger.lines.time_after(-inf)
        return max(first or self.end, -inf if self.targets else self.end - self.window)

    @property
    def end(self) -> float:
        return self.span[1] if self.span else self.present.clock

    def children_of(self, agent: Agent) -> list[Agent]:
        """Filtered, and in order."""
        children = agent.children if self.kept is None else [c for c in agent.children if c.id in self.kept]
        return children if self.sort == "start" else sorted(children, key=SORTS[self.sort])

    def name_of(self, party: str | None) -> str:
        return name_of(party, self.frame)

    def key_for(self, action: str) -> str:
        return self.keymap.key_for(action)

    # Changing it

    def seek(self, t: float | None) -> None:
        """Pause at that time, within the range. None goes live."""
        self.playhead.seek(None if t is None else min(max(t, self.start), self.end))
        self.update_frames()
        self.changed()

    def seek_event(self, t: float) -> None:
        self.seek(t + SAME_MOMENT / 2)

    def widen_to(self, t: float) -> None:
        """Look far enough back to include that time, if there is more to be had."""
        if (self.hosts or self.mock) and not self.span and not self.targets and t < self.end - self.window:
            self.window = next(window for window in WINDOWS if t >= self.end - window)

    def reveal(self, agent: Agent) -> None:
        """Return to the present, and clear the filter if it would hide this agent."""
        if not self.span and not self.live:
            self.seek(None)
        if self.filter and agent.id not in self.filter.kept([agent.root]):
            self.filter = AgentFilter()

    def unmark(self) -> None:
        self.marked = []
        self.changed()

    def want_events(self, asker: str, agents: Sequence[str]) -> None:
        """Load all the events of these agents' families, in place of those that it asked for before."""
        if self.events_wanted.get(asker, []) != agents:
            self.events_wanted[asker] = agents
            self.changed()

    def say(self, text: str, look: str = "warning") -> None:
        """Show a message in the footer, until the next action or for a few seconds."""
        self.message = FooterMessage(text, look, until=self.now() + 6)

    def watch_time(self, t: float | None) -> None:
        if t != self.playhead.t:
            self.playhead.seek(t)
            self.update_frames()

    def watch_filter(self) -> None:
        self.update_frames()

    watch_sort = watch_window = watch_subtree = watch_hit_agent = watch_inbox_start = watch_filter

    def watch_revision(self) -> None:
        self.changed()

    # Asking for frames

    def changed(self) -> None:
        """The fleet, or something else that is no reactive, has changed. `tick` will rise soon."""
        self.schedule.outdate()

    def redraw_in(self, seconds: float) -> None:
        """Ask, while drawing, to be drawn again. Step mode ignores it."""
        if not self.step:
            self.schedule.wake_by(self.now() + seconds)

    # Deriving frames

    @property
    def is_behind(self) -> bool:
        now = self.now()
        is_old = not self.span and now - self.present.clock > STALE_CLOCK
        return self.schedule.outdated or now >= self.schedule.wake_at or is_old or self._frames.lacks_news

    def advance(self) -> None:
        """Catch up with the fleet and the clock. Every panel then draws, and says when it next must."""
        self.schedule.wake_at = inf
        self.update_frames()
        self.schedule.outdated = False
        self.tick += 1

    def update_frames(self) -> None:
        now, frames = self.now(), self._frames
        frames.update_present(
            self.span[1] if self.span else now, Range(self.window, self.hit_agent, self.inbox_start)
        )
        self.playhead.advance(now, self.ledger.lines, self.end)
        if not self.span and self.playhead.t == self.end:
            self.playhead.seek(None)  # playback has caught up
        t = self.playhead.t
        if frames.update_playhead(
            t, now, query=self.filter, sort=self.sort, subtree=self.subtree, selected=self.selected
        ):
            self.revision += 1
        frames.update_inbox()
        self.time = t
        if self.playhead.playing:
            self.redraw_in(0.04)
        if not self.span:
            self.schedule.wake_by(self.present.valid_until)
            self.redraw_in(frames.reorder_at - now if t is None else inf)
