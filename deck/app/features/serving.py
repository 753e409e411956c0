"""Runs the bus for as long as the screen is open."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from deck.app.feature import Feature
from deck.bus.beside import serve_beside
from deck.widgets.line import Span

if TYPE_CHECKING:
    from deck.app.app import DeckApp


class Serving(Feature):
    def __init__(self, app: "DeckApp", names: Sequence[str]) -> None:
        super().__init__(app)
        self._names, self._said = names, ""

    async def run(self) -> None:
        self._badge("bus", "muted")
        await serve_beside(self._names, self._tell)
        self._badge("! bus down", "failed")  # a message would pass, and events would go unheard unnoticed
        self.do_bus()

    def do_bus(self) -> None:
        self.state.say(self._said)

    def _tell(self, text: str) -> None:
        self._said = text
        self.state.say(text, "muted")

    def _badge(self, text: str, look: str) -> None:
        self.state.badges["bus"] = [[Span(text, look, "bus")]]
