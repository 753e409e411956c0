"""What a drawing needs and must not wait for: the full text behind events, and slow layouts of it."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import groupby
from typing import Generic, TypeVar

from textual.cache import LRUCache

from deck.collector.wire import BODIES_PER_FETCH
from deck.hosts.diffs import fetch_bodies
from deck.model.bodies import Body, body_text
from deck.model.events import NOWHERE, Event
from deck.model.problems import UserError
from deck.widgets.kit.line import Line
from deck.widgets.panel import Panel

MOST_KEPT = 400
WIDEST_TEXT = 110  # cells. Longer lines of prose are hard to follow
RETRY_AFTER = 5.0  # seconds

T = TypeVar("T")


def label_of(event: Event) -> str:
    """What the event itself holds."""
    return " ".join(filter(None, (getattr(event, name, "") for name in ("summary", "text", "what", "why"))))


def render_markdown(text: str, width: int) -> list[Line]:
    """For `Layouts`, in whose thread the slow import then happens too."""
    from deck.widgets.kit.markdown import markdown_lines

    return markdown_lines(text, width)


class Layouts(Generic[T]):
    """Runs layouts in a thread, one at a time, and has the panel drawn again as each ends."""

    def __init__(self, panel: Panel, most: int = MOST_KEPT) -> None:
        self._panel = panel
        self._kept: LRUCache[Hashable, T] = LRUCache(most)
        self._wanted: dict[Hashable, Callable[[], T]] = {}
        self._failed: set[Hashable] = set()
        self._busy = False
        panel.after_drawing.append(self._start)

    def new_drawing(self) -> None:
        """Whatever this drawing does not ask for again is no longer in view."""
        self._wanted.clear()

    def get(self, key: Hashable, make: Callable[[], T]) -> T | None:
        """None until it is ready. `make` must not read the fleet."""
        if key not in self._kept and key not in self._failed:
            self._wanted[key] = make
        return self._kept.get(key)

    def _start(self) -> None:
        if self._wanted and not self._busy:
            self._busy = True
            self._panel.start_worker(self._run)

    async def _run(self) -> None:
        try:
            while self._wanted:
                key, make = next(iter(self._wanted.items()))
                try:
                    self._kept[key] = await asyncio.to_thread(make)
                except Exception:
                    self._failed.add(key)  # or every drawing would try it again
                    raise
                finally:
                    self._wanted.pop(key, None)
                    self._panel.invalidate()
        finally:
            self._busy = False


class Bodies:
    """Fetches the bodies that one drawing asks for together, and has the panel drawn again."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._state = panel, panel.state
        self._kept: LRUCache[Event, Body] = LRUCache(MOST_KEPT)
        self._failed: LRUCache[Event, tuple[str, float]] = LRUCache(MOST_KEPT)  # why, and when to try again
        self._wanted: list[Event] = []
        self._asked: set[Event] = set()
        panel.after_drawing.append(self._start)

    def get(self, event: Event) -> Body | None:
        """None until it has been fetched, and empty if there is none."""
        if getattr(event, "at", NOWHERE) == NOWHERE:
            return ""
        if event in self._kept:
            return self._kept[event]
        why, retry_at = self._failed.get(event, ("", 0.0))
        if event not in self._asked and (not why or self._state.now() >= retry_at):
            self._wanted.append(event)
            self._asked.add(event)
        return None

    def failure_of(self, event: Event) -> str:
        return "" if event in self._kept else self._failed.get(event, ("", 0.0))[0]

    def _start(self) -> None:
        wanted, self._wanted = self._wanted, []
        if wanted:
            self._panel.start_worker(partial(self._fetch, wanted))

    async def _fetch(self, wanted: list[Event]) -> None:
        for start in range(0, len(wanted), BODIES_PER_FETCH):
            events = wanted[start : start + BODIES_PER_FETCH]
            try:
                bodies = await fetch_bodies(self._state.fleet, self._state.fetch, events)
                for event in events:
                    self._kept[event] = bodies.get(event, "")
            except UserError as error:
                for event in events:
                    self._failed.discard(event)
                    self._failed[event] = (str(error), self._state.now() + RETRY_AFTER)
            self._asked.difference_update(events)
            self._panel.invalidate()

    async def search(self, events: Sequence[Event], needle: str) -> list[Event]:
        found = await self._matching(events, needle)
        labelled = (needle.casefold() in f"{getattr(e, 'name', '')} {label_of(e)}".casefold() for e in events)
        return [
            event
            for event, in_body, in_label in zip(events, found, labelled, strict=True)
            if in_body or in_label
        ]

    async def _matching(self, events: Sequence[Event], needle: str) -> list[str]:
        bodies: list[str] = []
        for origin, run in groupby(events, self._state.fleet.origin_of):
            group, found = list(run), list[str]()
            try:
                found = list(map(body_text, await self._state.fetch(origin, group, needle))) if origin else []
            except UserError as error:
                self._state.say(f"Only labels can be searched: {error}")
            bodies += [*found, *[""] * len(group)][: len(group)]
        return bodies

    def text_lines(self, event: Event, width: int, layouts: Layouts[list[Line]]) -> list[Line] | None:
        """Its body as rendered Markdown. None until that is ready, or if it has none."""
        text = body_text(self.get(event) or "")
        return layouts.get((event, width), partial(render_markdown, text, width)) if text else None
