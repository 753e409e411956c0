"""A search within one transcript."""

from collections.abc import Iterable

from deck.model.events import Event, time_of
from deck.present.search_query import places_of
from deck.widgets.kit.code import marked, text_of
from deck.widgets.kit.line import Line


class Search:
    def __init__(self, needle: str = "") -> None:
        self.needle = needle
        self.matches: list[Event] = []  # the entries that hold it, in order

    def add(self, entries: Iterable[Event]) -> None:
        self.matches = sorted({*self.matches, *entries}, key=time_of)

    def after(self, t: float) -> Event:
        """From the last match it goes round to the first."""
        return next((match for match in self.matches if match.t > t), self.matches[0])

    def before(self, t: float) -> Event:
        return next((match for match in reversed(self.matches) if match.t < t), self.matches[-1])

    def places_in(self, line: Line) -> list[tuple[int, int]]:
        return places_of([self.needle], text_of(line))

    def highlighted(self, line: Line) -> Line:
        return marked(line, self.places_in(line), "match") if self.needle else line
