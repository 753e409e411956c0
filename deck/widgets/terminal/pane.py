"""A terminal under a title. One that is larger than the pane is cropped, and follows its cursor."""

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import clamp
from textual.strip import Strip

from deck.hosts.terminal.feed import PASTE_LIMIT, Feed, pasted
from deck.widgets.line import Line, Span, cut, joined, rule, targeting, width_of
from deck.widgets.palette import Palette, to_ascii
from deck.widgets.panel import WHEEL_LINES, Panel
from deck.widgets.state import DeckState
from deck.widgets.terminal import keys

if TYPE_CHECKING:
    from deck.widgets.terminal.emulator import Emulator

PAINTING_SHARE = 0.15  # of the time, at most, while output keeps coming
SHORTEST_FRAME = 1 / 60
ECHO_WITHIN = 0.1  # output this soon after a key is painted at once
_CURSOR, _RESTING_CURSOR, _BLANK = Style(reverse=True), Style(underline=True), Style()


class TerminalPane(Panel):
    def __init__(self, state: DeckState, label: str, dragged: Callable[[int], None]) -> None:
        """`dragged` is told by how many rows the title was pulled up."""
        super().__init__(state)
        self.label, self.titles, self.ended = label, ["looking for its terminal…"], ""
        self.has_keys = True
        self.feed: Feed | None = None
        self._emulator: Emulator | None = None
        self._dragged, self._dragging = dragged, False
        self._left = self._top = self._known_height = 0
        self._following = True
        self._rows: list[tuple[object, ...]] = []  # what each of the strips was made from
        self._painting: asyncio.TimerHandle | None = None
        self._rested_at = self._typed_at = 0.0

    def show(self, feed: Feed, emulator: "Emulator") -> None:
        self.feed, self._emulator = feed, emulator
        self.on_resize()

    @property
    def whole_height(self) -> int:
        """With which nothing would be cropped. 0 until that is known."""
        return self._emulator.size[1] + 1 if self._emulator and self.feed and self.feed.ready else 0

    def on_resize(self) -> None:
        if self.feed and not self.ended and self.size.width > 1 and self.size.height > 1:
            self.feed.fit(self.size.width, self.size.height - 1)
        self.state.changed()

    # Typing

    @property
    def _takes_typing(self) -> bool:
        return bool(self.feed and self.feed.ready and not self.ended and not self.state.read_only)

    def take(self, event: events.Key | events.Paste) -> None:
        if not (self.feed and self._emulator and self._takes_typing):
            return
        if isinstance(event, events.Key):
            if typed := keys.key_bytes(event, self._emulator.mode, as_tmux=self.feed.home_and_end_as_tmux):
                self._return_to_cursor(self.feed)
                self.feed.type(typed)
        elif len(text := pasted(event.text)) > PASTE_LIMIT:
            self.state.say(f"Not pasted: the limit is {PASTE_LIMIT >> 20} MiB.")
        elif text:
            self._return_to_cursor(self.feed)
            self.feed.paste(text)

    def _return_to_cursor(self, feed: Feed) -> None:
        self._following, self._typed_at = True, time.monotonic()
        if feed.back:
            feed.scroll_back(0)

    # The mouse, and scrolling

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._dragging = event.y == 0
        self.capture_mouse()
        if not self._dragging and not self.has_keys:
            self.state.act("enter_terminal")
        elif not self._dragging:
            self._pass_on(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if not self._dragging:
            self._pass_on(event)
        elif rows := self.region.y - event.screen_y:
            self._dragged(rows)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        if not self._dragging:
            self._pass_on(event)
        self._dragging = False

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:  # type: ignore[override]
        self._turn_wheel(event, -WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:  # type: ignore[override]
        self._turn_wheel(event, WHEEL_LINES)

    def _turn_wheel(self, event: events.MouseEvent, lines: int) -> None:
        event.prevent_default()
        if event.shift or event.meta or not self._pass_on(event):
            self.pan(0, lines)

    def _pass_on(self, event: events.MouseEvent) -> bool:
        """Whether the program wanted it."""
        if not (self.feed and self._emulator and self._takes_typing and self.has_keys) or self.feed.back:
            return False
        columns, rows = self._emulator.size
        x, y = clamp(self._left + event.x, 0, columns - 1), clamp(self._top + event.y - 1, 0, rows - 1)
        if report := keys.mouse_bytes(event, x, y, self._emulator.mode):
            self.feed.type(report)
        return bool(report)

    def pan(self, columns: int, lines: int) -> None:
        """Over the part that is cropped and, beyond its top, through the scrollback."""
        if not (self.feed and self._emulator):
            return
        top, lowest = self._top - self.feed.back + lines, self._lowest(self._emulator)
        self._left, self._top = self._left + columns, max(top, 0)
        self._following = lines > 0 and top >= lowest and not self._left
        if max(-top, 0) != self.feed.back:
            self.feed.scroll_back(max(-top, 0))
        self.output_changed()

    def _lowest(self, emulator: "Emulator") -> int:
        return max(emulator.size[1] - self.size.height + 1, 0)

    # Painting

    def output_changed(self) -> None:
        if self._painting is None:
            now = time.monotonic()
            delay = 0 if now < self._typed_at + ECHO_WITHIN else self._rested_at - now
            self._painting = asyncio.get_running_loop().call_later(max(delay, 0), self._paint)

    def _paint(self) -> None:
        self._painting, began = None, time.monotonic()
        if self.is_attached:
            self.redraw()
        if self.whole_height != self._known_height:
            self._known_height = self.whole_height
            self.state.changed()
        self._rested_at = began + max((time.monotonic() - began) / PAINTING_SHARE, SHORTEST_FRAME)

    def _draw(self) -> list[int]:
        (width, height), palette = self.size, self.state.palette
        if not (width and height):
            return []
        if self._drawn_for != (width, height, palette):
            self._drawn_for = width, height, palette
            self._strips, self._rows = [Strip([])] * height, [()] * height
        body = self._visible(width, height - 1)
        self.lines = [self._title(width)]
        rows: list[tuple[object, ...]] = [(self.lines[0],), *body]
        changed = [y for y, row in enumerate(rows) if row != self._rows[y]]
        self._rows = rows
        for y in changed:
            self._strips[y] = (
                _strip(*body[y - 1], width, palette) if y else palette.strip(self.lines[0], width)
            )
        return changed

    def _visible(self, width: int, height: int) -> list[tuple[list[Segment], int, int, Style]]:
        """Each row's segments, the first column shown, and the column and look of its cursor."""
        emulator = self._emulator if self.feed and self.feed.ready else None
        lines = emulator.lines() if emulator else []
        cursor = emulator.cursor if emulator and not self.ended else None
        if emulator:
            if self._following:
                self._follow(lines, cursor, width, height)
            self._top = clamp(self._top, 0, self._lowest(emulator))
            self._left = clamp(self._left, 0, max(emulator.size[0] - width, 0))
        x, y = cursor or (-1, -1)
        look = _CURSOR if self.has_keys else _RESTING_CURSOR
        return [
            (lines[row] if row < len(lines) else [], self._left, *((x, look) if row == y else (-1, _BLANK)))
            for row in range(self._top, self._top + height)
        ]

    def _follow(
        self, lines: list[list[Segment]], cursor: tuple[int, int] | None, width: int, height: int
    ) -> None:
        """Engines ask at the foot of what they have printed, so show that, unless the cursor is elsewhere."""
        written = (y for y in reversed(range(len(lines))) if any(part.text.strip() for part in lines[y]))
        foot = max(next(written, 0), cursor[1] if cursor else 0) - height + 1
        x, y = cursor or (0, foot)
        self._top = foot if y >= foot else clamp(self._top, y - height + 1, y)
        self._left = 0 if x < width else clamp(self._left, x - width + 1, x - width // 2)

    def _title(self, width: int) -> Line:
        look, key = "accent" if self.has_keys else "rule", self.state.key_for
        hints = [("leave", "leave")] if self.has_keys else [("attach", "type"), ("zoom_split", "zoom")]
        offer = joined(
            targeting([Span(key(action), "key"), Span(f" {label}", "muted")], action)
            for action, label in (hints if not self.ended else [])
        )
        long, short = self._notes(width)
        name, (full, bare) = (
            [Span(self.label, "title")],
            ([Span(t)] for t in (self.titles[0], self.titles[-1])),
        )
        choices = [
            [name, full, *long, offer], [name, full, *long], [full, *long],
            [name, bare, *short], [bare, *long], [bare, *short],
        ]  # fmt: skip
        fitting = (line for line in (joined(parts, "  ") for parts in choices) if width_of(line) <= width - 3)
        return rule(width, next(fitting, cut(joined([*short[:1], bare], " "), width - 3)), look)

    def _notes(self, width: int) -> tuple[list[Line], list[Line]]:
        """In full, and in short."""
        feed, (columns, rows) = self.feed, self._emulator.size if self._emulator else (0, 0)
        notes = []
        if self.ended:
            notes.append((f"ended: {self.ended}", "ended", "bad"))
        elif self.state.read_only:
            notes.append(("read-only", "read-only", "warning"))
        elif feed and feed.obstacle:
            notes.append((f"keys are off: {feed.obstacle}", "keys off", "warning"))
        if feed and feed.back:
            notes.append((f"{feed.back} lines back", f"↑{feed.back}", "warning"))
        elif feed and feed.ready and (columns > width or rows >= self.size.height):
            notes.append((f"part of {columns}x{rows}", "part", "muted"))
        return [[Span(long, look)] for long, _, look in notes], [
            [Span(text, look)] for _, text, look in notes
        ]


def _strip(
    segments: list[Segment], left: int, cursor: int, look: Style, width: int, palette: Palette
) -> Strip:
    if palette.ascii_only:
        segments = [Segment(to_ascii(text), style) for text, style, _ in segments]
    strip = Strip(segments if palette.colour else list(Segment.remove_color(segments)))
    strip = strip.adjust_cell_length(max(left + width, strip.cell_length), _BLANK)
    if left <= cursor < left + width:
        end = cursor + 1 + (len(strip.crop(0, cursor + 2).text) == len(strip.crop(0, cursor).text) + 1)
        marked = Strip(Segment.apply_style(strip.crop(cursor, end), post_style=look))
        strip = Strip.join([strip.crop(0, cursor), marked, strip.crop(end)])
    return strip.crop(left, left + width)
