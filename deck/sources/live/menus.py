"""Reads a numbered menu from a screen, so that a key is chosen by its label and never by its place."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from deck.sources.live.answers import UNKNOWN_SCREEN
from deck.sources.live.terminal import Unproven

_ITEM = re.compile(r" *(?P<mark>[❯›] )? *(?P<number>\d)\. (?P<label>.*)")


class Item(NamedTuple):
    number: int
    label: str  # with the rows that go on below it
    row: int
    selected: bool

    @property
    def key(self) -> bytes:
        return str(self.number).encode()


class Menu(NamedTuple):
    items: list[Item]
    column: int  # of the numbers
    end: int  # the row after its last

    @property
    def top(self) -> int:
        return self.items[0].row

    @property
    def selected(self) -> Item:
        return next(item for item in self.items if item.selected)

    def find(self, pattern: str) -> Item | None:
        """The one item whose whole label matches."""
        found = [item for item in self.items if re.fullmatch(pattern, item.label)]
        return found[0] if len(found) == 1 else None

    def rule(self, pattern: str) -> str:
        """What the item that matches would allow from now on: its group `rule`. Empty if there is none."""
        return re.sub(pattern, r"\g<rule>", found.label) if (found := self.find(pattern)) else ""

    def item(self, pattern: str) -> Item:
        if (found := self.find(pattern)) is None:
            raise Unproven(UNKNOWN_SCREEN)
        return found


def last_menu(rows: Sequence[str]) -> Menu:
    """The menu around the lowest selected item. Raises Unproven if there is none."""
    matches = [_ITEM.fullmatch(row) for row in rows]
    marked = [(row, found) for row, found in enumerate(matches) if found and found["mark"]]
    if not marked:
        raise Unproven(UNKNOWN_SCREEN)
    selected, column = marked[-1][0], marked[-1][1].start("number")
    numbered = {row: found for row, found in enumerate(matches) if found and found.start("number") == column}
    top = max(
        (row for row, found in numbered.items() if row <= selected and found["number"] == "1"), default=-1
    )
    items: list[Item] = []
    end = top
    while 0 <= end < len(rows):
        if found := numbered.get(end):
            items.append(Item(int(found["number"]), found["label"].strip(), end, bool(found["mark"])))
        elif rows[end].startswith(" " * (column + 1)):
            items[-1] = items[-1]._replace(label=f"{items[-1].label} {rows[end].strip()}")
        else:
            break
        end += 1
    in_order = [item.number for item in items] == list(range(1, len(items) + 1))
    if not in_order or [item.row for item in items if item.selected] != [selected]:
        raise Unproven(UNKNOWN_SCREEN)
    return Menu(items, column, end)
