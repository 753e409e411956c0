"""A panel of text that scrolls."""

from deck.widgets.line import Line, Span, spread
from deck.widgets.panel import Mover


class Sheet(Mover):
    top = 0

    def content(self, width: int) -> list[Line]:
        raise NotImplementedError

    def move(self, lines: int) -> None:
        self.top += lines

    def draw(self, width: int, height: int) -> list[Line]:
        lines = self.content(width)
        self.top = max(min(self.top, len(lines) - height), 0)
        shown = lines[self.top : self.top + height]
        if (below := len(lines) - self.top - height) > 0:
            key = "" if self.active else f"{self.state.key_for('detail')} "
            shown[-1] = spread([], [Span(f"{key}↓ {below + 1} more ", "faint")], width)
        return shown
