"""The keys that do something now, or a message."""

from collections.abc import Callable
from typing import NamedTuple

from deck.widgets.kit.line import Line, Span, clipped, fit, joined, tinted, width_of
from deck.widgets.panel import Panel
from deck.widgets.state import DeckState


class Hint(NamedTuple):
    action: str
    keys: str
    label: str


class Footer(Panel):
    WATCHES = (*Panel.WATCHES, "message")

    def __init__(self, state: DeckState, hints: Callable[[], list[Hint]]) -> None:
        """`hints` gives the most useful first. The last is always shown."""
        super().__init__(state)
        self._hints = hints

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda screen: self.invalidate(), immediate=True)

    def wanted_height(self, width: int, most: int) -> int:
        return len(self._message(width, most)) or 1

    def _message(self, width: int, height: int) -> list[Line]:
        text, look, until = self.state.message
        if not text or (not self.state.step and self.state.now() >= until):
            return []
        self.state.redraw_in(until - self.state.now())
        return clipped(text, width, height, look)

    def draw(self, width: int, height: int) -> list[Line]:
        if message := self._message(width, height):
            return [tinted(fit(line, width), "band") for line in message]
        hints = [
            [Span(keys, "key", action), Span(f" {label}", "muted", action)]
            for action, keys, label in self._hints()
        ]
        gap = "   " if width >= 72 else "  "
        while len(hints) > 1 and width_of(joined(hints, gap)) >= width:
            del hints[-2]
        return [tinted(fit([Span(" "), *joined(hints, gap)], width), "band")]
