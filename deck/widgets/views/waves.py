"""The Waves view: a lane an agent, with time running to the right."""

from deck.present import units
from deck.present.outline import Row
from deck.present.time_axis import Axis
from deck.widgets.cells import hidden_below, is_finished, is_flashing, status_mark
from deck.widgets.kit.canvas import Canvas
from deck.widgets.kit.line import Line, Span, clickable, cut, fit, joined, tinted, width_of
from deck.widgets.panels.timeline import shown_span
from deck.widgets.state import DeckState
from deck.widgets.views.empty import empty_lines
from deck.widgets.views.lanes import Lanes
from deck.widgets.views.rows import RowPanel

TICK = 16  # columns between the times on the ruler

_LEGEND = (
    ("┗▶", "accent", "spawn"), ("│▽", "signal", "message"), ("║«", "good", "result"),
    ("┆◇", "model", "wake-up"), ("○··○", "model", "advisor"), ("╌╌", "waiting", "waiting"),
    ("▚▚", "blocked", "blocked"), ("⊘", "refusal", "refusal"), ("»", "title", "you"),
    ("┊", "muted", "idle gap"),
)  # fmt: skip


class Waves(RowPanel):
    def __init__(self, state: DeckState) -> None:
        super().__init__(state, fold_finished=False)
        self._lanes = Lanes(state)

    def draw(self, width: int, height: int) -> list[Line]:
        state, legend = self.state, self._legend(width) if height >= 10 else []
        visible = self.rows.visible(height - 1 - len(legend))
        if not state.roots:
            return empty_lines(state, width)
        left = min(max(width // 5, 12), 34)
        axis, canvas = self._axis(width - left - 1), Canvas(width, height - len(legend))
        rows = dict(enumerate(map(self.rows.__getitem__, visible), 1))
        for y, row in rows.items():
            canvas.write(
                0, y, [*self._title(row, left), Span(" " * (width - left), "", ("select", row.agent.id))]
            )
        canvas.write(3, 0, cut([Span(self.rows.out_of_view(visible), "faint")], left - 4))
        self._ruler(canvas, left, axis, len(rows))
        self._lanes.draw(canvas, left, axis, {y: row.agent for y, row in rows.items() if not row.finished})
        if state.live and state.frame.totals.working:
            state.redraw_in(1 - state.now() % 1)
        return [*canvas.lines(), *legend]

    def _axis(self, width: int) -> Axis:
        """A whole day would squeeze each run into a column, so unless zoomed it spans the selected family."""
        state = self.state
        start, end = shown_span(state)
        root = state.present.get(state.agent.root.id) if state.agent else None
        if root and state.zoom is None and not state.span and not state.mock:
            start = max(root.started or start, start)
            end = end if root.subtree.alive else max(root.subtree.updated, start)
        if state.live and not state.step:
            end = max(end // 1 + 1, start + 1) if end == state.end else end
        return Axis(state.ledger.lines, start, end, width)

    def _title(self, row: Row, width: int) -> Line:
        agent, state = row.agent, self.state
        indent = " " * min(len(row.guide) // 3 + bool(row.guide), width // 3)
        label = f"{len(row.finished)} finished" if row.finished else agent.label
        fold = Span("▸" if row.open is False else "", "muted", ("unfold", row.key))
        look = "faint" if row.finished or is_finished(agent) else "" if row.guide else "title"
        hidden = hidden_below(agent) if row.open is False and not row.finished else []
        line = [Span(" "), Span("✓ ", "faint") if row.finished else status_mark(agent), Span(indent), fold]
        line = [*cut([*line, Span(label, look)], width - 1 - width_of(hidden)), *hidden]
        line = clickable(fit(line, width), ("select", agent.id))
        if not row.finished and is_flashing(agent, state):
            return tinted(line, "alarm")
        return tinted(line, "selected") if self.rows.is_current(row) else line

    def _ruler(self, canvas: Canvas, left: int, axis: Axis, lanes: int) -> None:
        state = self.state
        is_fine = axis.end - axis.start < axis.width / TICK  # several ticks in one second
        for column in range(0, axis.width - 9, TICK):
            t = max(axis.edges[column], axis.start)
            if state.span and state.offsets:
                label = f"{t - state.span[0]:.1f}s"
            elif not column and state.end - t > 86_400:
                label = units.moment(t)[5:16]
            else:
                label = units.clock_time(t) + (f".{int(t % 1 * 10)}" if is_fine else "")
            canvas.write(left + column, 0, [Span(f"╷{label}", "faint")])
        for column in axis.gaps:
            for y in range(1, lanes + 1) if axis.edges[column] < state.clock else ():
                canvas.put(left + column, y, "┊", "rule")
        if not state.live and axis.start <= state.clock <= axis.end:
            canvas.put(left + axis.column(state.clock), 0, "▼", "blocked")

    def _legend(self, width: int) -> list[Line]:
        lines: list[Line] = [[]]
        for glyphs, look, meaning in _LEGEND:
            entry = [Span(glyphs, look), Span(f" {meaning}", "faint")]
            if width_of(lines[-1]) + width_of(entry) + 3 > width:
                lines.append([])
            lines[-1] = joined([lines[-1], entry], "  ")
        return [[Span(" "), *line] for line in lines] if len(lines) < 3 else []
