"""Events worth a line, across agents, in order of time."""

import sys
from collections.abc import Container, Iterable, Iterator, Mapping
from copy import copy
from itertools import islice

from deck.model import events as e
from deck.model.observations import Observation, Presence
from deck.model.status import BROKEN, Status
from deck.model.store.multimap import discard_from
from deck.model.store.sorted_multimap import SortedMultimap
from deck.model.store.summary import Summary
from deck.model.store.track import Track

_EventOrAgent = e.Event | str  # an agent's id stands for an event in its track

_LISTED = frozenset(
    {e.ToolCall, e.Reply, e.StatusChange, e.Restart, e.Sent, e.Delivery, e.Receipt, e.Refusal}
    | {e.AdvisorSpan, e.Heartbeat, e.Note}
)


def listed(events: Iterable[e.Event]) -> list[e.Event]:
    """Leaves out bookkeeping, and results that only say that a call went well."""
    return [
        event
        for event in events
        if (type(event) in _LISTED or (type(event) is e.ToolResult and event.failed))
        and event.t >= e.TIMELESS
        and not (type(event) is e.StatusChange and event.routine)
    ]


def troubles(events: Iterable[e.Event]) -> list[e.Event]:
    """Refusals, and agents that failed."""
    return [
        event
        for event in events
        if type(event) is e.Refusal or (type(event) is e.StatusChange and event.status in BROKEN)
    ]


def errors(events: Iterable[e.Event]) -> list[e.Event]:
    """The troubles, and every call that failed."""
    events = list(events)
    return troubles(events) + [event for event in events if type(event) is e.ToolResult and event.failed]


def refusals(events: Iterable[e.Event]) -> list[e.Event]:
    return [event for event in events if type(event) is e.Refusal]


def blocks(events: Iterable[e.Event]) -> list[e.Event]:
    """The moments at which an agent came to need a human."""
    return [
        event
        for event in events
        if (type(event) is e.ToolCall and event.waits is e.Waits.HUMAN)
        or (type(event) is e.StatusChange and event.status is Status.BLOCKED)
    ]


def prompt_lines(observations: Iterable[Observation]) -> list[e.Event]:
    """Lines for permission prompts. Those are observed, so no track holds them."""
    return [
        e.StatusChange(seen.t, seen.agent, Status.BLOCKED, f"in its terminal: {seen.why}")
        for seen in observations
        if seen.presence is Presence.BLOCKED
    ]


def summary_lines(summary: Summary) -> list[e.Event]:
    """Lines that say where a summarised root's events are."""
    times = () if summary.link else {summary.state.started, summary.state.updated}
    return [e.Note(t, summary.agent, "select it to load its events") for t in times]


class TimeIndex:
    """Events in order, with counts and neighbours at any time for the cost of a bisection."""

    def __init__(
        self, tracks: Mapping[str, Track] | None = None, entries: SortedMultimap[_EventOrAgent] | None = None
    ) -> None:
        """For an event that is in `tracks`, it stores only the time and the agent's id."""
        self.revision = 0
        self._tracks = {} if tracks is None else tracks
        self._entries = entries or SortedMultimap[_EventOrAgent]()
        self.count_until = self._entries.count_until

    def change(self, added: list[e.Event], removed: list[e.Event], *, tracked: bool = False) -> None:
        for change, events in ((self._entries.add, added), (self._entries.remove, removed)):
            for event in events:
                change(event.t, sys.intern(event.agent) if tracked else event)
        self.revision += bool(added or removed)

    def of(self, agents: Container[str]) -> "TimeIndex":
        """A copy with only their events."""

        def theirs(entries: list[_EventOrAgent]) -> list[bool]:
            return [(entry if isinstance(entry, str) else entry.agent) in agents for entry in entries]

        return TimeIndex(self._tracks, self._entries.only(theirs))

    def time_until(self, t: float) -> float | None:
        """The time of the last event at or before t."""
        return next(self._entries.back_from(t), (None,))[0]

    def time_after(self, t: float) -> float | None:
        return next(self._entries.on_from(t), (None,))[0]

    def back_from(
        self, t: float, of: Container[str] | None = None, reach: int | None = None
    ) -> Iterator[e.Event]:
        """Events at or before t, latest first: those `of` some agents, among the nearest `reach` moments."""
        for moment in islice(self._entries.back_from(t), reach):
            yield from self._events(*moment, of, backwards=True)

    def on_from(
        self, t: float, of: Container[str] | None = None, reach: int | None = None
    ) -> Iterator[e.Event]:
        """The same for events after t, earliest first."""
        for moment in islice(self._entries.on_from(t), reach):
            yield from self._events(*moment, of, backwards=False)

    def _events(
        self, t: float, entries: list[_EventOrAgent], of: Container[str] | None, *, backwards: bool
    ) -> Iterator[e.Event]:
        tracked, kept = {entry for entry in entries if isinstance(entry, str)}, dict[str, list[e.Event]]()
        for event in (entry for entry in entries if not isinstance(entry, str)):
            kept.setdefault(event.agent, []).append(event)
        for agent in sorted(tracked.union(kept), reverse=backwards):
            if of is None or agent in of:
                events = listed(self._tracks[agent].events.at(t)) if agent in tracked else []
                events += kept.get(agent, [])
                yield from reversed(events) if backwards else events


class Ledger:
    """The time indexes of the whole fleet, or of some agents."""

    def __init__(self, tracks: Mapping[str, Track]) -> None:
        self.agents: frozenset[str] | None = None
        self.untracked: dict[str, list[e.Event]] = {}  # by agent: the lines that no track holds
        self.lines, self.errors, self.troubles = TimeIndex(tracks), TimeIndex(), TimeIndex()
        self.refusals, self.blocks = TimeIndex(), TimeIndex()

    def of(self, agents: frozenset[str]) -> "Ledger":
        """Add its `change` to the fleet's listeners to keep it current."""
        part = copy(self)
        part.agents, part.lines, part.troubles = agents, self.lines.of(agents), self.troubles.of(agents)
        part.refusals, part.blocks = self.refusals.of(agents), self.blocks.of(agents)
        part.errors = self.errors.of(agents)
        return part

    def change(self, added: Iterable[e.Event], removed: Iterable[e.Event], *, tracked: bool = True) -> None:
        """`tracked` says that the events are in the tracks, which have already been changed."""
        added, removed = self._own(added), self._own(removed)
        self.lines.change(added, removed, tracked=tracked)
        if not tracked and self.agents is None:
            for event in added:
                self.untracked.setdefault(event.agent, []).append(event)
            for event in removed:
                discard_from(self.untracked, event.agent, event)
        self.blocks.change(blocks(added), blocks(removed))
        added, removed = errors(added), errors(removed)
        self.errors.change(added, removed)
        added, removed = troubles(added), troubles(removed)
        self.troubles.change(added, removed)
        self.refusals.change(refusals(added), refusals(removed))

    def _own(self, events: Iterable[e.Event]) -> list[e.Event]:
        return listed(events if self.agents is None else [one for one in events if one.agent in self.agents])
