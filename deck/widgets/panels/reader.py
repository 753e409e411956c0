"""The selected agent's transcript. Only what is in view is fetched and laid out."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from math import inf

from textual.cache import LRUCache

from deck.model import events as e
from deck.model.bodies import body_text
from deck.widgets.actions import bindings
from deck.widgets.cells import refusal_lines, status_mark
from deck.widgets.describe import describe
from deck.widgets.kit.line import Line, Span, fit, spread, tinted, wrap
from deck.widgets.messages import Ask
from deck.widgets.panel import ScrollPanel
from deck.widgets.panels.bodies import Bodies, label_of
from deck.widgets.state import DeckState

PREVIEW = {e.ToolCall: 8, e.ToolResult: 6, e.Note: 3}  # lines, until unfolded
SEARCHED_AT_ONCE = 200

Position = tuple[float, int]  # an entry's time, and a line within it


def _is_entry(event: e.Event) -> bool:
    if type(event) is e.StatusChange:
        return not event.hearsay
    if type(event) is e.Delivery:
        return event.wakes or event.verb != e.Verb.RESULT  # else its call's result shows the same text
    return isinstance(event, e.Reply | e.ToolCall | e.ToolResult | e.Refusal | e.Note)


class Reader(ScrollPanel):
    BINDINGS = bindings("open", "left", "right", "next", "previous", "filter", "back")
    FOLLOWS_SELECTION = True

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self.needle, self.matches = "", list[e.Event]()
        self._agent: str | None = None
        self._top: Position | None = None  # None while following the end
        self._whole = False
        self._seeking: e.Event | None = None  # a match whose line is not known until its body arrives
        self._bodies = Bodies(self)
        self._laid_out: LRUCache[tuple[e.Event, int, bool, str], list[Line]] = LRUCache(300)

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("next", "previous"):
            return bool(self.matches)
        return action != "back" or (bool(self.needle) and self.active)

    def footer_label(self, action: str) -> str | None:
        labels = {"next": "next match", "filter": "search", "open": "fold" if self._whole else "unfold"}
        return labels.get(action)

    def move(self, lines: int) -> None:
        if abs(lines) == self.FAR:
            self._top = None if lines > 0 else (-inf, 0)
        elif lines < 0:
            self._top = self._back(self._top or self._last_page(), -lines)
        elif self._top:
            self._top = next(
                (position for n, (position, _) in enumerate(self._on_from(self._top)) if n == lines), None
            )

    def action_open(self) -> None:
        self._whole = not self._whole
        self._top = self._top and (self._top[0], 0)

    def action_right(self) -> None:
        self._whole = True

    def action_left(self) -> None:
        self._whole = False

    def action_next(self) -> None:
        here = self._top[0] if self._top else inf
        self._show_match(next((match for match in self.matches if match.t > here), self.matches[0]))

    def action_previous(self) -> None:
        here = self._top[0] if self._top else inf
        self._show_match(
            next((match for match in reversed(self.matches) if match.t < here), self.matches[-1])
        )

    def action_filter(self) -> None:
        self.post_message(Ask("search", lambda text: self.search(text or "")))

    def action_back(self) -> None:
        self.search("")

    def search(self, needle: str) -> None:
        self.needle, self.matches = needle, []
        self.invalidate()
        self.workers.cancel_group(self, "search")
        self.start_worker(partial(self._search, needle), group="search")

    async def _search(self, needle: str) -> None:
        events = self.state.fleet.each_event_of(self._agent or "", end=self.state.frame.t) if needle else ()
        entries = filter(_is_entry, events)
        while some := list(islice(entries, SEARCHED_AT_ONCE)):
            found = await self._bodies.search(some, needle)
            if found and not self.matches:
                self._show_match(found[0])
            self.matches += found
            self.state.changed()
        if needle and not self.matches:
            self.state.say(f"This transcript has no {needle!r}.")

    def _show_match(self, match: e.Event) -> None:
        self._top, self._seeking = (match.t, 0), match

    # Drawing

    def prepare(self) -> None:
        state = self.state
        if self._agent != state.selected:
            self._agent, self._top, self.needle, self.matches = state.selected, None, "", []
            self._seeking = None
            self.workers.cancel_group(self, "search")
        if self._seeking and self._bodies.get(self._seeking) is not None:
            rows = self._entry(self._seeking)
            found = next((n for n, row in enumerate(rows) if any("match" in span.look for span in row)), 0)
            self._top, self._seeking = (self._seeking.t, max(found - 3, 0)), None
        if self._top and not self.matches and len(self._page(self._top)) < self.size.height - 1:
            self._top = None

    def draw(self, width: int, height: int) -> list[Line]:
        state, agent = self.state, self.state.agent
        lines = self._page(self._top or self._last_page())
        title = [Span(" "), status_mark(agent), Span(agent.label, "title")] if agent else []
        found_so_far = f"/{self.needle}: {len(self.matches)} found  " if self.needle else ""
        mode = "following" if self._top is None and state.live and agent and agent.subtree.alive else ""
        heading = tinted(
            spread(title, [Span(found_so_far, "warning"), Span(f"{mode} ", "good")], width), "band"
        )
        nothing = " It has no transcript." if agent else " It had not started yet."
        return [heading, *(lines or [[Span(nothing, "muted")]])]

    def _events_from(self, t: float) -> Iterable[e.Event]:
        if (track := self.state.fleet.tracks.get(self._agent or "")) is None:
            return ()
        return track.events.walk(track.events.count_before(t), track.events.count_until(self.state.frame.t))

    def _events_before(self, t: float) -> Iterable[e.Event]:
        """Latest first."""
        if (track := self.state.fleet.tracks.get(self._agent or "")) is None:
            return ()
        events = track.events
        return events.walk_back(min(events.count_before(t), events.count_until(self.state.frame.t)))

    def _page(self, top: Position) -> list[Line]:
        return [line for _, (_, line) in zip(range(self.size.height - 1), self._on_from(top), strict=False)]

    def _last_page(self) -> Position:
        return self._back((inf, 0), self.size.height - 1)

    def _on_from(self, position: Position) -> Iterator[tuple[Position, Line]]:
        for event in self._events_from(position[0]):
            for number, line in enumerate(self._entry(event)):
                if event.t > position[0] or number >= position[1]:
                    yield (event.t, number), line

    def _back(self, position: Position, lines: int) -> Position:
        t, line = position[0], position[1] - lines
        for event in self._events_before(t):
            if line >= 0:
                break
            t, line = event.t, line + len(self._entry(event))
        return t, max(line, 0)

    def _entry(self, event: e.Event) -> list[Line]:
        if not _is_entry(event):
            return []
        body, width = self._bodies.get(event), self.size.width
        if body is None:
            return self._lay_out(event, "", width)
        key = event, width, self._whole, self.needle
        if key not in self._laid_out:
            self._laid_out[key] = self._lay_out(event, body_text(body), width)
        return self._laid_out[key]

    def _lay_out(self, event: e.Event, body: str, width: int) -> list[Line]:
        if type(event) is e.Refusal:
            return refusal_lines(event, width)
        head, text = describe(event, self.state), body or label_of(event)
        if type(event) is e.StatusChange or (type(event) is e.Note and not body):
            return [[Span(" "), *head]]
        is_result = type(event) is e.ToolResult
        look = "bad" if getattr(event, "failed", False) else "muted" if type(event) in PREVIEW else ""
        matching = bool(self.needle) and self.needle.casefold() in text.casefold()
        most = None if self._whole or matching else PREVIEW.get(type(event))
        rows = wrap((text[: most * width * 2] if most else text).strip("\n") or "(nothing)", width - 5)
        lines = [
            [Span("   │ " if is_result else "   ", "rule"), *self._marked(row, look)] for row in rows[:most]
        ]
        if most and (len(rows) > most or len(text) > most * width * 2):
            lines.append([Span(f"     … {self.state.key_for('open')} shows all", "faint", "open")])
        if is_result:
            return lines
        title = [Span("› reply", "accent bold")] if type(event) is e.Reply else tinted(head[:1], "bold")
        return [
            [],
            spread([Span(" "), *title], fit([Span(self.state.time_of(event.t), "faint")], 9), width),
            *lines,
        ]

    def _marked(self, row: str, look: str) -> Line:
        pieces = re.split(f"({re.escape(self.needle)})", row, flags=re.IGNORECASE) if self.needle else [row]
        return [Span(piece, "match" if number % 2 else look) for number, piece in enumerate(pieces)]
