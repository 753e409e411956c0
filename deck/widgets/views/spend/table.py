"""A list of bars with a cursor, which keeps to its row as the figures change."""

from collections.abc import Callable, Sequence

from deck.analysis.cost.usage import UsageRow
from deck.widgets.kit.line import Line, clickable, fit, tinted, width_of
from deck.widgets.views.spend.charts import Columns, Measure


class BarTable:
    def __init__(self, click_action: str) -> None:
        self._click_action = click_action
        self._rows: Sequence[UsageRow] = ()
        self._positions: dict[str, int] = {}
        self._most: dict[Measure, float] = {}
        self._top, self._height = 0, 12
        self.chosen: str | None = None  # by name; None for the first

    def show(self, rows: Sequence[UsageRow]) -> None:
        if rows != self._rows:
            self._rows, self._positions = rows, {row.name: position for position, row in enumerate(rows)}
            self._most = {}

    @property
    def _cursor(self) -> int:
        return 0 if self.chosen is None else self._positions.get(self.chosen, 0)

    @property
    def current(self) -> UsageRow | None:
        return self._rows[self._cursor] if self._rows else None

    @property
    def in_view(self) -> Sequence[UsageRow]:
        """At the height that it was last drawn."""
        cursor, height = self._cursor, self._height
        self._top = max(min(self._top, cursor, len(self._rows) - height), cursor - height + 1, 0)
        return self._rows[self._top : self._top + height]

    def move(self, lines: int) -> None:
        if self._rows:
            self.chosen = self._rows[min(max(self._cursor + lines, 0), len(self._rows) - 1)].name

    def draw(
        self,
        heading: str,
        name_of: Callable[[UsageRow], Line],
        measure: Measure,
        size: tuple[int, int],
        look: str,
    ) -> list[Line]:
        """`look` is that of the cursor's row."""
        width, self._height, cursor = size[0], max(size[1] - 1, 1), self._cursor
        if measure not in self._most:
            self._most[measure] = max((measure.of(row.totals) for row in self._rows), default=0)
        names = list(map(name_of, self.in_view))
        columns = Columns.within(width, max(map(width_of, names), default=0))
        lines = [columns.heading(heading, measure)]
        for position, (row, name) in enumerate(zip(self.in_view, names, strict=True), self._top):
            line = fit(columns.row(name, row.totals, measure, self._most[measure]), width)
            lines.append(
                clickable(tinted(line, look) if position == cursor else line, (self._click_action, row.name))
            )
        return lines
