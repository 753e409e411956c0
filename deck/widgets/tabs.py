"""The views, and what narrows them."""

from collections.abc import Sequence
from math import inf

from deck.model import units
from deck.widgets.line import Line, Span, first_that_fits, joined, spread, width_of
from deck.widgets.panel import Panel
from deck.widgets.state import DeckState


class Tabs(Panel):
    def __init__(self, state: DeckState, views: Sequence[str]) -> None:
        super().__init__(state)
        self._views = views

    def draw(self, width: int, height: int) -> list[Line]:
        right = [*joined(self._narrowing(), "  "), Span(" ")]
        choices = (
            [Span(" "), *joined((self._tab(v, named) for v in self._views), "  ")] for named in (True, False)
        )
        left = first_that_fits(choices, width - min(width_of(right), width // 3))
        fits = width_of(left) + width_of(right) < width
        return [spread(left, right, width) if fits else [*left, Span("  "), *right]]

    def _tab(self, view: str, named: bool) -> Line:
        key, target = self.state.key_for(f"view_{view}"), f"view_{view}"
        if view == self.state.view:
            return [Span(f"{key} ", "key", target), Span(view.title(), "title underline", target)]
        return [Span(key, "faint", target), Span(f" {view.title()}" * named, "muted", target)]

    def _narrowing(self) -> list[Line]:
        state = self.state
        window = (
            "all history" if state.window == inf else f"last {units.age(state.window).replace('1d', '24h')}"
        )
        return [
            [Span(f"/{state.query.text}", "match", "filter")] if state.query else [],
            [Span(f"by {state.sort}", "accent", "sort")] if state.sort != "start" else [],
            [Span(state.title, "muted")] if state.title else [Span(window, "faint", "window")],
        ]
