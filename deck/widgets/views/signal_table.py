"""Signals, newest first, each as far as it has provably got."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from operator import attrgetter

from deck.analysis.signals import is_unread, name_of, subject_of
from deck.model.events import Verb
from deck.model.signals import Signal
from deck.present import units
from deck.widgets.cells import signal_stage, verb_mark
from deck.widgets.kit.line import Line, Span, clickable, clipped, fit, paragraph, rule, spread, tinted
from deck.widgets.state import DeckState
from deck.widgets.times import time_or_date, time_text

MOST_PAIRS = 4


Pair = tuple[str | None, str | None]  # a sender and a recipient


class SignalTimes:
    """When each of some signals was sent, and when read."""

    def __init__(self) -> None:
        self.sent, self.read = list[float](), list[float]()


class SignalTable:
    def __init__(self, state: DeckState, select: Callable[[str], object]) -> None:
        """`select` is told the agent of the signal that the user chose."""
        self._state, self._select = state, select
        self._signals: list[Signal] = []  # in scope, oldest first, as they finally stand
        self._pairs: dict[Pair, SignalTimes] = {}
        self._busiest: list[Pair] = []
        self._whole = SignalTimes()
        self._made_for: tuple[object, ...] = ()
        self._count = 0  # of those sent by now
        self._chosen: int | None = None  # None: the latest
        self._top = 0

    @property
    def current(self) -> Signal | None:
        return self._signals[self._cursor] if self._count else None

    @property
    def _cursor(self) -> int:
        return self._count - 1 if self._chosen is None else min(self._chosen, self._count - 1)

    def move(self, lines: int) -> None:
        self.choose(self._cursor - lines)

    def choose(self, index: int) -> None:
        self._chosen = max(index, 0) if index < self._count - 1 else None
        if signal := self.current:
            known = (party for party in (signal.to, signal.sender) if party and self._state.frame.get(party))
            if agent_id := next(known, None):
                self._select(agent_id)

    def update(self) -> None:
        t, held = self._state.frame.t, self.current if self._chosen is not None else None
        offset = self._count - 1 - self._cursor - self._top
        self._refresh()
        self._count = bisect_right(self._signals, t, key=attrgetter("t"))
        if held:  # the cursor stays with its signal, and where it is on the screen
            if self._signals[self._cursor : self._cursor + 1] != [held]:
                self._chosen = bisect_left(self._signals, held.t, key=attrgetter("t"))
            self._top = self._count - 1 - self._cursor - offset

    def draw(self, width: int, height: int, *, active: bool) -> list[Line]:
        t = self._state.frame.t
        unread = bisect_right(self._whole.sent, t) - bisect_right(self._whole.read, t)
        title = [Span(units.plural(self._count, "signal"), "key" if active else "title")]
        lines = [[Span(" "), *title, Span(f"  {unread} unread" if unread else "", "warning bold")]]
        if (current := self.current) is None:
            return lines
        below = self._evidence(current.as_of(t), width, height // 2)[: max(height - 3, 0)]
        if height >= 20:
            below += self._counts(width)[: max(height // 2 - len(below), 0)]
        room = max(height - 1 - len(below), 1)
        place = self._count - 1 - self._cursor
        self._top = max(min(max(self._top, place - room + 1), place, self._count - room), 0)
        for index in range(self._count - 1 - self._top, max(self._count - 1 - self._top - room, -1), -1):
            line = clickable(self._line(self._signals[index].as_of(t), width), ("choose", index))
            lines.append(tinted(line, "selected") if active and index == self._cursor else line)
        return [*lines, *[[]] * (height - len(lines) - len(below)), *below]

    def _refresh(self) -> None:
        state = self._state
        made_for = (
            state.fleet.signal_revision,
            state.ledger,
            state.filter,
            state.window,
            len(state.present.roots),
        )
        if made_for == self._made_for:
            return
        self._made_for, signals = made_for, state.fleet.signals()
        self._signals = signals[bisect_right(signals, state.start - 1, key=attrgetter("t")) :]
        for agents in (state.ledger.agents, state.filter.kept(state.present.roots) if state.filter else None):
            if agents is not None:
                self._signals = [one for one in self._signals if one.sender in agents or one.to in agents]
        pairs, self._whole = defaultdict[Pair, SignalTimes](SignalTimes), SignalTimes()
        for signal in self._signals:
            for times in () if signal.error else (self._whole, pairs[signal.sender, signal.to]):
                times.sent.append(signal.t)
                if signal.read_at is not None:
                    times.read.append(signal.read_at)
        for times in (self._whole, *pairs.values()):
            times.read.sort()
        self._pairs, self._busiest = pairs, sorted(pairs, key=lambda pair: -len(pairs[pair].sent))[:50]

    def _between(self, sender: str | None, to: str | None) -> str:
        return f"{self._name(sender)} ⇢ {self._name(to)}"

    def _name(self, party: str | None) -> str:
        """A spawn is sent before its recipient starts."""
        state = self._state
        return name_of(party, state.frame if state.frame.get(party or "") else state.present)

    def _line(self, signal: Signal, width: int) -> Line:
        look = "title" if is_unread(signal) else "muted"
        when = [Span(f" {time_or_date(signal.t, self._state)}", "faint")] if width >= 76 else []
        between = fit([Span(self._between(signal.sender, signal.to), look)], min(width // 3, 44))
        if width < 56:
            return spread(
                [Span(f" ⇢ {self._name(signal.to)}", look)],
                [Span(" "), signal_stage(signal), Span(" ")],
                width,
            )
        head = [*when, Span(" "), *between, Span(" "), *fit([verb_mark(signal.verb)], 11)]
        return spread(
            [*head, Span(subject_of(signal), look)], [Span(" "), signal_stage(signal), Span(" ")], width
        )

    def _evidence(self, signal: Signal, width: int, height: int) -> list[Line]:
        """The text gives way to the stages."""

        def stage(name: str, t: float | None, unproven: str, proof: str = "") -> list[Line]:
            if t is None:
                return paragraph(f"{name:<10}{unproven}", width, "warning")
            delay = f" (+{units.duration(t - signal.t)})" if t > signal.t else ""
            return paragraph(f"{name:<10}{time_text(t, self._state).strip()}{delay}  {proof}", width, "muted")

        wakes = "wake-up only: " if signal.verb == Verb.WAKE else ""
        text = subject_of(signal) + (" (the engine encrypts it)" if signal.encrypted and signal.text else "")
        stages = [
            *(paragraph(f"not sent  {signal.error}", width, "bad") if signal.error else ()),
            *stage("sent", signal.sent_at, "the sender's record does not say when"),
            *stage("delivered", signal.delivered_at, "not in the recipient's record"),
            *stage("read", signal.read_at, f"{wakes}no receipt", f"verified: {signal.evidence}"),
        ]
        title = rule(width, [Span(self._between(signal.sender, signal.to), "signal")])
        return [title, *clipped(text, width, min(max(height - len(stages) - 1, 1), 4)), *stages]

    def _counts(self, width: int) -> list[Line]:
        """The chosen signal's pair, then the busiest."""
        t, current, lines = self._state.frame.t, self.current, list[Line]()
        for pair in dict.fromkeys([(current.sender, current.to), *self._busiest] if current else ()):
            times = self._pairs.get(pair)
            if times and (sent := bisect_right(times.sent, t)) and len(lines) < MOST_PAIRS:
                unread = sent - bisect_right(times.read, t)
                counts = [
                    Span(f"{unread} unread  " if unread else "", "warning"),
                    Span(f"{sent} sent ", "muted"),
                ]
                lines.append(spread([Span(f" {self._between(*pair)}", "muted")], counts, width))
        return [rule(width, [Span("pairs", "faint")]), *lines]
