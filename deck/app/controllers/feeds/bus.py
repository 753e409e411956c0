"""Runs the bus for as long as the screen is open."""

from collections.abc import Sequence

from deck.app.controller import Controller
from deck.bus.beside import serve_beside
from deck.widgets.kit.line import Span
from deck.widgets.state import DeckState


class BusServer(Controller):
    def __init__(self, state: DeckState, names: Sequence[str]) -> None:
        super().__init__(state)
        self._names, self._said = names, ""

    def on_mount(self) -> None:
        self.run_worker(self._serve())

    async def _serve(self) -> None:
        self._show_badge()
        await serve_beside(self._names, self._tell)
        self._show_badge(down=True)  # a message alone would pass, and the user would not know of lost events
        self.state.say(self._said)

    def _tell(self, text: str) -> None:
        self._said = text
        self.state.say(text, "muted")
        self._show_badge()

    def _show_badge(self, *, down: bool = False) -> None:
        """A click on it repeats what the bus last said."""
        text, look = ("! bus down", "failed") if down else ("bus", "muted")
        self.state.badges["bus"] = [[Span(text, look, ("say", self._said))]]
        self.state.changed()
