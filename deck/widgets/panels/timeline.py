"""Activity over time, with the playhead. Refusals, failures and blocks are marked."""

from itertools import compress
from math import sqrt

from textual import events

from deck.present import units
from deck.present.timeline.time_axis import Axis
from deck.widgets.kit.line import Line, Span, bars, width_of
from deck.widgets.messages import RunAction, Seek
from deck.widgets.panel import FLEET, Panel
from deck.widgets.state import DeckState
from deck.widgets.times import DAY


def shown_span(state: DeckState) -> tuple[float, float]:
    """The times that an axis covers: everything, or the page of the zoom that holds the playhead."""
    start, end, zoom = state.start, state.end, state.zoom
    if zoom is None or zoom >= end - start:
        return start, end
    # Pages overlap by half, so the picture holds still while the playhead crosses it.
    first = start + max((state.clock - start) // (zoom / 2) - 0.5, 0) * zoom / 2
    first = min(first, end - zoom)
    return first, first + zoom


class Timeline(Panel):
    WATCHES = (*FLEET, "zoom")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self.axis: Axis | None = None
        self._left = 0  # the column at which the axis starts
        self._made_for: tuple[object, ...] = ()
        self._cells: Line = []
        self._counted = -1  # the ledger's revision that the cells show
        self._dragged: tuple[Axis, int] | None = None

    def draw(self, width: int, height: int) -> list[Line]:
        state, (start, end) = self.state, shown_span(self.state)
        left = [Span(f" {self._label(start)} ", "faint")] if width >= 60 else [Span(" ")]
        right = [Span(" "), *self._readout(width), Span(" ")]
        self._left, columns = width_of(left), max(width - width_of(left) - width_of(right), 4)
        if state.live:
            columns -= 1  # the live playhead stands after the last column, and hides no mark
        # A live axis moves in whole seconds at most, so that one event does not redraw it all.
        pace = max((end - start) / columns / 2, 1)
        changed = (state.ledger.lines.revision, end // pace) if state.span or state.step else state.now() // 1
        made_for = (
            state.ledger,
            start // pace,
            state.zoom,
            columns,
            changed,
            state.hosts and state.hosts.complete,
            tuple(t for t, _ in state.marks),
        )
        if made_for != self._made_for:
            self._made_for, self.axis = made_for, Axis(state.ledger.lines, start, end, columns)
            self._cells, self._counted = self._histogram(self.axis), state.ledger.lines.revision
        elif self._counted != state.ledger.lines.revision:
            state.redraw_in(1 - state.now() % 1)
        assert self.axis
        head = columns if state.live else self.axis.column(state.clock)
        coming = [Span(cell.text, "faint") for cell in self._cells[head + 1 :]]
        return [[*left, *self._cells[:head], Span("┃", "good" if state.live else "blocked"), *coming, *right]]

    def _histogram(self, axis: Axis) -> Line:
        ledger = self.state.ledger
        heights = bars([sqrt(count) for count in axis.counts(ledger.lines)])
        cells = [Span("·", "rule") if bar == " " else Span(bar, "accent") for bar in heights]
        for column in axis.gaps:
            cells[column] = Span("┊", "muted")
        for t, mark in self.state.marks:
            if axis.start <= t <= axis.end:
                cells[axis.column(t)] = mark[0]
        marks = (
            (ledger.blocks, Span("▲", "blocked")), (ledger.troubles, Span("✗", "failed")),
            (ledger.refusals, Span("⊘", "refusal")),
        )  # fmt: skip
        for series, shown in marks:  # the last wins a column
            for column in compress(range(axis.width), axis.counts(series)):
                cells[column] = shown
        return cells

    def _label(self, t: float) -> str:
        state = self.state
        if state.offsets:
            return units.duration(t - state.start) if t > state.start else "0s"
        if state.end - t > 1.5 * DAY:
            return units.moment(t)[0 if state.end - t > 300 * DAY else 5 : 10]
        day = units.day_of(t)
        return ("" if day == units.day_of(state.end) else f"{day:%a} ") + units.clock_time(t)[:5]

    def _readout(self, width: int) -> Line:
        state, playhead = self.state, self.state.playhead
        zoom = [Span(f"zoom {units.age(state.zoom)} ", "accent")] if state.zoom and width >= 60 else []
        if state.live:
            return [*zoom, Span("LIVE", "good")]
        total = state.end - state.start
        if state.offsets:
            when = f"{state.clock - state.start:>5.2f}s / {total:.0f}s"
        else:
            hundredths = int(state.clock % 1 * 100)
            when = f"{units.clock_time(state.clock)}.{hundredths:02} / {units.clock_time(state.end)}"
        if playhead.skipped:
            mode = f"» {units.age(playhead.skipped)} idle"
        else:
            mode = "step" if state.step else f"{'▶' if playhead.playing else '■'} {playhead.speed:g}x"
        if width < 60:
            return [Span(when.partition(" /")[0], "warning")]
        return [*zoom, Span(when, "title"), Span(f" {mode:>10}", "warning", "play")]

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self.axis and 0 <= event.x - self._left < self.axis.width:
            self.capture_mouse()
            self._dragged = self.axis, self._left  # the readout widens on leaving live, which moves the axis
            self._scrub_to(event.x)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._scrub_to(event.x)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def scroll_lines(self, lines: int) -> None:
        self.post_message(RunAction("zoom_out" if lines > 0 else "zoom_in"))

    def _scrub_to(self, x: int) -> None:
        if self._dragged:
            axis, left = self._dragged
            self.post_message(Seek(axis.time(x - left) if x >= left else axis.start))
