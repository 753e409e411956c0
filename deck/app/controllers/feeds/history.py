"""Asks for the events of the older families that are being looked at, and lets go of them again."""

from collections import OrderedDict
from collections.abc import Collection
from math import inf

from msgspec.structs import replace
from textual.timer import Timer

from deck.app.controller import Controller
from deck.collector.wire import EVENTS_FOR
from deck.config.key_table import KeyTable
from deck.config.memory import release_memory
from deck.model.origin import LOCAL
from deck.present.units import plural
from deck.widgets.kit.line import Span
from deck.widgets.state import DeckState
from deck.widgets.view_table import VIEWS

# Letting go costs the collector a sweep, so it is done for many families at once.
MOST_FAMILIES, FEWEST_FAMILIES = 40, 8
LINGER = 60.0  # seconds for which all events stay after a view has needed them
CHECK_EVERY = 2.0  # seconds between looks for inexact summaries
PASSING = 0.1  # seconds. A row that is left sooner is only passed over
TRIM_EVERY = 0.05  # seconds
WORTH_RELEASING = 50_000  # events
RELEASE_AFTER = 1.0  # seconds in which no more have left


class History(Controller):
    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._families: OrderedDict[str, Collection[str]] = OrderedDict()  # by root, the latest last
        self._inexact: set[str] = set()  # these stay, since their summaries would be no better next time
        self._asked: set[str] = set()
        self._checked = (-inf, -1)  # when, and at which revision
        self._all_until = -inf
        self._whole: dict[str, float] = {}  # agents whose families are held whole, and until when
        self._holds = self._freed = self._released = 0
        self._release_at = inf
        self._is_trimming = False
        self._selected = state.selected  # the last that was more than passed over
        self._passing: Timer | None = None
        state.fleet.tails.keys = KeyTable()

    def on_mount(self) -> None:
        self.watch(self.state, "view", self.state.changed, init=False)
        self.watch(self.state, "selected", self._on_selection, init=False)

    def _on_selection(self) -> None:
        """The first move is followed at once, and a run of them only when it ends."""
        if self._passing:
            self._passing.stop()
        else:
            self._follow_selection()
        self._passing = self.set_timer(PASSING, self._come_to_rest)

    def _come_to_rest(self) -> None:
        self._passing = None
        self._follow_selection()

    def _follow_selection(self) -> None:
        state = self.state
        if self._selected != state.selected:
            self._selected = state.selected
            if state.selected and self._must_ask_for(state.selected):
                state.changed()

    def _must_ask_for(self, agent: str) -> bool:
        """One that the fleet has never heard of may be older than the range."""
        fleet = self.state.fleet
        return fleet.is_summarised(agent) or (agent not in fleet.tracks and agent not in fleet.observations)

    def before_frame(self) -> None:
        state = self.state
        if self.main.overlay is None:
            state.events_wanted.pop("reader", None)
        for view in VIEWS.keys() - {state.view}:
            state.events_wanted.pop(view, None)
        needs_all = VIEWS[state.view].needs_events
        self._set_range(needs_all=needs_all)
        self._find_inexact()
        in_full = [*state.frame.missing, *(one for agents in state.events_wanted.values() for one in agents)]
        named = [agent for agents in state.agents_wanted.values() for agent in agents]
        self._hold(list(filter(None, [*in_full, *named, self._selected, state.subtree])))
        self._hold_whole(in_full, needs_all=needs_all)
        lacking = len(state.frame.missing)
        if not state.fleet.has_all_events:
            shown = (
                [root.id for root in state.frame.roots]
                if needs_all
                else state.events_wanted.get(state.view, ())
            )
            lacking += sum(not state.fleet.has_events(root) for root in shown)
        texts = (f"incomplete: waiting for the events of {plural(lacking, 'session')}", "incomplete")
        state.badges["history"] = [[Span(text, "warning")] for text in texts if lacking]

    def _set_range(self, *, needs_all: bool) -> None:
        hosts, now = self.state.hosts, self.state.now()
        if hosts is None:
            return
        watch = hosts.connections[LOCAL].watch
        if needs_all:
            self._all_until = now + LINGER
            if watch.summaries_before > max(watch.since, 0):
                hosts.rewatch(replace(watch, summaries_before=0.0))
        elif watch.summaries_before == 0:
            if now >= self._all_until:
                hosts.rewatch(replace(watch, summaries_before=now - EVENTS_FOR))
            else:
                self.state.schedule.wake_by(self._all_until)

    def _find_inexact(self) -> None:
        state, (checked_at, revision) = self.state, self._checked
        if state.fleet.summaries and revision != state.fleet.revision:
            if state.now() < checked_at + CHECK_EVERY:
                state.schedule.wake_by(checked_at + CHECK_EVERY)
            else:
                self._checked = state.now(), state.fleet.revision
                self._inexact |= state.fleet.inexact()

    def _hold_whole(self, agents: list[str], *, needs_all: bool) -> None:
        """Of a long transcript, a selection gets only the tail. These get all of it."""
        state, fleet, now = self.state, self.state.fleet, self.state.now()
        self._whole = {agent: until for agent, until in self._whole.items() if until > now or not state.live}
        self._whole.update(dict.fromkeys(agents, now + LINGER))
        members = (member for agent in self._whole for member in fleet.family_of(agent))
        origins = {origin for member in members for origin in fleet.origins_of(member)}
        fleet.tails.is_paused = now < self._all_until
        fleet.tails.look_at(origins.union(fleet.tails.trimmed()) if needs_all else origins)
        if state.hosts:
            state.hosts.ask_for_heads()
        if holds := [until for until in (*self._whole.values(), self._all_until) if until > now]:
            state.schedule.wake_by(min(holds))
        self._let_go(holds=len(holds))

    def _let_go(self, *, holds: int) -> None:
        """An origin is trimmed as it grows, so one that has stopped growing is trimmed here."""
        state, fleet = self.state, self.state.fleet
        self._is_trimming, self._holds = self._is_trimming or holds < self._holds, holds
        if self._is_trimming and fleet.trim_some():
            state.schedule.wake_by(state.now() + TRIM_EVERY)
            return
        self._is_trimming = False
        if fleet.tails.freed > max(self._freed, self._released + WORTH_RELEASING):
            self._freed, self._release_at = fleet.tails.freed, state.now() + RELEASE_AFTER
        elif state.now() >= self._release_at:
            self._released, self._release_at = self._freed, inf
            release_memory()
        state.schedule.wake_by(self._release_at)

    def _hold(self, agents: list[str]) -> None:
        fleet, families, in_use = self.state.fleet, self._families, set[str]()
        for agent in agents:
            members = fleet.family_of(agent)
            root = next(iter(members))
            if self._must_ask_for(agent):
                families[root] = members
            if root in families:
                families.move_to_end(root)
                in_use.add(root)
        if len(families) > len(in_use) + MOST_FAMILIES:
            while len(families) > len(in_use) + FEWEST_FAMILIES:
                families.popitem(last=False)
        if self.state.hosts and self._asked != (wanted := self._inexact.union(*families.values())):
            self._asked = wanted
            self.state.hosts.want(wanted)
