"""Fetches the full text behind events when they come into view, and searches it."""

from collections.abc import Sequence
from itertools import groupby

from deck.collector.wire import BODIES_PER_FETCH
from deck.model.bodies import body_text
from deck.model.events import NOWHERE, Event
from deck.model.problems import UserError
from deck.widgets.state import DeckState

MOST_KEPT = 400


def label_of(event: Event) -> str:
    """What the event itself holds."""
    return " ".join(filter(None, (getattr(event, name, "") for name in ("summary", "text", "what", "why"))))


class Bodies:
    def __init__(self, state: DeckState) -> None:
        self._state = state
        self._kept: dict[Event, str] = {}
        self.wanted: list[Event] = []

    def get(self, event: Event) -> str | None:
        """None until it has been fetched."""
        if getattr(event, "at", NOWHERE) == NOWHERE:
            return ""
        if event not in self._kept and event not in self.wanted:
            self.wanted.append(event)
        return self._kept.get(event)

    async def fetch_wanted(self) -> None:
        while events := self.wanted[-BODIES_PER_FETCH:]:
            self._kept.update(zip(events, await self._fetch(events), strict=True))
            self.wanted = [event for event in self.wanted[-4 * BODIES_PER_FETCH :] if event not in self._kept]
            while len(self._kept) > MOST_KEPT:
                del self._kept[next(iter(self._kept))]
            self._state.changed()

    async def search(self, events: Sequence[Event], needle: str) -> list[Event]:
        found = await self._fetch(events, needle)
        labelled = (needle.casefold() in f"{getattr(e, 'name', '')} {label_of(e)}".casefold() for e in events)
        return [
            event
            for event, in_body, in_label in zip(events, found, labelled, strict=True)
            if in_body or in_label
        ]

    async def _fetch(self, events: Sequence[Event], needle: str = "") -> list[str]:
        bodies: list[str] = []
        for origin, run in groupby(events, self._state.fleet.origin_of):
            group, found = list(run), list[str]()
            try:
                found = list(map(body_text, await self._state.fetch(origin, group, needle))) if origin else []
            except UserError as error:
                self._state.say(f"Only labels can be shown: {error}")
            bodies += [*found, *[""] * len(group)][: len(group)]
        return bodies
