"""Holds the screen on a run that has been recorded."""

from collections.abc import Sequence

from deck.app.controller import Controller
from deck.exchange.recording import Recording
from deck.model.bodies import Body
from deck.model.events import Event
from deck.model.origin import Origin
from deck.widgets.state import DeckState


class Replay(Controller):
    """Gives the transcript reader the bodies that recordings hold. Any other is its engine's to give."""

    def __init__(self, state: DeckState, recordings: Sequence[Recording]) -> None:
        super().__init__(state)
        self._recordings = {recording.path: recording for recording in recordings}
        self._fetch_elsewhere, self.state.fetch = self.state.fetch, self._fetch

    async def _fetch(self, origin: Origin, events: Sequence[Event], needle: str) -> Sequence[Body]:
        if origin.name not in self._recordings:
            return await self._fetch_elsewhere(origin, events, needle)
        return self._recordings[origin.name].bodies_holding(events, needle)
