"""The ten kinds of scene event that authors write. Each stands for a few facts."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from deck.exchange.recording import InvalidFile
from deck.exchange.scene.agent_names import AgentNames
from deck.exchange.scene.format import SceneEvent
from deck.exchange.tracer import REFUSING
from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief, reason

FLIGHT_MS = 250.0


class ResolvedEvent(NamedTuple):
    """A scene event, with its names as the fleet knows them."""

    event: SceneEvent
    place: str
    ms: float
    actor: str
    target: str
    key: int

    def agent(self, name: str, field: str) -> str:
        if name in ("", e.HUMAN):
            raise InvalidFile(f"{self.place}.{field}: every {self.event.kind} needs an agent here")
        return name


@dataclass
class _Signal:
    entry: ResolvedEvent
    sender: str
    to: str
    verb: str
    delivered_ms: float | None = None


class Story:
    """Takes events in order of time."""

    def __init__(
        self, names: AgentNames, time_at: Callable[[float], float], emit: Callable[[e.Event], None]
    ) -> None:
        self._names, self._time_at, self._emit = names, time_at, emit
        self._spawns: dict[str, _Signal] = {}  # spawns, by the child that has yet to start
        self._unread: dict[int, _Signal] = {}
        # Oldest first, by one party and the other, and again by that one and "". Some may have been read.
        self._wake_ups: defaultdict[tuple[str, str], list[_Signal]] = defaultdict(list)
        self._received: defaultdict[tuple[str, str], list[_Signal]] = defaultdict(list)

    def tell(self, entry: ResolvedEvent) -> None:
        event, actor = entry.event, entry.actor
        match event.kind:
            case "seat.start" if actor == e.HUMAN:
                if root := entry.target or next(
                    (a for a in self._names.agents if a not in self._names.parents), ""
                ):
                    self._start(entry, entry.agent(root, "target"))
            case "seat.start" | "agent.start":
                self._start(entry, entry.agent(actor, "actor"))
            case "agent.spawn":
                self._spawn(entry)
            case "agent.block":
                waits = event.status == "waiting"
                self._status(entry, Status.WAITING if waits else Status.BLOCKED, event.detail or event.label)
            case "agent.unblock":
                self._status(entry, Status.RUNNING, event.label)
            case "agent.result":
                ending = Status(event.status or ("failed" if event.failed else "done"))
                self._status(entry, ending, (ending is not Status.DONE and event.detail) or event.label)
                if to := entry.target or self._names.parents.get(actor):
                    self._deliver(self._send(entry, actor, to, e.Verb.RESULT), entry.ms)
            case "hub.message":
                self._message(entry)
            case "signal":
                signal = self._send(entry, actor, entry.target or e.HUMAN, e.Verb.WAKE)
                if event.read_ms is not None:
                    self._deliver(signal, entry.ms)
            case "advisor.span":
                self._advise(entry)
            case "receipt.readback":
                self._read_back(entry)

    def _status(
        self, entry: ResolvedEvent, status: Status, why: str, agent: str = "", after_ms: float = 0
    ) -> None:
        t, agent = self._time_at(entry.ms + after_ms), agent or entry.agent(entry.actor, "actor")
        self._emit(e.StatusChange(t, agent, status, reason(why) or f"the scene says that it is {status}"))

    def _start(self, entry: ResolvedEvent, agent: str) -> None:
        self._status(entry, Status.RUNNING, entry.event.label, agent)
        if signal := self._spawns.pop(agent, None):
            self._deliver(signal, entry.ms)

    def _spawn(self, entry: ResolvedEvent) -> None:
        """Either end may be the actor, since the agents say who is whose child."""
        parents, parent, child = self._names.parents, entry.actor, entry.target
        if not child or parents.get(parent) == child:
            parent, child = parents.get(entry.actor, e.HUMAN), entry.actor
        if parent != e.HUMAN:
            parents.setdefault(entry.agent(child, "target"), parent)
        self._spawns[child] = self._send(entry, parent, child, e.Verb.SPAWN)

    def _message(self, entry: ResolvedEvent) -> None:
        event = entry.event
        if not entry.target:
            raise InvalidFile(f"{entry.place}.target: missing, and every {event.kind} needs it")
        usual = e.Verb.PROMPT if entry.actor == e.HUMAN else e.Verb.MESSAGE
        signal = self._send(entry, entry.actor, entry.target, usual)
        self._deliver(signal, entry.ms + (FLIGHT_MS if event.duration_ms is None else event.duration_ms))
        if signal.verb in REFUSING and entry.actor != e.HUMAN:
            what, why = reason(event.label), reason(event.detail or "")
            self._emit(e.Refusal(self._time_at(entry.ms), entry.actor, e.Refuser.AGENT, what, why))

    def _advise(self, entry: ResolvedEvent) -> None:
        advisor, text = entry.agent(entry.actor, "actor"), brief(entry.event.label)
        target = entry.agent(entry.target or self._names.parents.get(advisor, ""), "target")
        if self._names.agents[advisor].role == "advisor":
            self._names.parents.setdefault(advisor, target)
        length = FLIGHT_MS if entry.event.duration_ms is None else entry.event.duration_ms
        for after_ms, status in ((0.0, Status.RUNNING), (length, Status.DONE)):
            t = self._time_at(entry.ms + after_ms)
            self._emit(e.AdvisorSpan(t, advisor, target, status is Status.RUNNING, text))
            if self._names.agents[advisor].role == "advisor":
                self._status(entry, status, text, after_ms=after_ms)

    def _send(self, entry: ResolvedEvent, sender: str, to: str, verb: str) -> _Signal:
        signal = _Signal(entry, sender, to, brief(entry.event.verb, 40).upper() or verb)
        holder, named = (entry.agent(to, "target"), e.HUMAN) if sender == e.HUMAN else (sender, "")
        text = brief(entry.event.label, SIGNAL_LIMIT)
        self._emit(e.Sent(self._time_at(entry.ms), holder, entry.key, to, signal.verb, text, named))
        self._unread[entry.key] = signal
        if entry.event.kind == "signal":
            for parties in ((to, sender), (to, ""), (sender, to), (sender, "")):
                self._wake_ups[parties].append(signal)
        else:
            for parties in ((to, sender), (to, "")):
                self._received[parties].append(signal)
        return signal

    def _deliver(self, signal: _Signal, ms: float) -> None:
        signal.delivered_ms, entry = ms, signal.entry
        if signal.to != e.HUMAN:
            t, text = self._time_at(ms), brief(entry.event.label, SIGNAL_LIMIT)
            self._emit(e.Delivery(t, signal.to, entry.key, signal.sender, signal.verb, text, wakes=False))
        if entry.event.read_ms is not None:
            self._read(signal, ms + entry.event.read_ms, "the scene says that it was read")

    def _read(self, signal: _Signal, ms: float, evidence: str) -> None:
        if self._unread.pop(signal.entry.key, None):
            if signal.delivered_ms is None:
                self._deliver(signal, ms)
            reader = signal.sender if signal.to == e.HUMAN else signal.to  # a human keeps no record
            t = self._time_at(max(ms, signal.delivered_ms or 0))
            self._emit(e.Receipt(t, reader, signal.entry.key, evidence))

    def _read_back(self, entry: ResolvedEvent) -> None:
        evidence = brief(entry.event.label, SIGNAL_LIMIT) or "read back"
        signal = self._unread.get(entry.key) if entry.event.key else self._answered_by(entry)
        if signal:
            self._read(signal, entry.ms, evidence)
        elif entry.event.key:
            raise InvalidFile(f"{entry.place}.key: no earlier, unread signal has the id {entry.event.key!r}")
        elif (agent := entry.target if entry.actor == e.HUMAN else entry.actor) not in ("", e.HUMAN):
            self._emit(e.Note(self._time_at(entry.ms), agent, evidence))

    def _answered_by(self, entry: ResolvedEvent) -> _Signal | None:
        """The latest wake-up between the two, or else the latest that the actor was sent."""
        parties = entry.actor, "" if entry.target == entry.actor else entry.target
        for signals in (self._wake_ups[parties], self._received[parties]):
            while signals and self._unread.get(signals[-1].entry.key) is not signals[-1]:
                signals.pop()
            if signals:
                return signals[-1]
        return None
