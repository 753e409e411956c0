"""The views, and what narrows them."""

from collections.abc import Sequence
from math import inf

from deck.present import units
from deck.widgets.line import Line, Span, cut, first_that_fits, joined, spread, width_of
from deck.widgets.panel import Panel
from deck.widgets.state import DeckState


class Tabs(Panel):
    def __init__(self, state: DeckState, views: Sequence[str]) -> None:
        super().__init__(state)
        self._views = views

    def draw(self, width: int, height: int) -> list[Line]:
        here, narrowing = [Span(" "), *self._tab(self.state.view, True)], self._narrowing()
        right = [*joined([*narrowing, self._range()], "  "), Span(" ")]
        named, bare = (
            [Span(" "), *joined((self._tab(view, named) for view in self._views), "  ")]
            for named in (True, False)
        )
        if width_of(named) + min(width_of(right), width // 3) < width:
            return [spread(named, cut(right, width - width_of(named) - 2), width)]
        if width_of(bare) + width_of(right) < width:
            return [spread(bare, right, width)]
        return [first_that_fits((joined([left, *narrowing], "  ") for left in (bare, here)), width)]

    def _tab(self, view: str, named: bool) -> Line:
        key, target = self.state.key_for(f"view_{view}"), f"view_{view}"
        if view == self.state.view:
            return [Span(f"{key} ", "key", target), Span(view.title(), "title underline", target)]
        return [Span(key, "faint", target), Span(f" {view.title()}" * named, "muted", target)]

    def _narrowing(self) -> list[Line]:
        state = self.state
        return [
            [Span(f"/{state.query.text}", "match", "filter")] if state.query else [],
            [Span(f"by {state.sort}", "accent", "sort")] if state.sort != "start" else [],
        ]

    def _range(self) -> Line:
        state = self.state
        if state.title:
            return [Span(state.title, "muted")]
        if state.window == inf:
            return [Span("all history", "faint", "window")]
        last = units.age(state.window) if state.window >= 2 * 86_400 else units.duration(state.window)
        return [Span(f"last {'24h' if last == '1d' else last}", "faint", "window")]
