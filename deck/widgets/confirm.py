"""A question that one key answers, just above the footer."""

from collections.abc import Mapping

from deck.widgets.line import Line, Span, fit, joined, paragraph, tinted
from deck.widgets.panel import Panel
from deck.widgets.state import DeckState


class Confirm(Panel):
    def __init__(self, state: DeckState, question: str, choices: Mapping[str, str], width: int) -> None:
        """`choices` gives each key's meaning."""
        super().__init__(state)
        self._question, self._choices = question, {**choices, "n": "no"}
        self.styles.height = len(self.draw(width, 0))

    def draw(self, width: int, height: int) -> list[Line]:
        offers = [[Span(key, "key"), Span(f" {label}")] for key, label in self._choices.items()]
        lines = [*paragraph(self._question, width, "warning"), [Span(" "), *joined(offers)]]
        return [tinted(fit(line, width), "band") for line in lines]

    def on_resize(self) -> None:
        self.styles.height = len(self.draw(self.size.width, 0))
