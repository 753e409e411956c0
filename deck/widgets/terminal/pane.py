"""A terminal under a title. One that is larger than the pane is cropped, and follows its cursor."""

import asyncio
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import clamp
from textual.message import Message
from textual.reactive import var
from textual.strip import Strip

from deck.control.display import PASTE_LIMIT, TerminalBackend, pasted
from deck.model.text import brief
from deck.widgets.kit.colours import ColourScheme, to_ascii
from deck.widgets.kit.line import Line, Span, clickable, cut, joined, rule, width_of
from deck.widgets.messages import RunAction
from deck.widgets.panel import WHEEL_LINES, Panel
from deck.widgets.state import DeckState
from deck.widgets.terminal import keys
from deck.widgets.terminal.crop import GAP, Crop

if TYPE_CHECKING:
    from deck.widgets.terminal.emulator import Emulator

PAINTING_SHARE = 0.15  # of the time, at most, while output keeps coming
SHORTEST_FRAME = 1 / 60
ECHO_WITHIN = 0.1  # output this soon after a key is painted at once
OPENING = "opening…"
_CURSOR, _RESTING_CURSOR, _BLANK = Style(reverse=True), Style(underline=True), Style()
_GAP = [Segment(" ┊", Style(dim=True))]


class TerminalPane(Panel, can_focus=True):
    WATCHES = ("tick", "colours")

    has_keys = var(True, init=False)  # typing goes to the program, unless a dialog is open

    class Clicked(Message):
        """While it did not have the keys."""

    class SizeFound(Message):
        """`whole_height` has changed."""

    @dataclass
    class Dragged(Message):
        rows: int  # the height to which its title was pulled

    def __init__(self, state: DeckState, label: str) -> None:
        super().__init__(state)
        self.label, self.titles, self.ended = label, [OPENING], ""
        self.backend: TerminalBackend | None = None
        self._emulator: Emulator | None = None
        self._dragging = False
        self._crop, self._known_height = Crop(), 0
        self._rows: list[tuple[object, ...]] = []  # what each of the strips was made from
        self._painting: asyncio.TimerHandle | None = None
        self._rested_at = self._typed_at = 0.0

    def show(self, backend: TerminalBackend, emulator: "Emulator") -> None:
        self.backend, self._emulator = backend, emulator
        self.on_resize()
        self.invalidate()

    @property
    def whole_height(self) -> int:
        """With which nothing would be cropped. 0 until that is known."""
        return self._emulator.size[1] + 1 if self._emulator and self.backend and self.backend.ready else 0

    def on_resize(self) -> None:
        if self.backend and not self.ended and self.size.width > 1 and self.size.height > 1:
            self.backend.fit(self.size.width, self.size.height - 1)

    def watch_has_keys(self) -> None:
        self.invalidate()

    # Typing

    @property
    def _takes_typing(self) -> bool:
        return bool(self.backend and self.backend.ready and not self.ended and not self.state.read_only)

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        is_leaving = (
            event.key == "ctrl+right_square_bracket" or self.state.keymap.action_for(event.key) == "leave"
        )
        if is_leaving or (event.key == "escape" and (self.ended or self.backend is None)):
            self.post_message(RunAction("leave"))
        elif self.backend and self._emulator and self._takes_typing:
            typed = keys.key_bytes(event, self._emulator.mode, as_tmux=self.backend.home_and_end_as_tmux)
            if typed:
                self._return_to_cursor(self.backend)
                self.backend.type(typed)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if not (self.backend and self._takes_typing):
            return
        if len(text := pasted(event.text)) > PASTE_LIMIT:
            self.state.say(f"Not pasted: the limit is {PASTE_LIMIT >> 20} MiB.")
        elif text:
            self._return_to_cursor(self.backend)
            self.backend.paste(text)

    def _return_to_cursor(self, backend: TerminalBackend) -> None:
        self._crop.following, self._typed_at = True, time.monotonic()
        if backend.back:
            backend.scroll_back(0)

    # The mouse, and scrolling

    def on_mouse_down(self, event: events.MouseDown) -> None:
        event.stop()
        self._dragging = event.y == 0
        self.capture_mouse()
        if not self._dragging and not self.has_keys:
            self.post_message(self.Clicked())
        elif not self._dragging:
            self._pass_on(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if not event.button:  # it may have been let go elsewhere
            self._dragging = False
            self.release_mouse()
        if self._dragging:
            self.post_message(self.Dragged(self.region.bottom - event.screen_y))
        else:
            self._pass_on(event)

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
        if (
            not (self.backend and self._emulator and self._takes_typing and self.has_keys)
            or self.backend.back
        ):
            return False
        crop = self._crop
        x = clamp(crop.left + event.x, 0, self._emulator.size[0] - 1)
        y = max(crop.rows[: max(event.y, 1)], default=0)
        if report := keys.mouse_bytes(event, x, y, self._emulator.mode):
            self.backend.type(report)
        return bool(report)

    def pan(self, columns: int, lines: int) -> None:
        """Over the part that is cropped and, beyond its top, through the scrollback."""
        if self.backend:
            if (back := self._crop.pan(columns, lines, self.backend.back)) != self.backend.back:
                self.backend.scroll_back(back)
            self.output_changed()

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
            self.post_message(self.SizeFound())
        self._rested_at = began + max((time.monotonic() - began) / PAINTING_SHARE, SHORTEST_FRAME)

    def update_strips(self) -> list[int]:
        with self.state.faults.contained(type(self).__name__):
            return self._draw_rows()
        return []

    def _draw_rows(self) -> list[int]:
        (width, height), colours = self.size, self.state.colours
        if not (width and height):
            return []
        if self._drawn_for != (width, height, colours):
            self._drawn_for = width, height, colours
            self._strips, self._rows = [Strip([])] * height, [()] * height
        body = self._visible(width, height - 1)
        self.lines = [self._title(width)]
        rows: list[tuple[object, ...]] = [(self.lines[0],), *body]
        changed = [y for y, row in enumerate(rows) if row != self._rows[y]]
        self._rows = rows
        for y in changed:
            self._strips[y] = (
                _strip(*body[y - 1], width, colours) if y else colours.strip(self.lines[0], width)
            )
        return changed

    def _visible(self, width: int, height: int) -> list[tuple[list[Segment], int, int, Style]]:
        """Each row's segments, the first column shown, and the column and look of its cursor."""
        emulator, crop, shown = self._emulator, self._crop, []
        if emulator and self.backend and self.backend.ready:
            lines, cursor = emulator.lines(), None if self.ended else emulator.cursor
            blank = [not self.backend.back and not any(part.text.strip() for part in line) for line in lines]
            crop.place(blank, emulator.size[0], cursor, (width, height))
            (x, y), look = cursor or (-1, -1), _CURSOR if self.has_keys else _RESTING_CURSOR
            shown = [
                (_GAP, 0, -1, _BLANK) if row == GAP else (lines[row], crop.left, x if row == y else -1, look)
                for row in crop.rows
            ]
        return shown + [([], 0, -1, _BLANK)] * (height - len(shown))

    def _title(self, width: int) -> Line:
        look, key = "accent" if self.has_keys else "rule", self.state.key_for
        hints = [("leave", "leave")] if self.has_keys else [("attach", "type"), ("zoom_split", "zoom")]
        offer = joined(
            clickable([Span(key(action), "key"), Span(f" {label}", "muted")], action)
            for action, label in (hints if not self.ended else [])
        )
        long, short = self._notes(width)
        name = [Span(brief(self.label, 40), "title")] if self.label else []
        titles = self.titles if self.ended or (self.backend and self.backend.ready) else [OPENING]
        full, bare = [Span(titles[0])], [Span(titles[-1])]
        choices = [
            [name, full, *long, offer], [name, full, *long], [full, *long],
            [name, bare, *short], [bare, *long], [bare, *short],
        ]  # fmt: skip
        fitting = (line for line in (joined(parts, "  ") for parts in choices) if width_of(line) <= width - 3)
        return rule(width, next(fitting, cut(joined([*short[:1], bare], " "), width - 3)), look)

    def _notes(self, width: int) -> tuple[list[Line], list[Line]]:
        """In full, and in short."""
        backend, (columns, rows) = self.backend, self._emulator.size if self._emulator else (0, 0)
        notes = []
        if self.ended:
            notes.append((f"ended: {self.ended}", "ended", "bad"))
        elif self.state.read_only:
            notes.append(("read-only", "read-only", "warning"))
        elif backend and backend.obstacle:
            notes.append((f"keys are off: {backend.obstacle}", "keys off", "warning"))
        if backend and backend.back:
            notes.append((f"{backend.back} lines back", f"↑{backend.back}", "warning"))
        elif backend and backend.ready and (columns > width or rows >= self.size.height):
            notes.append((f"part of {columns}x{rows}", "part", "muted"))
        in_full = [[Span(text, look)] for text, _, look in notes]
        return in_full, [[Span(text, look)] for _, text, look in notes]


def _strip(
    segments: list[Segment], left: int, cursor: int, look: Style, width: int, colours: ColourScheme
) -> Strip:
    if colours.ascii_only:
        segments = [Segment(to_ascii(text), style) for text, style, _ in segments]
    strip = Strip(segments if colours.colour else list(Segment.remove_color(segments)))
    strip = strip.adjust_cell_length(max(left + width, strip.cell_length), _BLANK)
    if left <= cursor < left + width:
        end = cursor + 1 + (len(strip.crop(0, cursor + 2).text) == len(strip.crop(0, cursor).text) + 1)
        marked = Strip(Segment.apply_style(strip.crop(cursor, end), post_style=look))
        strip = Strip.join([strip.crop(0, cursor), marked, strip.crop(end)])
    return strip.crop(left, left + width)
