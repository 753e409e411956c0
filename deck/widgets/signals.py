"""The Signals view: every refusal in full, beside the table of sent, delivered and read."""

from itertools import islice, zip_longest

from deck.analysis.signals import RepeatedRefusal, grouped
from deck.model.events import Refusal
from deck.present import units
from deck.widgets.line import Line, Span, fit, paragraph, spread, targeting
from deck.widgets.panel import Mover
from deck.widgets.parts import refusal_lines
from deck.widgets.signal_table import SignalTable
from deck.widgets.state import DeckState

SIDE_BY_SIDE_FROM = 110
MOST_REFUSALS = 2000  # the latest; the playhead reaches earlier ones


class Signals(Mover):
    hint_open = "go there"

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._table = SignalTable(state)
        self._in_refusals: bool | None = None  # until the user chooses: if there are any
        self._groups: list[RepeatedRefusal] = []  # latest first
        self._group = self._line = 0  # at the top of the refusals
        self._width = 0  # of the refusals

    @property
    def _refusals_active(self) -> bool:
        return bool(self._groups) if self._in_refusals is None else self._in_refusals

    def do_left(self) -> None:
        self._in_refusals = True

    def do_right(self) -> None:
        self._in_refusals = False

    def do_choose(self, index: str) -> None:
        self._in_refusals = False
        self._table.choose(int(index))

    def move(self, lines: int) -> None:
        if not self._refusals_active:
            self._table.move(lines)
        elif self._groups:
            # A reason taller than the panel scrolls by lines, and the others by whole refusals.
            spare = len(self._entry(self._groups[self._group], self._width)) - self.size.height + 2
            line = min(max(self._line + lines, 0), max(spare, 0))
            if line != self._line and abs(lines) != self.FAR:
                self._line = line
            elif (
                group := min(max(self._group + lines, 0), len(self._groups) - 1)
            ) != self._group or lines < 0:
                self._group, self._line = group, 0
            self.state.selected = self._groups[self._group].last.agent

    def can_open(self) -> bool:
        return bool(self._groups if self._refusals_active else self._table.current)

    def do_open(self) -> None:
        if self._refusals_active and self._groups:
            refusal = self._groups[self._group].last
            self.state.act(f"jump {refusal.t!r} {refusal.agent}")
        elif signal := self._table.current:
            self.state.act(f"jump {signal.t!r}")

    def draw(self, width: int, height: int) -> list[Line]:
        refusals = self._in_scope()
        self._regroup(refusals)
        active = self._refusals_active
        if width >= SIDE_BY_SIDE_FROM and self._groups:
            self._width = min(width * 9 // 25, 70)
            table = self._table.draw(width - self._width - 1, height, active=not active)
            rows = zip_longest(self._refusals(len(refusals), height), table, range(height))
            return [
                [*fit(left or (), self._width), Span("│", "rule"), *(right or ())] for left, right, _ in rows
            ]
        self._width = width
        if not self._groups:
            return [[Span(" ⊘ No refusals.", "muted")], *self._table.draw(width, height - 1, active=True)]
        if active:
            lines = self._refusals(len(refusals), height)
            return [spread(lines[0], [Span("→ signals ", "key", "right")], width), *lines[1:]]
        back = [Span(f" ← ⊘ {units.plural(len(refusals), 'refusal')}", "refusal", "left")]
        return [back, *self._table.draw(width, height - 1, active=True)]

    def _in_scope(self) -> list[Refusal]:
        """Latest first. A family in range counts whole, as it does in the header."""
        state = self.state
        troubles = islice(state.ledger.troubles.back_from(state.frame.t), MOST_REFUSALS)
        refusals = [one for one in troubles if type(one) is Refusal]
        if state.kept is not None:
            return [one for one in refusals if one.agent in state.kept]
        if not refusals or refusals[-1].t >= state.start:
            return refusals
        roots = {root.id for root in state.roots}
        return [one for one in refusals if (agent := state.frame.get(one.agent)) and agent.root.id in roots]

    def _regroup(self, refusals: list[Refusal]) -> None:
        """The top follows the latest. Any other place stays with its refusal."""
        held = self._groups[self._group].last if self._group or self._line else None
        self._groups = sorted(grouped(reversed(refusals)), key=lambda group: -group.last.t)
        places = (n for n, group in enumerate(self._groups if held else ()) if held in group.refusals)
        if (place := next(places, None)) is None:
            place, self._line = max(min(self._group, len(self._groups) - 1), 0), 0
        self._group = place

    def _refusals(self, count: int, height: int) -> list[Line]:
        lines: list[Line] = []
        laid_out = self._group
        while laid_out < len(self._groups) and len(lines) < height + self._line:
            chosen = self._refusals_active and laid_out == self._group
            lines += self._entry(self._groups[laid_out], self._width, chosen=chosen)
            laid_out += 1
        place = f" {self._group + 1} of {len(self._groups)}" if self._group else ""
        title = [
            Span(" "),
            Span(f" ⊘ {units.plural(count, 'refusal')} ", "alarm", "left"),
            Span(place, "muted"),
        ]
        lines = [title, *lines[self._line :]]
        if height > 2 and (any(lines[height:]) or laid_out < len(self._groups)):
            lines[height - 1 :] = [spread([], [Span("↓ more ", "faint")], self._width)]
        return lines[:height]

    def _entry(self, group: RepeatedRefusal, width: int, *, chosen: bool = False) -> list[Line]:
        last, state = group.last, self.state
        who = [
            Span(f" {state.when(last.t).strip()}  ", "faint"),
            Span(state.name_of(last.agent), "selected" * chosen),
        ]
        others = [
            line for why in group.reasons if why != last.why for line in paragraph(why, width, "bad", "   ")
        ]
        lines = [who, *refusal_lines(last, width, times=len(group.refusals)), *others, []]
        return [targeting(line, f"select {last.agent}") for line in lines]
