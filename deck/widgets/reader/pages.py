"""A transcript as lines, which are laid out only as they are walked, and its folds."""

from collections.abc import Iterator
from itertools import islice

from deck.model.events import Event
from deck.widgets.kit.line import Line
from deck.widgets.reader.entry_lines import EntryLines
from deck.widgets.reader.transcript import Transcript

Position = tuple[float, int]  # an entry's time, and a line within it


class Pages:
    def __init__(self, transcript: Transcript, entries: EntryLines) -> None:
        self.transcript, self._entries = transcript, entries
        self.all_unfolded = False
        self.matching: set[Event] = set()  # the entries that a search has unfolded
        self.toggled: set[Event] = set()  # those that the user has folded or unfolded singly

    def is_unfolded(self, entry: Event) -> bool:
        return (self.all_unfolded or entry in self.matching) != (entry in self.toggled)

    def lines_of(self, event: Event) -> list[Line]:
        if not self.transcript.is_entry(event):
            return []
        return self._entries.lines(event, self.transcript.outcomes(event), unfolded=self.is_unfolded(event))

    def page(self, top: Position, rows: int) -> list[tuple[Position, Line]]:
        return list(islice(self._on_from(top), rows))

    def after(self, position: Position, lines: int) -> Position | None:
        """None beyond the end."""
        return next((found for found, _ in islice(self._on_from(position), lines, None)), None)

    def before(self, position: Position, lines: int) -> Position:
        t, line = position[0], position[1] - lines
        for event in self.transcript.events_before(t):
            if line >= 0:
                break
            t, line = event.t, line + len(self.lines_of(event))
        return t, max(line, 0)

    def _on_from(self, position: Position) -> Iterator[tuple[Position, Line]]:
        for event in self.transcript.events_from(position[0]):
            first = position[1] if event.t == position[0] else 0
            for number, line in enumerate(self.lines_of(event)[first:], first):
                yield (event.t, number), line
