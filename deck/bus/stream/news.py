"""The events for listeners. Applied to a snapshot in order, they give the fleet's current state."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from deck.bus.live_fleet import LiveFleet
from deck.bus.stream.arrivals import Arrivals, Reported
from deck.bus.stream.translation import WORDS, EventFields, about, event_fields, status_fields, token_fields
from deck.model import events as e
from deck.model.agent import Agent
from deck.model.frame import Frame
from deck.model.status import Status
from deck.present.units import iso
from deck.sources.records import BROKEN
from deck.sources.spool.parser import STATUSES

SWEEP_EVERY = 60.0

_IMPLIED = {"spawned": "running", "tool_call": "running", "returned": "done", "error": "error"}
_decode, _encode = msgspec.json.Decoder(EventFields).decode, msgspec.json.Encoder().encode


@dataclass(slots=True)
class _ListenerView:
    """An agent as listeners know it."""

    last: EventFields  # the latest event about it
    status: Status
    tokens: int = 0
    spawned: bool = False
    parent: str | None = None  # the one whose `child_spawned` has been told


class News:
    """Passes events on, then adds corrections where a listener's state would differ from the fleet's."""

    def __init__(self, live: LiveFleet) -> None:
        self._live, self._arrivals = live, Arrivals(live)
        self._told: dict[str, _ListenerView] = {}
        self._roots: dict[str, Agent] = {}
        self._compared: Frame | None = None
        self._swept = time.monotonic()
        self._unloaded = set(live.unloaded)  # as of the last `take`

    def take(self) -> list[bytes]:
        """The events since the last call, as JSON."""
        frame, (events, said, retracted) = self._live.frame(), self._arrivals.take()
        news = [
            *self._retractions(frame, retracted),
            *self._of_engines(frame, events),
            *self._of_reporters(frame, said),
        ]
        if frame is not self._compared:
            news += self._compare(frame, {event.agent for event in (*events, *retracted)})
            self._compared = frame
        if time.monotonic() > self._swept + SWEEP_EVERY:  # for those that spoke from outside the window
            news += self._removals(frame, self._told.keys() - {agent.id for agent in frame.agents()})
            self._swept = time.monotonic()
        self._unloaded = set(self._live.unloaded)
        return list(map(_encode, news))

    def _retractions(self, frame: Frame, calls: list[e.ToolCall]) -> Iterator[EventFields]:
        for call in calls:
            if call.agent in self._told and (agent := frame.get(call.agent)):
                fields = {"type": "retraction", "tool": call.name, "call_id": f"{call.key:x}"}
                yield self._tell(agent, frame.clock, fields)

    def _of_engines(self, frame: Frame, events: list[e.Event]) -> Iterator[EventFields]:
        for event in sorted(events, key=e.time_of):
            if (agent := frame.get(event.agent)) and (fields := event_fields(event, self._live.fleet)):
                told = self._told.get(agent.id)
                for relative in () if told and told.spawned else agent.lineage():
                    yield from self._introduce(relative)
                yield self._tell(agent, event.t, fields)

    def _of_reporters(self, frame: Frame, said: list[Reported]) -> Iterator[EventFields]:
        """Self-reporters' own events, with what they left out filled in."""
        fleet, agents = self._live.fleet, {name: frame.get(name) for name in {name for _, name, _ in said}}
        known = {name: about(name, agent) for name, agent in agents.items()}
        for t, name, line in said:
            try:
                fields = {**known[name], **(stated := _decode(line)), "engine": e.BUS}
                word = stated.get("status") or _IMPLIED.get(fields["type"])
                status = STATUSES[word] if word else None
            except (*BROKEN, KeyError, TypeError):
                continue
            for ours in ("v", "state", "cursor"):
                fields.pop(ours, None)
            if (told := self._told.get(name)) is None:
                told = self._told[name] = _ListenerView(fields, Status.RUNNING)
            told.last, told.status = fields, status or told.status
            fields["status"] = word or WORDS[told.status]
            if agents[name]:
                fields["parent_id"] = known[name]["parent_id"]
            if ("run" in stated or "usage" in stated) and (track := fleet.tracks.get(name)):
                fields["tokens"] = track.state_at(t, fleet.price).tokens.total  # of all its runs
            if fields["tokens"] is not None:
                told.tokens = fields["tokens"]
            yield fields

    def _tell(self, agent: Agent, t: float, fields: EventFields) -> EventFields:
        """The status is as of the last event, since the frame may be further on than this one."""
        told = self._told[agent.id]
        told.status = fields.get("state") or STATUSES.get(fields.get("status", ""), told.status)
        told.tokens = fields.get("tokens", told.tokens)
        status = {"status": WORDS[told.status], "state": told.status}
        told.last = {**about(agent.id, agent), "ts": iso(t), **status, **fields}
        return told.last

    def _introduce(self, agent: Agent) -> Iterator[EventFields]:
        """Tells of its start and its parent, unless it is a self-reporter, which does that itself."""
        if (told := self._told.get(agent.id)) is None:
            told = self._told[agent.id] = _ListenerView({}, agent.status)
        quiet = agent.engine == e.BUS or self._is_history(agent)
        if not told.spawned and not agent.placeholder:
            told.spawned = True
            if not quiet:
                yield self._tell(agent, agent.started, {"type": "spawned", "status": "running"})
        if (parent := agent.parent) and told.parent != parent.id:
            told.parent = parent.id
            if not quiet and parent.id in self._told:
                yield self._tell(
                    parent, agent.started, {"type": "child_spawned", "child_id": agent.native_id}
                )

    def _is_history(self, agent: Agent) -> bool:
        """Whether it is of a host that is still loading, so that a snapshot will tell of it."""
        return agent.started < self._live.started and self._live.only_on(agent.id, self._unloaded)

    def _compare(self, frame: Frame, spoken_of: set[str]) -> Iterator[EventFields]:
        before, self._roots = self._roots, {root.id: root for root in frame.roots}
        changed = [root for root in frame.roots if before.get(root.id) is not root]
        agents = {agent.id: agent for root in changed for agent in root.walk()}
        outdated = (root for root in before.values() if self._roots.get(root.id) is not root)
        left = {agent.id for root in outdated for agent in root.walk()} - agents.keys()
        for agent in (*agents.values(), *filter(None, map(frame.get, sorted(spoken_of - agents.keys())))):
            yield from self._introduce(agent)
            amendments = list(self._amend(agent, frame.clock))
            yield from () if amendments and self._is_history(agent) else amendments
        yield from self._removals(frame, left)

    def _amend(self, agent: Agent, now: float) -> Iterator[EventFields]:
        """A prompt, a death or a new title is in no event, and a copied response may stop counting."""
        told, fields = self._told[agent.id], about(agent.id, agent)
        moved = told.last.get("parent_id") != fields["parent_id"]
        # A self-reporter's own words for itself stand, though the fleet has tidied them.
        renamed = agent.engine != e.BUS and any(
            told.last.get(n) != fields[n] for n in ("label", "model", "host")
        )
        if told.tokens != agent.state.tokens.total:
            yield self._tell(agent, now, token_fields(agent.state.tokens))
            moved = renamed = False
        if told.status is not agent.status or moved or renamed or not told.last:
            status = status_fields(agent.status, agent.why, agent.certain)
            if WORDS[told.status] == WORDS[agent.status]:
                status["type"] = "status"  # it does not return or fail a second time
            tool = {"tool": agent.tool.name, "subject": agent.tool.summary} if agent.tool else {}
            yield self._tell(agent, now, status | tool)

    def _removals(self, frame: Frame, agents: set[str]) -> Iterator[EventFields]:
        for agent in sorted(agents & self._told.keys()):
            last = self._told.pop(agent).last
            fields = {name: last.get(name, value) for name, value in about(agent, None).items()}
            yield {**fields, "ts": iso(frame.clock), "type": "removed", "tool": None, "tokens": None}
