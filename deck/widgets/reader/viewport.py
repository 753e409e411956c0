"""Which lines of a transcript are in view, and which entry is chosen."""

from collections.abc import Callable
from math import inf

from deck.model.events import Event
from deck.widgets.kit.line import Line
from deck.widgets.reader.pages import Pages, Position

CONTEXT = 3  # lines that show above a match or a chosen call
START: Position = (-inf, 0)


class Viewport:
    def __init__(self, pages: Pages, rows: Callable[[], int]) -> None:
        self._pages, self._rows = pages, rows
        self.top: Position | None = None  # None while following the end
        self.chosen: Event | None = None  # by a jump or a click, until the next scrolling
        self.seeking: Event | None = None  # a match whose line is not known until it is laid out
        self.is_at_hit = False  # of a search of all history

    @property
    def here(self) -> float:
        """The time from which the next or previous turn or match is looked for."""
        return self.chosen.t if self.chosen else self.top[0] if self.top else inf

    def first_line(self) -> Position:
        """A hit near the end shows under what led to it, and not above an empty page."""
        if self.top and not (self.is_at_hit and self.is_at_end):
            return self.top
        return self._pages.before((inf, 0), self._rows())

    @property
    def is_at_end(self) -> bool:
        return self.top is None or len(self.page(self.top)) < self._rows()

    def page(self, top: Position | None = None) -> list[tuple[Position, Line]]:
        return self._pages.page(top or self.first_line(), self._rows())

    def scroll(self, lines: int) -> None:
        if lines < 0:
            self.go_to(self._pages.before(self.first_line(), -lines))
        else:
            self.go_to(self.top and self._pages.after(self.first_line(), lines))

    def go_to(self, top: Position | None, chosen: Event | None = None) -> None:
        self.top, self.chosen, self.seeking = top, chosen, None

    def to_start_of_entry(self) -> None:
        """For when entries change their heights."""
        self.top = self.top and (self.top[0], 0)

    def choose(self, entry: Event) -> None:
        """Scrolls only if it has to."""
        self.chosen, page = entry, self.page()
        if (entry.t, 0) not in [position for position, _ in page[: -CONTEXT if self.top else None]]:
            self.top = self._pages.before((entry.t, 0), CONTEXT)

    def show_match(self, match: Event) -> None:
        self.top, self.chosen, self.seeking = (match.t, 0), match, match

    def find_line_of_match(self, holds_it: Callable[[Line], object]) -> None:
        if self.seeking:
            rows = self._pages.lines_of(self.seeking)
            found = next((number for number, row in enumerate(rows) if holds_it(row)), None)
            if found is not None:
                self.top, self.seeking = (self.seeking.t, max(found - CONTEXT, 0)), None
