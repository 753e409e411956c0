"""Every key, and what the glyphs mean."""

from collections.abc import Mapping, Sequence

from deck.model.status import GLYPHS, MEANINGS
from deck.widgets.line import Line, Span, fit, wrap
from deck.widgets.sheet import Sheet
from deck.widgets.state import DeckState

COLUMN = 60


class Help(Sheet):
    def __init__(self, state: DeckState, groups: Mapping[str, Sequence[tuple[str, str]]]) -> None:
        """`groups` holds keys and what they do."""
        super().__init__(state)
        statuses = [(f"{GLYPHS[status]} {status}", meaning) for status, meaning in MEANINGS.items()]
        self._groups = {
            **groups,
            "Statuses": [*statuses, ("~", "inferred, not proven: the detail panel says why")],
        }

    def content(self, width: int) -> list[Line]:
        count = max(width // COLUMN, 1)
        each, keys = width // count, 14 if width >= 48 else 11
        columns: list[list[Line]] = [[] for _ in range(count)]
        for title, entries in self._groups.items():
            column = min(columns, key=len)
            column.append([Span(" "), Span(title, "title underline")])
            for key, meaning in entries:
                for number, row in enumerate(wrap(meaning, each - keys - 2)):
                    column.append([*fit([Span("" if number else f" {key}", "key")], keys), Span(f" {row}")])
            column.append([])
        rows = range(max(map(len, columns)))
        return [
            [s for column in columns for s in fit(column[y] if y < len(column) else [], each)] for y in rows
        ]
