"""Works out what listeners have not been told: new events, new agents, and statuses that no event states."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from deck.bus.live import Live
from deck.bus.translation import WORDS, Fields, about, event_fields, status_fields
from deck.model import events as e
from deck.model.agent import Agent
from deck.model.frame import Frame
from deck.model.units import iso
from deck.sources.records import BROKEN
from deck.sources.spool.parser import STATUSES

ECHO_TIME = 60.0

E = TypeVar("E", bound=e.Event)

_OWN = f"{e.BUS}:"
_IMPLIED = {"spawned": "running", "tool_call": "running", "returned": "done", "error": "error"}
_SPOKEN = {word: WORDS[status] for word, status in STATUSES.items()}
_decode, _encode = msgspec.json.Decoder(Fields).decode, msgspec.json.Encoder().encode


class News:
    """A self-reporter's event is passed on as it was said, with what it left out filled in."""

    def __init__(self, live: Live) -> None:
        self._live, self._fleet = live, live.fleet
        self._events: list[e.Event] = []
        self._said: list[tuple[str, bytes]] = []
        # A file that is read again takes its events back and gives them anew, which is no news.
        self._taken_back: list[Counter[int]] = [Counter(), Counter()]
        self._aged = time.monotonic()
        self._words: dict[str, str | None] = {}  # each agent's status, as listeners know it
        self._parents: dict[str, str | None] = {}
        self._spawned: set[str] = set()
        self._roots: dict[str, Agent] = {}
        self._compared: Frame | None = None
        self._unloaded = set(live.unloaded)  # as of the last `take`
        live.fleet.listeners.append(self._hear_events)
        live.fleet.relays.append(self._hear_statements)

    def take(self) -> list[bytes]:
        """The events since the last call, as JSON."""
        frame = self._live.frame()
        events, said, self._events, self._said = self._events, self._said, [], []
        news = [*self._of_engines(frame, events), *self._as_said(frame, said)]
        if frame is not self._compared:
            news += self._compare(frame)
            self._compared = frame
        if self._live.complete and time.monotonic() > self._aged + ECHO_TIME:
            self._taken_back, self._aged = [Counter(), self._taken_back[0]], time.monotonic()
            self._words = {agent: word for agent, word in self._words.items() if frame.get(agent)}
            self._spawned &= self._words.keys()
            self._parents = {agent: of for agent, of in self._parents.items() if agent in self._words}
        self._unloaded = set(self._live.unloaded)
        return list(map(_encode, news))

    def _hear_events(self, gained: list[e.Event], lost: list[e.Event]) -> None:
        gained, lost = (
            [one for one in events if not one.agent.startswith(_OWN)] for events in (gained, lost)
        )
        self._events += self._fresh(gained, lost)

    def _hear_statements(self, gained: list[e.Statement], lost: list[e.Statement]) -> None:
        self._said += [(one.agent, one.said) for one in self._fresh(gained, lost) if one.said]

    def _fresh(self, gained: list[E], lost: list[E]) -> list[E]:
        live = self._live
        self._taken_back[0].update(map(_identity, lost))
        if any(self._taken_back):
            gained = [event for event in gained if not self._is_echo(_identity(event))]
        if live.unloaded:
            history = {
                agent for agent in {one.agent for one in gained} if self._only_on(agent, live.unloaded)
            }
            gained = [event for event in gained if event.t >= live.started or event.agent not in history]
        return gained

    def _is_echo(self, identity: int) -> bool:
        for taken in self._taken_back:
            if taken[identity]:
                taken[identity] -= 1
                if not taken[identity]:
                    del taken[identity]
                return True
        return False

    def _of_engines(self, frame: Frame, events: list[e.Event]) -> Iterator[Fields]:
        for event in sorted(events, key=e.time_of):
            if (agent := frame.get(event.agent)) and (fields := event_fields(event, self._fleet)):
                for relative in agent.lineage() if agent.id not in self._spawned else ():
                    yield from self._introduce(relative)
                # The frame may be further on than this event.
                self._words[agent.id] = fields.setdefault("status", self._words[agent.id])
                yield {**_about(agent), "ts": iso(event.t), **fields}

    def _as_said(self, frame: Frame, said: list[tuple[str, bytes]]) -> Iterator[Fields]:
        known = {agent: about(agent, frame.get(agent)) for agent in {agent for agent, _ in said}}
        for agent, line in said:
            try:
                fields = {**known[agent], **(stated := _decode(line)), "engine": e.BUS}
            except BROKEN:
                continue
            fields.pop("v", None)
            if not stated.get("status"):
                fields["status"] = _IMPLIED.get(fields["type"]) or self._words.get(agent, fields["status"])
            self._words[agent] = _SPOKEN.get(fields["status"])
            yield fields

    def _introduce(self, agent: Agent) -> Iterator[Fields]:
        """A self-reporter announces itself, or does not."""
        quiet = agent.engine == e.BUS or self._is_history(agent)
        self._words.setdefault(agent.id, WORDS[agent.status])
        if agent.id not in self._spawned and not agent.placeholder:
            self._spawned.add(agent.id)
            if not quiet:
                self._words[agent.id] = "running"
                yield {**_about(agent), "ts": iso(agent.started), "type": "spawned", "status": "running"}
        parent = agent.parent
        if parent and self._parents.get(agent.id) != parent.id:
            self._parents[agent.id] = parent.id
            if not quiet:
                child = {"type": "child_spawned", "child_id": agent.native_id}
                yield {**_about(parent), "ts": iso(agent.started), **child}

    def _is_history(self, agent: Agent) -> bool:
        return agent.started < self._live.started and self._only_on(agent.id, self._unloaded)

    def _only_on(self, agent: str, hosts: set[str]) -> bool:
        return bool(hosts) and all(origin.host in hosts for origin in self._fleet.origins_of(agent))

    def _compare(self, frame: Frame) -> Iterator[Fields]:
        """A prompt, a death or a missed heartbeat is in no record."""
        before, self._roots = self._roots, {root.id: root for root in frame.roots}
        for root in frame.roots:
            for agent in root.walk() if before.get(root.id) is not root else ():
                yield from self._introduce(agent)
                if self._words[agent.id] != (word := WORDS[agent.status]):
                    self._words[agent.id] = word
                    if not self._is_history(agent) and (word or not agent.placeholder):
                        status = status_fields(agent.status, agent.why, agent.certain)
                        tool = {"tool": agent.tool.name, "subject": agent.tool.summary} if agent.tool else {}
                        yield {**_about(agent), "ts": iso(frame.clock), **status, **tool}


def _about(agent: Agent) -> Fields:
    fields = about(agent.id, agent)
    if not fields["session"] and agent.engine != e.BUS:
        fields["session"] = agent.root.native_id
    return fields


def _identity(event: e.Event) -> int:
    if type(event) is e.Statement:
        return event.key or hash(event.events)
    return hash((type(event), event))
