"""A grid of cells to draw on in any order, for views that are pictures, and lines in braille dots."""

from itertools import groupby

from msgspec.structs import astuple
from rich.cells import cell_len, split_graphemes

from deck.widgets.kit.line import Line, Span, Target, cut

_BLANK: tuple[str, Target] = ("", "")

Point = tuple[int, int]

_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))  # two across and four down to a cell


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._glyphs = [[" "] * width for _ in range(height)]  # the second cell of a wide one is empty
        self._looks = [[_BLANK] * width for _ in range(height)]  # each with its target

    def glyph(self, x: int, y: int) -> str:
        return self._glyphs[y][x] if 0 <= x < self.width and 0 <= y < self.height else ""

    def put(self, x: int, y: int, glyph: str, look: str = "", target: Target = "") -> None:
        """One cell. It spares wide characters, since half of one cannot be drawn."""
        if 0 <= x < self.width and 0 <= y < self.height:
            row = self._glyphs[y]
            if row[x] and (x + 1 == self.width or row[x + 1]):
                row[x], self._looks[y][x] = glyph, (look, target or self._looks[y][x][1])

    def stroke(self, first: int, last: int, y: int, glyph: str, look: str) -> None:
        """The cells from `first` to `last`, which hold no wide character and share one target."""
        if 0 <= y < self.height and 0 <= first <= (last := min(last, self.width - 1)):
            size = last + 1 - first
            self._glyphs[y][first : last + 1] = [glyph] * size
            self._looks[y][first : last + 1] = [(look, self._looks[y][first][1])] * size

    def write(self, x: int, y: int, line: Line) -> None:
        """Clipped at the edges."""
        if not 0 <= y < self.height:
            return
        cells, looks = list[str](), list[tuple[str, Target]]()
        for text, look, target in map(astuple, cut(line, self.width - x)):
            found = list(text) if text.isascii() else _cells(text)
            cells += found
            looks += [(look, target)] * len(found)
        cells, looks, x, row = cells[max(-x, 0) :], looks[max(-x, 0) :], max(x, 0), self._glyphs[y]
        if cells:
            if not row[x]:
                row[x - 1] = " "
            if x + len(cells) < self.width and not row[x + len(cells)]:
                row[x + len(cells)] = " "
            row[x : x + len(cells)] = [cells[0] or " ", *cells[1:]]
            self._looks[y][x : x + len(cells)] = looks

    def lines(self) -> list[Line]:
        lines = []
        for glyphs, looks in zip(self._glyphs, self._looks, strict=True):
            line, x = [], 0
            for look, run in groupby(looks):
                size = len(list(run))
                line.append(Span("".join(glyphs[x : x + size]), *look))
                x += size
            lines.append(line)
        return lines


def _cells(text: str) -> list[str]:
    if cell_len(text) == len(text) and max(text) < "\u2e80":
        return list(text)
    spans, _ = split_graphemes(text)
    return [cell for start, end, size in spans if size for cell in (text[start:end], *[""] * (size - 1))]


def dots_between(start: Point, end: Point, every: int = 1) -> dict[Point, int]:
    """From the middle of one cell to the middle of another: each cell's dots. `every` thins them out."""
    x, y = start[0] * 2, start[1] * 4 + 2
    dx, dy = (end[0] - start[0]) * 2, (end[1] - start[1]) * 4
    steps, cells = max(abs(dx), abs(dy), 1), dict[Point, int]()
    for step in range(0, steps + 1, every):
        px, py = x + round(dx * step / steps), y + round(dy * step / steps)
        cell = px >> 1, py >> 2
        cells[cell] = cells.get(cell, 0) | _DOTS[px & 1][py & 3]
    return cells


def glyph_of(dots: int) -> str:
    return chr(0x2800 + dots)


def dots_of(glyph: str) -> int:
    return ord(glyph) - 0x2800 if "\u2800" <= glyph <= "\u28ff" else 0
