"""Which part of a terminal is shown, when there is no room for all of it."""

from collections.abc import Sequence
from itertools import groupby

from textual.geometry import clamp

GAP = -1  # in place of a row's number: blank rows are left out here
SHORTEST_GAP = 4


class Crop:
    def __init__(self) -> None:
        self.left = self.top = self.lowest = 0
        self.following = True  # the cursor, until the user pans
        self.rows: list[int] = []  # the terminal's rows that are in view

    def place(
        self, blank: Sequence[bool], columns: int, cursor: tuple[int, int] | None, room: tuple[int, int]
    ) -> None:
        """`blank` says of each of the terminal's rows whether it is."""
        width, height = room
        used = [not empty or bool(cursor and cursor[1] == y) for y, empty in enumerate(blank)]
        end = next((y + 1 for y in reversed(range(len(used))) if used[y]), 0)
        order = _without_gap(used[:end], end - height)
        self.lowest = max(len(order) - height, 0)
        if self.following:
            # Engines ask at the foot of what they have printed, so show that, unless the cursor is elsewhere.
            x, y = (cursor[0], order.index(cursor[1])) if cursor and cursor[1] in order else (0, self.lowest)
            self.top = self.lowest if y >= self.lowest else clamp(self.top, y - height + 1, y)
            self.left = 0 if x < width else clamp(self.left, x - width + 1, x - width // 2)
        self.top, self.left = clamp(self.top, 0, self.lowest), clamp(self.left, 0, max(columns - width, 0))
        self.rows = [*order, *range(end, len(used))][self.top : self.top + height]

    def pan(self, columns: int, lines: int, back: int) -> int:
        """Beyond the top lies the scrollback. Returns how far back to be now."""
        top = self.top - back + lines
        self.left, self.top = max(self.left + columns, 0), max(top, 0)
        self.following = lines > 0 and top >= self.lowest and not self.left
        return max(-top, 0)


def _without_gap(used: list[bool], excess: int) -> list[int]:
    """An engine keeps its input at the bottom and its words at the top, and both should show."""
    rows = list(range(len(used)))
    gap = max(
        (list(run) for is_used, run in groupby(rows, used.__getitem__) if not is_used), key=len, default=[]
    )
    if excess > 0 and len(gap) >= SHORTEST_GAP:
        rows[gap[0] : gap[0] + min(excess + 1, len(gap))] = [GAP]
    return rows
