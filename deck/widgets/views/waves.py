"""The Waves view: a lane an agent, with time running to the right."""

import time
from bisect import bisect_left, bisect_right

from deck.model.agent import Agent
from deck.model.events import time_of
from deck.present import units
from deck.present.outline import Row
from deck.present.timeline.subtree_lines import SubtreeLines
from deck.present.timeline.time_axis import Axis
from deck.widgets.cells import hidden_below, is_flashing, row_mark
from deck.widgets.kit.canvas import Canvas
from deck.widgets.kit.line import Line, Span, clickable, cut, fit, flowed, tinted, width_of
from deck.widgets.panels.timeline import shown_span
from deck.widgets.state import DeckState
from deck.widgets.views.empty import empty_lines
from deck.widgets.views.lanes import Lanes
from deck.widgets.views.rows import RowPanel

TICK = 11  # the fewest columns between the times on the ruler

_LEGEND = (
    ("┗▶", "accent", "spawn"), ("│▽", "signal", "message"), ("║«", "good", "result"),
    ("┆◇", "model", "wake-up"), ("○··○", "model", "advisor"), ("╌╌", "waiting", "waiting"),
    ("▚▚", "blocked", "blocked"), ("⊘", "refusal", "refusal"), ("×", "failed", "failed call"),
    ("»", "title", "turn"), ("┊", "muted", "idle gap"),
)  # fmt: skip


class Waves(RowPanel):
    def __init__(self, state: DeckState) -> None:
        super().__init__(state, fold_finished=False)
        self._lanes = Lanes(state)

    def prepare(self) -> None:
        super().prepare()
        agent = self.state.agent
        self.state.want_events("waves", [agent.root.id] if agent else [])

    def draw(self, width: int, height: int) -> list[Line]:
        state, legend = self.state, self._legend(width) if height >= 10 else []
        if not state.roots or not self.rows:
            return empty_lines(state, width)
        # A recording's families share one stretch of time. Those of history do not, so one is shown.
        is_whole = bool(state.span or state.mock)
        part = range(len(self.rows)) if is_whole else self.rows.family()
        footer = [*(self._neighbours(part, width) if height >= 6 else []), *legend]
        visible = self.rows.visible_of(part, height - 1 - len(footer))
        left = min(max(width // 4, 12), 44)
        root = None if is_whole else state.present.get(self.rows[part.start].agent.id)
        axis, canvas = self._axis(width - left - 1, root), Canvas(width, height - len(footer))
        rows = dict(enumerate(map(self.rows.__getitem__, visible), 1))
        for y, row in rows.items():
            canvas.write(
                0, y, [*self._title(row, left), Span(" " * (width - left), "", ("select", row.agent.id))]
            )
        canvas.write(3, 0, cut([Span(self.rows.out_of_view(visible, part), "faint")], left - 4))
        self._ruler(canvas, left, axis, len(rows))
        self._lanes.draw(canvas, left, axis, {y: row.agent for y, row in rows.items() if not row.finished})
        if root and state.agent:
            self._turns(canvas, left, axis, state.agent, top=len(rows) + 2)
        if state.live and state.frame.totals.working:
            state.redraw_in(1 - state.now() % 1)
        return [*canvas.lines(), *footer]

    def _axis(self, width: int, root: Agent | None) -> Axis:
        """A whole day would squeeze each run into a column, so unless zoomed it spans the selected family."""
        state = self.state
        start, end = shown_span(state)
        if root and state.zoom is None:
            start = max(root.started or start, start)
            end = end if root.subtree.alive else max(root.subtree.updated, start)
        if state.live and not state.step:
            end = max(end // 1 + 1, start + 1) if end == state.end else end
        return Axis(SubtreeLines(state.fleet, root) if root else state.ledger.lines, start, end, width)

    def _neighbours(self, part: range, width: int) -> list[Line]:
        """The families that the cursor comes to next."""
        sides: list[Line] = [[], []]
        for side, (arrow, index) in enumerate((("↑", part.start - 1), ("↓", part.stop))):
            if 0 <= index < len(self.rows):
                root = self.rows[index].agent.root
                line = cut([Span(f" {arrow} ", "key"), Span(root.label, "muted")], width // 2 - 1)
                sides[side] = clickable(line, ("select", root.id))
        return [[*fit(sides[0], width // 2), *sides[1]]] if any(sides) else []

    def _turns(self, canvas: Canvas, left: int, axis: Axis, agent: Agent, top: int) -> None:
        """In the room under the lanes: what began each of the agent's latest turns, at its place in time."""
        prompts = list(agent.state.work.prompts)
        end = bisect_right(prompts, axis.end, key=time_of)
        first = max(bisect_left(prompts, axis.start, key=time_of), end - (canvas.height - top - 1))
        for y, index in enumerate(range(first, end), top):
            prompt, x = prompts[index], left + axis.column(prompts[index].t)
            target = ("jump", prompt.t, agent.id)
            name = [
                Span(f"   turn {index + 1:<{len(str(end))}}  ", "muted"),
                Span(units.clock_time(prompt.t)[:5], "faint"),
            ]
            canvas.write(0, y, clickable(cut(name if width_of(name) < left else name[:1], left), target))
            words, mark = [Span(prompt.text, "muted", target)], [Span("»", "title", target)]
            if canvas.width - x >= min(width_of(words) + 3, x - left):
                canvas.write(x, y, cut([*mark, Span(" "), *words], canvas.width - x - 1))
            else:
                words = cut(words, x - left - 1)
                canvas.write(x - width_of(words) - 1, y, [*words, Span(" "), *mark])

    def _title(self, row: Row, width: int) -> Line:
        agent, state = row.agent, self.state
        indent = " " * min(len(row.guide) // 3 + bool(row.guide), width // 3)
        label = f"{len(row.finished)} finished" if row.finished else agent.label
        fold = Span("▸" if row.open is False else "", "muted", ("unfold", row.key))
        look = "muted" if row.finished else "" if row.guide else "title"
        hidden = hidden_below(agent) if row.open is False and not row.finished else []
        line = [
            Span(" "),
            Span("✓ ", "faint") if row.finished else row_mark(agent, state),
            Span(indent),
            fold,
        ]
        line = [*cut([*line, Span(label, look)], width - 1 - width_of(hidden)), *hidden]
        line = clickable(fit(line, width), ("select", agent.id))
        if not row.finished and is_flashing(agent, state):
            return tinted(line, "alarm")
        return tinted(line, "selected") if self.rows.is_current(row) else line

    def _ruler(self, canvas: Canvas, left: int, axis: Axis, lanes: int) -> None:
        state = self.state
        step, start = axis.tick_step(TICK), state.span[0] if state.span and state.offsets else None
        origin = -time.localtime(axis.start).tm_gmtoff if start is None else start
        day, free = units.day_of(state.end), 0
        for column, t in axis.ticks(step, origin):
            if start is not None:
                label = f"{round(t - start, 1):g}s"
            else:
                label = units.clock_time(t)[: 5 if step >= 60 else 8]
                label += f".{int((t + 1e-3) % 1 * 10)}" if step < 1 else ""
                label = label if units.day_of(t) == day else f"{units.moment(t)[5:10]} {label}"
            if free <= column <= axis.width - len(label):
                canvas.write(left + column, 0, [Span(f"╷{label}", "faint")])
                day, free = units.day_of(t), column + len(label) + 2
        for column in axis.gaps:
            for y in range(1, lanes + 1) if axis.edges[column] < state.clock else ():
                canvas.put(left + column, y, "┊", "rule")
        if not state.live and axis.start <= state.clock <= axis.end:
            canvas.put(left + axis.column(state.clock), 0, "▼", "blocked")

    def _legend(self, width: int) -> list[Line]:
        entries = ([Span(glyphs, look), Span(f" {meaning}", "faint")] for glyphs, look, meaning in _LEGEND)
        lines = flowed(entries, width, gap="  ")
        return lines if len(lines) < 3 else []
