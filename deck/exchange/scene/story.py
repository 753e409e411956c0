"""The ten kinds of scene event that authors write. Each stands for a few facts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from deck.exchange.recording import WrongFile
from deck.exchange.scene.cast import Cast
from deck.exchange.scene.format import SceneEvent
from deck.exchange.tracer import REFUSING
from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief, reason

FLIGHT_MS = 250.0


class Beat(NamedTuple):
    """A scene event, with its names as the fleet knows them."""

    event: SceneEvent
    place: str
    ms: float
    actor: str
    target: str
    key: int

    def agent(self, name: str, field: str) -> str:
        if name in ("", e.HUMAN):
            raise WrongFile(f"{self.place}.{field}: every {self.event.kind} needs an agent here")
        return name


@dataclass
class _Signal:
    beat: Beat
    sender: str
    to: str
    verb: str
    delivered_ms: float | None = None


class Story:
    """Takes beats in order of time."""

    def __init__(
        self, cast: Cast, time_at: Callable[[float], float], emit: Callable[[e.Event], None]
    ) -> None:
        self._cast, self._time_at, self._emit = cast, time_at, emit
        self._spawns: dict[str, _Signal] = {}  # spawns, by the child that has yet to start
        self._unread: dict[int, _Signal] = {}

    def tell(self, beat: Beat) -> None:
        event, actor = beat.event, beat.actor
        match event.kind:
            case "seat.start" if actor == e.HUMAN:
                if root := beat.target or next(
                    (a for a in self._cast.agents if a not in self._cast.parents), ""
                ):
                    self._start(beat, beat.agent(root, "target"))
            case "seat.start" | "agent.start":
                self._start(beat, beat.agent(actor, "actor"))
            case "agent.spawn":
                self._spawn(beat)
            case "agent.block":
                waits = event.status == "waiting"
                self._status(beat, Status.WAITING if waits else Status.BLOCKED, event.detail or event.label)
            case "agent.unblock":
                self._status(beat, Status.RUNNING, event.label)
            case "agent.result":
                ending = Status(event.status or ("failed" if event.failed else "done"))
                self._status(beat, ending, (ending is not Status.DONE and event.detail) or event.label)
                if to := beat.target or self._cast.parents.get(actor):
                    self._deliver(self._send(beat, actor, to, e.Verb.RESULT), beat.ms)
            case "hub.message":
                self._message(beat)
            case "signal":
                signal = self._send(beat, actor, beat.target or e.HUMAN, e.Verb.WAKE)
                if event.read_ms is not None:
                    self._deliver(signal, beat.ms)
            case "advisor.span":
                self._advise(beat)
            case "receipt.readback":
                self._read_back(beat)

    def _status(self, beat: Beat, status: Status, why: str, agent: str = "", after_ms: float = 0) -> None:
        t, agent = self._time_at(beat.ms + after_ms), agent or beat.agent(beat.actor, "actor")
        self._emit(e.StatusChange(t, agent, status, reason(why) or f"the scene says that it is {status}"))

    def _start(self, beat: Beat, agent: str) -> None:
        self._status(beat, Status.RUNNING, beat.event.label, agent)
        if signal := self._spawns.pop(agent, None):
            self._deliver(signal, beat.ms)

    def _spawn(self, beat: Beat) -> None:
        """Either end may be the actor, since the agents say who is whose child."""
        parents, parent, child = self._cast.parents, beat.actor, beat.target
        if not child or parents.get(parent) == child:
            parent, child = parents.get(beat.actor, e.HUMAN), beat.actor
        if parent != e.HUMAN:
            parents.setdefault(beat.agent(child, "target"), parent)
        self._spawns[child] = self._send(beat, parent, child, e.Verb.SPAWN)

    def _message(self, beat: Beat) -> None:
        event = beat.event
        if not beat.target:
            raise WrongFile(f"{beat.place}.target: missing, and every {event.kind} needs it")
        usual = e.Verb.PROMPT if beat.actor == e.HUMAN else e.Verb.MESSAGE
        signal = self._send(beat, beat.actor, beat.target, usual)
        self._deliver(signal, beat.ms + (FLIGHT_MS if event.duration_ms is None else event.duration_ms))
        if signal.verb in REFUSING and beat.actor != e.HUMAN:
            what, why = reason(event.label), reason(event.detail or "")
            self._emit(e.Refusal(self._time_at(beat.ms), beat.actor, e.Refuser.AGENT, what, why))

    def _advise(self, beat: Beat) -> None:
        advisor, text = beat.agent(beat.actor, "actor"), brief(beat.event.label)
        target = beat.agent(beat.target or self._cast.parents.get(advisor, ""), "target")
        if self._cast.agents[advisor].role == "advisor":
            self._cast.parents.setdefault(advisor, target)
        length = FLIGHT_MS if beat.event.duration_ms is None else beat.event.duration_ms
        for after_ms, status in ((0.0, Status.RUNNING), (length, Status.DONE)):
            t = self._time_at(beat.ms + after_ms)
            self._emit(e.AdvisorSpan(t, advisor, target, status is Status.RUNNING, text))
            if self._cast.agents[advisor].role == "advisor":
                self._status(beat, status, text, after_ms=after_ms)

    def _send(self, beat: Beat, sender: str, to: str, verb: str) -> _Signal:
        signal = _Signal(beat, sender, to, brief(beat.event.verb, 40).upper() or verb)
        holder, named = (beat.agent(to, "target"), e.HUMAN) if sender == e.HUMAN else (sender, "")
        text = brief(beat.event.label, SIGNAL_LIMIT)
        self._emit(e.Sent(self._time_at(beat.ms), holder, beat.key, to, signal.verb, text, named))
        self._unread[beat.key] = signal
        return signal

    def _deliver(self, signal: _Signal, ms: float) -> None:
        signal.delivered_ms, beat = ms, signal.beat
        if signal.to != e.HUMAN:
            t, text = self._time_at(ms), brief(beat.event.label, SIGNAL_LIMIT)
            self._emit(e.Delivery(t, signal.to, beat.key, signal.sender, signal.verb, text, wakes=False))
        if beat.event.read_ms is not None:
            self._read(signal, ms + beat.event.read_ms, "the scene says that it was read")

    def _read(self, signal: _Signal, ms: float, evidence: str) -> None:
        if self._unread.pop(signal.beat.key, None):
            if signal.delivered_ms is None:
                self._deliver(signal, ms)
            reader = signal.sender if signal.to == e.HUMAN else signal.to  # a human keeps no record
            t = self._time_at(max(ms, signal.delivered_ms or 0))
            self._emit(e.Receipt(t, reader, signal.beat.key, evidence))

    def _read_back(self, beat: Beat) -> None:
        evidence = brief(beat.event.label, SIGNAL_LIMIT) or "read back"
        signal = self._unread.get(beat.key) if beat.event.key else self._answered_by(beat)
        if signal:
            self._read(signal, beat.ms, evidence)
        elif beat.event.key:
            raise WrongFile(f"{beat.place}.key: no earlier, unread signal has the id {beat.event.key!r}")
        elif (agent := beat.target if beat.actor == e.HUMAN else beat.actor) not in ("", e.HUMAN):
            self._emit(e.Note(self._time_at(beat.ms), agent, evidence))

    def _answered_by(self, beat: Beat) -> _Signal | None:
        """The latest wake-up between the two, or else the latest that the actor was sent."""
        parties, received = {beat.actor, beat.target} - {""}, None
        for signal in reversed(self._unread.values()):
            if parties <= {signal.sender, signal.to}:
                if signal.beat.event.kind == "signal":
                    return signal
                received = received or (signal if signal.to == beat.actor else None)
        return received
