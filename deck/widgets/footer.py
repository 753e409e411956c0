"""The keys that do something now, or a message."""

from collections.abc import Callable

from deck.widgets.line import Line, Span, fit, joined, tinted, width_of
from deck.widgets.panel import Panel
from deck.widgets.state import DeckState

Hint = tuple[str, str, str]  # an action, its keys and its label


class Footer(Panel):
    def __init__(self, state: DeckState, hints: Callable[[], list[Hint]]) -> None:
        """`hints` gives the most useful first. The last is always shown."""
        super().__init__(state)
        self._hints = hints

    def draw(self, width: int, height: int) -> list[Line]:
        text, look, until = self.state.message
        if text and (self.state.step or self.state.now() < until):
            self.state.redraw_in(until - self.state.now())
            return [tinted(fit([Span(f" {text}", look)], width), "band")]
        hints = [
            [Span(keys, "key", action), Span(f" {label}", "muted", action)]
            for action, keys, label in self._hints()
        ]
        gap = "   " if width >= 72 else "  "
        while len(hints) > 1 and width_of(joined(hints, gap)) >= width:
            del hints[-2]
        return [tinted(fit([Span(" "), *joined(hints, gap)], width), "band")]
