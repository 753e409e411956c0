"""Draws agents' lanes against time, and the relations between them."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from itertools import groupby, islice, takewhile

from deck.model import events as e
from deck.model.agent import Agent
from deck.model.signals import Signal
from deck.model.status import ALIVE, GLYPHS, WORKING, Status
from deck.present.timeline.phases import Phases
from deck.present.timeline.time_axis import Axis
from deck.widgets.cells import look_of
from deck.widgets.kit.canvas import Canvas
from deck.widgets.state import DeckState

PULSE = 0.25
MOST_MARKS = 400  # a lane or a kind, latest first; more than that cannot be told apart

STROKES = {Status.PENDING: "·", Status.RUNNING: "━", Status.WAITING: "╌", Status.BLOCKED: "▚"}
# The line, then the marks at the sender and at the recipient, going down and going up; and the look.
RELATIONS = {
    "spawn": ("┃", "┳┻", "┗┏", "accent"),
    "message": ("│", "┯┷", "▽△", "signal"),
    "result": ("║", "╗╝", "««", "good"),
    "wake-up": ("┆", "┬┴", "◇◇", "model"),
}
_KINDS = {e.Verb.SPAWN.value: "spawn", e.Verb.RESULT.value: "result", e.Verb.WAKE.value: "wake-up"}
_LINES = {" ", "·", "┊", *STROKES.values(), *(relation[0] for relation in RELATIONS.values())}


class Lanes:
    """Remembers what is slow to work out, so a drawing costs only as much as is shown."""

    def __init__(self, state: DeckState) -> None:
        self._state = state
        self._phases: dict[str, Phases] = {}
        self._signals: dict[str, list[Signal]] = {}
        self._askers: dict[tuple[str, float], set[str]] = {}
        self._revision = -1

    def draw(self, canvas: Canvas, left: int, axis: Axis, lanes: Mapping[int, Agent]) -> None:
        """`lanes` are by row. Nothing later than the state's time is drawn."""
        state = self._state
        if self._revision != state.fleet.signal_revision:
            self._revision, self._signals = state.fleet.signal_revision, {}
        if len(self._phases) > 4096:
            self._phases.clear()
        self._canvas, self._left, self._axis = canvas, left, axis
        self._now = min(state.clock, axis.end)
        rows = {agent.id: y for y, agent in lanes.items()}
        for y, agent in lanes.items():
            self._life(agent, y)
        self._prompts(rows)
        drawn = set[int]()
        for agent in lanes.values():
            self._spawn(agent, rows)
            for signal in self._signals_in_range(agent):
                if id(signal) not in drawn and signal.verb != e.Verb.SPAWN:
                    drawn.add(id(signal))
                    self._signal(signal, rows)
        for y, agent in lanes.items():
            self._failed_calls(agent, y)
        troubles = takewhile(lambda one: one.t >= axis.start, state.ledger.troubles.back_from(self._now))
        for event in islice(troubles, MOST_MARKS):
            if type(event) is e.Refusal and event.agent in rows:
                self._put(event.t, rows[event.agent], "⊘", "refusal")
        for y, agent in lanes.items():
            self._ending(agent, y)

    def _put(self, t: float, y: int, glyph: str, look: str, shift: int = 0) -> None:
        if self._axis.start <= t <= self._now:
            self._canvas.put(self._left + self._axis.column(t) + shift, y, glyph, look)

    def _stroke(self, start: float, end: float, y: int, glyph: str, look: str) -> None:
        axis = self._axis
        if end >= axis.start and start <= self._now:
            first, last = axis.column(start), axis.column(min(end, self._now))
            self._canvas.stroke(self._left + first, self._left + last, y, glyph, look)

    def _known_until(self, agent: Agent) -> float:
        """Of one that is alive. Nothing is known of it since its host fell silent."""
        return min(agent.stale or self._state.clock, self._state.clock)

    def _phases_of(self, agent: Agent) -> list[tuple[float, float, Status]]:
        """At most one a column."""
        track, axis = self._state.fleet.tracks.get(agent.id), self._axis
        end = min(self._now, self._known_until(agent) if agent.status in ALIVE else agent.state.updated)
        if track is None or end < axis.start or agent.started > end:
            return []
        phases = self._phases.setdefault(agent.id, Phases()).update(track)
        if bisect_right(phases.times, end) - bisect_left(phases.times, axis.start) < 2 * axis.width:
            return list(phases.between(axis.start, end))
        moments = [min(edge, end) for edge in axis.edges[1 : axis.column(end) + 2]]
        runs = ((status, list(times)) for status, times in groupby(moments, phases.at))
        return [(times[0], times[-1], status) for status, times in runs if status]

    def _life(self, agent: Agent, y: int) -> None:
        phases = self._phases_of(agent)
        if agent.role is e.Role.ADVISOR:
            for start, end, _ in (phase for phase in phases if phase[2] is Status.RUNNING):
                self._stroke(start, end, y, "·", "model")
                for t in (start, end) if end < self._now or not agent.state.advising else (start,):
                    self._put(t, y, "○", "model")
            return
        # Under its own phases: a parent whose turn is over waits for as long as a descendant works.
        below = [one for one in agent.walk() if one is not agent and one.role is not e.Role.ADVISOR]
        for one in below[-MOST_MARKS:]:
            if one.started:
                end = self._known_until(one) if one.status in WORKING else one.state.updated
                self._stroke(one.started, end, y, "╌", "waiting")
        for start, end, status in sorted(phases, key=lambda phase: phase[2] is not Status.WAITING):
            if status in STROKES:
                self._stroke(start, end, y, STROKES[status], status)
        for start, _, status in phases:
            if status not in STROKES and not (status is Status.DONE and below):
                self._put(start, y, GLYPHS[status], status)

    def _failed_calls(self, agent: Agent, y: int) -> None:
        times = self._phases[agent.id].failures if agent.id in self._phases else []
        last = bisect_right(times, self._now)
        for t in times[max(last - MOST_MARKS, 0) : last]:
            if self._canvas.glyph(self._left + self._axis.column(t), y) != "»":
                self._put(t, y, "×", "failed")

    def _prompts(self, rows: Mapping[str, int]) -> None:
        """Prompts are in no record: they are known only from when deck saw them."""
        fleet = self._state.fleet
        for block in islice(self._state.ledger.blocks.back_from(self._now), MOST_MARKS):
            seen = fleet.observations.times([block.agent])
            if block.t in seen:
                end = min([t for t in seen if t > block.t] + [self._now])
                name = block.agent, block.t
                if name not in self._askers or end == self._now:
                    self._askers[name] = fleet.blocked_with(block.agent, max(block.t, end - 0.001))
                for asker in self._askers[name] & rows.keys():
                    self._stroke(block.t, end, rows[asker], "▚", "blocked")

    def _ending(self, agent: Agent, y: int) -> None:
        if agent.role is e.Role.ADVISOR or not agent.state.started:
            return
        alive, glyph = agent.status in ALIVE, GLYPHS[agent.status]
        t = self._known_until(agent) if alive else agent.state.updated
        x = self._left + self._axis.column(t)
        under = self._canvas.glyph(x, y)
        is_free = alive or under in _LINES or under == glyph or x + 1 == self._canvas.width
        self._put(t, y, glyph, look_of(agent), 0 if is_free else 1)

    def _signals_in_range(self, agent: Agent) -> list[Signal]:
        if agent.id not in self._signals:
            whole = self._state.present.get(agent.id) or agent
            self._signals[agent.id] = self._state.fleet.signals_of(whole)
        signals = self._signals[agent.id]
        first = bisect_left(signals, self._axis.start, key=e.time_of)
        last = bisect_right(signals, self._now, key=e.time_of)
        return signals[max(first, last - MOST_MARKS) : last]

    def _spawn(self, agent: Agent, rows: Mapping[str, int]) -> None:
        if (
            agent.parent
            and agent.role is not e.Role.ADVISOR
            and self._axis.start <= agent.started <= self._now
        ):
            self._relate("spawn", agent.started, rows.get(agent.parent.id, -1), rows[agent.id])
            x = self._left + self._axis.column(agent.started) + 1
            if (
                self._canvas.glyph(x, rows[agent.id]) in _LINES
                and self._axis.column(self._now) >= x - self._left
            ):
                self._canvas.put(x, rows[agent.id], "▶", "accent")

    def _signal(self, signal: Signal, rows: Mapping[str, int]) -> None:
        sender, to = rows.get(signal.sender or ""), rows.get(signal.to or "")
        if signal.sender == e.HUMAN and to is not None:
            self._put(signal.t, to, "»", "title")
        elif not signal.error:
            self._relate(_KINDS.get(signal.verb, "message"), signal.t, sender, to)
        state, age = self._state, self._state.clock - signal.t
        if age < PULSE and not state.step and (ends := [y for y in (sender, to) if y is not None]):
            y = round(ends[0] + (ends[-1] - ends[0]) * age / PULSE)
            self._put(signal.t, y, "◆", "signal reverse bold")
            if state.animated:
                state.redraw_in(0.04)

    def _relate(self, kind: str, t: float, sender: int | None, to: int | None) -> None:
        """A row is None if its lane is not in view, and -1 if it is above."""
        line, at_sender, at_recipient, look = RELATIONS[kind]
        canvas, x = self._canvas, self._left + self._axis.column(t)
        upwards = kind == "result" if sender is None or to is None else to < sender
        if sender is not None and to is not None:
            for y in range(max(min(sender, to), 0) + 1, max(sender, to)):
                if canvas.glyph(x, y) in _LINES:
                    canvas.put(x, y, line, look)
                elif kind == "spawn" and canvas.glyph(x, y) == "┗":
                    canvas.put(x, y, "┣", look)
        if sender is not None and sender > 0 and canvas.glyph(x, sender) not in ("┗", "┣"):
            canvas.put(x, sender, at_sender[upwards], look)
        if to is not None and (kind == "spawn" or canvas.glyph(x, to) not in ("┗", "┣")):
            canvas.put(
                x, to, "┣" if kind == "spawn" and canvas.glyph(x, to) == "┃" else at_recipient[upwards], look
            )
