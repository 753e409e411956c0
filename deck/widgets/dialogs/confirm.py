"""A question that one key answers, just above the footer."""

import asyncio
from collections.abc import Mapping

from textual import events

from deck.widgets.kit.line import Line, Span, fit, flowed, paragraph, tinted
from deck.widgets.panel import Panel
from deck.widgets.state import DeckState

DECLINING_KEYS = ("n", "escape", "ctrl+c", "ctrl+right_square_bracket")


class Confirm(Panel, can_focus=True):
    def __init__(self, state: DeckState, question: str, choices: Mapping[str, str]) -> None:
        """`choices` gives each key's meaning. The answer is one of those keys, or empty for no."""
        super().__init__(state)
        self._question, self._choices = question, choices
        self.answer: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def draw(self, width: int, height: int) -> list[Line]:
        choices = {**self._choices, "n": "no"}
        offers = [[Span(key, "key"), Span(f" {label}")] for key, label in choices.items()]
        lines = [*paragraph(self._question, width, "warning"), *flowed(offers, width)]
        return [tinted(fit(line, width), "band") for line in lines]

    def on_key(self, event: events.Key) -> None:
        event.stop()
        if event.key in (*self._choices, *DECLINING_KEYS) and not self.answer.done():
            self.answer.set_result(event.key if event.key in self._choices else "")
