"""The Signals view: every refusal in full, beside the table of sent, delivered and read."""

from itertools import islice

from deck.analysis.signals import RepeatedRefusal, grouped
from deck.model.events import Refusal
from deck.present import units
from deck.widgets.actions import bindings
from deck.widgets.cells import refusal_lines
from deck.widgets.kit.line import Line, Span, clickable, paragraph, side_by_side, spread
from deck.widgets.messages import Jump, Select
from deck.widgets.panel import ScrollPanel
from deck.widgets.state import DeckState
from deck.widgets.times import time_or_date
from deck.widgets.views.signal_table import SignalTable

SIDE_BY_SIDE_FROM = 110
MOST_REFUSALS = 2000  # the latest; the playhead reaches earlier ones


class Signals(ScrollPanel):
    BINDINGS = bindings("left", "right", "open")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._table = SignalTable(state, lambda agent_id: self.post_message(Select(agent_id)))
        self._refusal_count = 0
        self._in_refusals: bool | None = None  # until the user chooses: if there are any
        self._groups: list[RepeatedRefusal] = []  # latest first
        self._group = self._line = 0  # at the top of the refusals
        self._width = 0  # of the refusals

    @property
    def _refusals_active(self) -> bool:
        return bool(self._groups) if self._in_refusals is None else self._in_refusals

    def action_left(self) -> None:
        self._in_refusals = True

    def action_right(self) -> None:
        self._in_refusals = False

    def action_choose(self, index: int) -> None:
        self._in_refusals = False
        self._table.choose(index)

    def move(self, lines: int) -> None:
        if not self._refusals_active:
            self._table.move(lines)
        elif self._groups:
            # A reason taller than the panel scrolls by lines, and the others by whole refusals.
            spare = len(self._entry(self._groups[self._group], self._width)) - self.size.height + 2
            line = min(max(self._line + lines, 0), max(spare, 0))
            group = min(max(self._group + lines, 0), len(self._groups) - 1)
            if line != self._line and abs(lines) != self.FAR:
                self._line = line
            elif group != self._group or lines < 0:
                self._group, self._line = group, 0
            self.post_message(Select(self._groups[self._group].last.agent))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or bool(self._groups if self._refusals_active else self._table.current)

    def footer_label(self, action: str) -> str | None:
        return "go there" if action == "open" else ""

    def action_open(self) -> None:
        if self._refusals_active and self._groups:
            refusal = self._groups[self._group].last
            self.post_message(Jump(refusal.t, refusal.agent))
        elif signal := self._table.current:
            self.post_message(Jump(signal.t))

    def prepare(self) -> None:
        refusals = self._in_scope()
        self._refusal_count = len(refusals)
        self._regroup(refusals)
        self._table.update()

    def draw(self, width: int, height: int) -> list[Line]:
        active = self._refusals_active
        if width >= SIDE_BY_SIDE_FROM and self._groups:
            self._width = min(width * 9 // 25, 70)
            table = self._table.draw(width - self._width - 1, height, active=not active)
            return side_by_side(self._refusals(height), table, split_at=self._width, height=height)
        self._width = width
        if not self._groups:
            return [[Span(" ⊘ No refusals.", "muted")], *self._table.draw(width, height - 1, active=True)]
        if active:
            lines = self._refusals(height)
            return [spread(lines[0], [Span("→ signals ", "key", "right")], width), *lines[1:]]
        back = [Span(f" ← ⊘ {units.plural(self._refusal_count, 'refusal')}", "refusal", "left")]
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

    def _refusals(self, height: int) -> list[Line]:
        lines: list[Line] = []
        laid_out = self._group
        while laid_out < len(self._groups) and len(lines) < height + self._line:
            chosen = self._refusals_active and laid_out == self._group
            lines += self._entry(self._groups[laid_out], self._width, chosen=chosen)
            laid_out += 1
        place = f" {self._group + 1} of {len(self._groups)}" if self._group else ""
        title = [
            Span(" "),
            Span(f" ⊘ {units.plural(self._refusal_count, 'refusal')} ", "alarm", "left"),
            Span(place, "muted"),
        ]
        lines = [title, *lines[self._line :]]
        if height > 2 and (any(lines[height:]) or laid_out < len(self._groups)):
            lines[height - 1 :] = [spread([], [Span("↓ more ", "faint")], self._width)]
        return lines[:height]

    def _entry(self, group: RepeatedRefusal, width: int, *, chosen: bool = False) -> list[Line]:
        last, state = group.last, self.state
        who = [
            Span(f" {time_or_date(last.t, state).strip()}  ", "faint"),
            Span(state.name_of(last.agent), "selected" if chosen else ""),
        ]
        others = [
            line for why in group.reasons if why != last.why for line in paragraph(why, width, "bad", "   ")
        ]
        lines = [who, *refusal_lines(last, width, times=len(group.refusals)), *others, []]
        return [clickable(line, ("select", last.agent)) for line in lines]
