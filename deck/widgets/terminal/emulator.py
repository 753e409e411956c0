"""The one adapter to pyghostty. Its friendly layer takes too long over a screen, so this uses the raw one."""

import weakref
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from pyghostty._ffi import ffi, lib, union_fn  # type: ignore[import-untyped]
from pyghostty.core import Terminal, init_sized  # type: ignore[import-untyped]
from rich.cells import cell_len
from rich.color import Color
from rich.segment import Segment
from rich.style import Style

from deck.model.text import clean_block

SCROLLBACK_LINES, SCROLLBACK_BYTES = 10_000, 32 << 20

# cffi cannot pass a union by value, so this has the layout of GhosttyTerminalScrollViewport without one.
ffi.cdef("typedef struct { int tag; int64_t value; uint64_t padding; } DeckScroll;")
_scroll = union_fn("ghostty_terminal_scroll_viewport", "void(*)(GhosttyTerminal, DeckScroll)")


class Cell(NamedTuple):
    text: str  # empty for the second half of a wide character
    look: tuple[int, Color | None]  # its style's number within the row, or an erased cell's background
    has_marks: bool


class Emulator:
    def __init__(self, columns: int = 80, rows: int = 24) -> None:
        self.size = columns, rows
        self.reply: Callable[[bytes], None] = lambda data: None
        self._terminal = Terminal(columns, rows, SCROLLBACK_LINES)
        self._terminal.on_reply(lambda data: self.reply(data))
        self._handle = self._terminal._t[0]
        limit = ffi.new("size_t*", SCROLLBACK_BYTES)
        lib.ghostty_terminal_set(self._handle, lib.GHOSTTY_TERMINAL_OPT_SCROLLBACK_MAX_BYTES, limit)
        self._state = self._own("GhosttyRenderState", "ghostty_render_state")
        self._rows = self._own("GhosttyRenderStateRowIterator", "ghostty_render_state_row_iterator")
        self._cells = self._own("GhosttyRenderStateRowCells", "ghostty_render_state_row_cells")
        self._view, self._style = ffi.new("GhosttyCellsView*"), init_sized("GhosttyStyle")
        self._lines: list[list[Segment]] = []

    def _own(self, kind: str, prefix: str) -> Any:
        made = ffi.new(f"{kind}*")
        getattr(lib, f"{prefix}_new")(ffi.NULL, made)
        weakref.finalize(self, getattr(lib, f"{prefix}_free"), made[0])
        return made

    def feed(self, data: bytes) -> None:
        self._terminal.feed(data)

    def resize(self, columns: int, rows: int) -> None:
        if (columns, rows) != self.size:
            self.size = columns, rows
            self._terminal.resize(columns, rows)

    def mode(self, number: int) -> bool:
        """Whether a DEC private mode is set."""
        return bool(self._terminal.mode(number))

    @property
    def cursor(self) -> tuple[int, int] | None:
        """Column and row, unless it is hidden."""
        return self._terminal.cursor if self.mode(25) and not self.back else None

    @property
    def back(self) -> int:
        """Lines scrolled back."""
        bar = self._terminal.get("scrollbar", "GhosttyTerminalScrollbar")
        return int(bar.total - bar.offset - bar.len)

    @back.setter
    def back(self, lines: int) -> None:
        tag = lib.GHOSTTY_SCROLL_VIEWPORT_DELTA if lines else lib.GHOSTTY_SCROLL_VIEWPORT_BOTTOM
        _scroll(self._handle, ffi.new("DeckScroll*", [tag, self.back - lines])[0])

    def lines(self) -> list[list[Segment]]:
        """What is in view. Only the rows that have changed are read again."""
        state, rows, y = self._state[0], self._rows, ffi.new("uint16_t*")
        lib.ghostty_render_state_update(state, self._handle)
        lib.ghostty_render_state_get(state, lib.GHOSTTY_RENDER_STATE_DATA_ROW_ITERATOR, rows)
        lines = self._lines = (self._lines + [[]] * self.size[1])[: self.size[1]]
        while lib.ghostty_render_state_row_iterator_next_dirty(rows[0], y):
            lines[y[0]] = self._read_row(rows[0])
        lib.ghostty_render_state_clean(state)
        return lines

    def _read_row(self, row: Any) -> list[Segment]:
        lib.ghostty_render_state_row_get(row, lib.GHOSTTY_RENDER_STATE_ROW_DATA_CELLS_RAW, self._view)
        lib.ghostty_render_state_row_get(row, lib.GHOSTTY_RENDER_STATE_ROW_DATA_CELLS, self._cells)
        raw = ffi.unpack(self._view.ptr, self._view.len)
        while raw and not raw[-1]:
            raw.pop()
        runs: list[tuple[list[str], Style]] = []
        last = None
        for x, (text, look, has_marks) in enumerate(map(_decode, raw)):
            if text and look != last:
                last, (number, background) = look, look
                runs.append(([], self._style_at(x) if number and not background else _plain(background)))
            if text:
                runs[-1][0].append(self._with_marks(x, text) if has_marks else text)
        return [Segment("".join(texts), style) for texts, style in runs]

    def _ask_cell(self, x: int, what: int, into: Any) -> None:
        lib.ghostty_render_state_row_cells_select(self._cells[0], x)
        lib.ghostty_render_state_row_cells_get(self._cells[0], what, into)

    def _style_at(self, x: int) -> Style:
        self._ask_cell(x, lib.GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_STYLE, self._style)
        return _style(ffi.buffer(self._style)[:])

    def _with_marks(self, x: int, base: str) -> str:
        self._ask_cell(
            x, lib.GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_GRAPHEMES_LEN, count := ffi.new("uint32_t*")
        )
        points = ffi.new("uint32_t[]", count[0])
        self._ask_cell(x, lib.GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_GRAPHEMES_BUF, points)
        # A joiner would have the next cell measured as part of this one.
        text = clean_block("".join(map(chr, points))).rstrip("\u200d")
        return text if cell_len(text) == cell_len(base) else base


@lru_cache(maxsize=1 << 16)
def _decode(cell: int) -> Cell:
    def part(name: str, kind: str) -> Any:
        lib.ghostty_cell_get(cell, getattr(lib, f"GHOSTTY_CELL_DATA_{name}"), out := ffi.new(f"{kind}*"))
        return out[0]

    content, wide = part("CONTENT_TAG", "int"), part("WIDE", "int")
    if content == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_PALETTE:
        return Cell(" ", (0, Color.from_ansi(part("COLOR_PALETTE", "uint8_t"))), False)
    if content == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_RGB:
        return Cell(" ", (0, _rgb(part("COLOR_RGB", "GhosttyColorRgb"))), False)
    width = {lib.GHOSTTY_CELL_WIDE_WIDE: 2, lib.GHOSTTY_CELL_WIDE_SPACER_TAIL: 0}.get(wide, 1)
    text = clean_block(chr(part("CODEPOINT", "uint32_t") or 32)) if width else ""
    if cell_len(text) != width:  # the columns stay in line even where the two tables of widths differ
        text = (text if 0 < cell_len(text) < width else "\ufffd").ljust(width)
    has_marks = content == lib.GHOSTTY_CELL_CONTENT_CODEPOINT_GRAPHEME
    return Cell(text, (part("STYLE_ID", "uint16_t"), None), has_marks)


def _rgb(value: Any) -> Color:
    return Color.from_rgb(value.r, value.g, value.b)


def _colour(colour: Any) -> Color | None:
    if colour.tag == lib.GHOSTTY_STYLE_COLOR_PALETTE:
        return Color.from_ansi(colour.value.palette)
    return _rgb(colour.value.rgb) if colour.tag == lib.GHOSTTY_STYLE_COLOR_RGB else None


@lru_cache(maxsize=256)
def _plain(background: Color | None) -> Style:
    return Style(bgcolor=background)


@lru_cache(maxsize=4096)
def _style(struct: bytes) -> Style:
    s = ffi.from_buffer("GhosttyStyle*", struct)
    return Style(
        color=_colour(s.fg_color), bgcolor=_colour(s.bg_color), bold=s.bold or None, dim=s.faint or None,
        italic=s.italic or None, underline=bool(s.underline) or None, blink=s.blink or None,
        reverse=s.inverse or None, conceal=s.invisible or None, strike=s.strikethrough or None,
        overline=s.overline or None,
    )  # fmt: skip
