"""The Spend view's plot and rows."""

from collections.abc import Sequence
from typing import NamedTuple

from deck.analysis.cost.periods import periods_between
from deck.analysis.cost.usage import UsageRow
from deck.history.spend.messages import Tally
from deck.present import units
from deck.widgets.kit.line import BARS, Line, Span, Target, cut, fit, spread

AXIS_WIDTH = 9
WIDEST_COLUMN = 10


class Measure(NamedTuple):
    """What the length of a bar stands for."""

    in_tokens: bool

    def of(self, totals: Tally) -> float:
        return totals.tokens.total if self.in_tokens else totals.cost

    def text(self, value: float) -> str:
        if self.in_tokens:
            return units.count(value)
        return units.dollars(value) if value < 1e5 else f"${units.count(value)}"


def dollars(totals: Tally) -> str:
    return units.dollars(totals.cost, int(totals.unpriced_tokens))


def cache_share(totals: Tally) -> str:
    """Of what was put to the model. A bare total does not say."""
    context = totals.tokens.context
    return f"{int(100 * totals.cache_read / context)}%" if context else "?"


def plot(
    rows: Sequence[UsageRow], period: str, measure: Measure, size: tuple[int, int], chosen: str | None
) -> list[Line]:
    """A column for each period. With `chosen`, it is kept in view, and a click chooses another."""
    (width, height), dated = size, {row.name: row.totals for row in rows if row.name}
    starts = [row.start for row in rows if row.name]
    names = [name for name, _, _ in periods_between(period, min(starts), max(starts))] if starts else []
    room = width - AXIS_WIDTH - 1
    if not names or room < 1:
        return [[] for _ in range(height)]
    pages_back = (len(names) - 1 - names.index(chosen)) // room if chosen in dated else 0
    end = max(len(names) - pages_back * room, min(room, len(names)))
    names = names[max(end - room, 0) : end]
    step = min(room // len(names), WIDEST_COLUMN)
    bar, values = max(step - 1, 1), [measure.of(dated[name]) if name in dated else 0 for name in names]
    top, levels = max(values), height - 2
    eighths = [max(round(value / top * levels * 8), 1) if value else 0 for value in values]
    looks = ["accent" if chosen in (None, name) else "muted" for name in names]
    targets: list[Target] = [
        ("choose", name) if chosen is not None and name in dated else "" for name in names
    ]
    lines: list[Line] = []
    for level in reversed(range(levels)):
        label = measure.text(top) if level == levels - 1 and top else ""
        cells = [(BARS[min(max(size - level * 8, 0), 8)] * bar).ljust(step) for size in eighths]
        axis = [Span(f"{label:>{AXIS_WIDTH - 2}} ", "muted"), Span("│", "rule")]
        lines.append([*axis, *map(Span, cells, looks, targets)])
    base = [Span(" " * (AXIS_WIDTH - 1) + "└", "rule")]
    for name in names:
        is_partial = name in dated and dated[name].unpriced_tokens and not measure.in_tokens
        mark = Span("?", "warning") if is_partial else Span("─", "rule")
        mark = Span("▲", "accent") if name == chosen else mark
        base += [Span("─" * (bar // 2), "rule"), mark, Span("─" * (step - 1 - bar // 2), "rule")]
    ends = [Span(names[0], "muted")], [Span(names[-1] if len(names) > 1 else "", "muted")]
    span = min(max(step * len(names), 22), room)
    return [*lines, base, [Span(" " * AXIS_WIDTH), *spread(*ends, span)]]


class Columns(NamedTuple):
    """The widths of a table's name and bar, and whether there is room for every figure."""

    name: int
    bar: int
    is_full: bool

    @classmethod
    def within(cls, width: int, longest_name: int) -> "Columns":
        is_full = width >= 56
        room = width - (27 if is_full else 13)
        name = max(min(longest_name, room - room // 4 - 1), 1)
        return cls(name, max(room - name - 1, 0), is_full)

    def heading(self, name: str, measure: Measure) -> Line:
        figures = self._figures("cost", "tokens", "cache", measure)
        room = self.name + 1 + self.bar
        legend = [Span("· from cache", "muted")] if measure.in_tokens and room > len(name) + 14 else []
        return [Span(" "), *spread([Span(name, "muted")], legend, room), Span(figures, "muted")]

    def row(self, name: Line, totals: Tally, measure: Measure, most: float) -> Line:
        value = measure.of(totals)
        length = max(round(value / most * self.bar), 1) if value and self.bar else 0
        cached = round(length * totals.cache_read / value) if measure.in_tokens and value else 0
        bar = [Span("■" * (length - cached), "accent"), Span("·" * cached, "accent")]
        figures = self._figures(
            dollars(totals), units.count(totals.tokens.total), cache_share(totals), measure
        )
        return [Span(" "), *fit(cut(name, self.name), self.name + 1), *fit(bar, self.bar), Span(figures)]

    def _figures(self, cost: str, tokens: str, cache: str, measure: Measure) -> str:
        if self.is_full:
            return f"{cost:>11}{tokens:>8}{cache:>6}"
        return f"{tokens if measure.in_tokens else cost:>11}"
