"""Lines in braille dots: two across and four down to a cell."""

Cell = tuple[int, int]

_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


def dots_between(start: Cell, end: Cell, every: int = 1) -> dict[Cell, int]:
    """From the middle of one cell to the middle of another: each cell's dots. `every` thins them out."""
    x, y = start[0] * 2, start[1] * 4 + 2
    dx, dy = (end[0] - start[0]) * 2, (end[1] - start[1]) * 4
    steps, cells = max(abs(dx), abs(dy), 1), dict[Cell, int]()
    for step in range(0, steps + 1, every):
        px, py = x + round(dx * step / steps), y + round(dy * step / steps)
        cell = px >> 1, py >> 2
        cells[cell] = cells.get(cell, 0) | _DOTS[px & 1][py & 3]
    return cells


def glyph_of(dots: int) -> str:
    return chr(0x2800 + dots)


def dots_of(glyph: str) -> int:
    return ord(glyph) - 0x2800 if "\u2800" <= glyph <= "\u28ff" else 0
