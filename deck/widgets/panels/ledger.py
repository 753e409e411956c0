"""The ledger: events around the playhead. Those after it are marked as upcoming."""

from collections.abc import Iterator
from itertools import chain, islice
from math import inf

from deck.model.events import Event
from deck.widgets.actions import bindings
from deck.widgets.describe import describe
from deck.widgets.kit.line import Line, Span, clickable, fit, rule, spread, tinted
from deck.widgets.messages import Jump, RunAction
from deck.widgets.panel import FLEET, ScrollPanel
from deck.widgets.state import DeckState

MOST_SEARCHED = 5000  # for lines that pass the filter


class LedgerPanel(ScrollPanel):
    BINDINGS = bindings("open")
    WATCHES = (*FLEET, "filter", "subtree")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._cursor: Event | None = None  # the chosen line, while the panel has the keys

    def footer_label(self, action: str) -> str | None:
        return "go there"

    def watch_active(self) -> None:
        super().watch_active()
        if not self.active:
            self._cursor = None

    def move(self, lines: int) -> None:
        series = self.state.ledger.lines
        here = self._cursor or next(series.back_from(self.state.frame.t), None)
        if here is None or abs(lines) == self.FAR:
            self._cursor = next(series.back_from(inf) if lines > 0 else series.on_from(-inf), None)
            return
        before, after = self._around(here)
        # A line that equals the cursor's cannot be told from it, so the cursor would stick there.
        onward = list(islice((one for one in (after if lines > 0 else before) if one != here), abs(lines)))
        self._cursor = onward[-1] if onward else here

    def scroll_lines(self, lines: int) -> None:
        if not self.active:
            self.post_message(RunAction("focus"))
        self.move(lines)

    def action_open(self) -> None:
        if event := self._cursor or next(self.state.ledger.lines.back_from(self.state.frame.t), None):
            self.post_message(Jump(event.t, event.agent))

    def draw(self, width: int, height: int) -> list[Line]:
        state, room = self.state, height - 1
        here = self._cursor or next(self._back_from(state.frame.t), None)
        sides = self._around(here) if here else (iter(()), self._on_from(-inf))
        before, after = (list(islice(side, room)) for side in sides)
        past = [*reversed(before), here] if here else []
        coming = after[: max(room // 2 if self._cursor else (room + 1) // 3, room - len(past))]
        events = past[max(len(past) + len(coming) - room, 0) :] + coming
        title = [Span("ledger", "key" if self.active else "faint")]
        if state.subtree:
            title.append(Span(f" of {state.name_of(state.subtree)}", "accent"))
        lines = [self._line(event, width, self.active and event == here) for event in events]
        return [rule(width, title), *(lines or [[Span(" No events yet.", "faint")]])]

    def _around(self, event: Event) -> tuple[Iterator[Event], Iterator[Event]]:
        """The lines before and after one, nearest first. Several may share its time."""
        back, ties = self._back_from(event.t), list[Event]()
        for other in back:
            if other.t < event.t:
                back = chain([other], back)
            if other == event or other.t < event.t:
                break
            ties.insert(0, other)
        return back, chain(ties, self._on_from(event.t))

    def _back_from(self, t: float) -> Iterator[Event]:
        return self.state.ledger.lines.back_from(t, self.state.kept, MOST_SEARCHED)

    def _on_from(self, t: float) -> Iterator[Event]:
        return self.state.ledger.lines.on_from(t, self.state.kept, MOST_SEARCHED)

    def _line(self, event: Event, width: int, chosen: bool) -> Line:
        state, upcoming = self.state, event.t > self.state.frame.t
        agent = state.frame.get(event.agent) or state.present.get(event.agent)
        head = [
            Span(f" {state.when(event.t)} ", "faint"),
            *fit([Span(agent.label if agent else "", "muted")], min(width // 6, 28)),
        ]
        line = [*(head if width >= 56 else []), Span(" "), *describe(event, state)]
        line = spread(
            tinted(line, "faint plain") if upcoming else line,
            [Span("upcoming ", "faint italic")] if upcoming else [],
            width,
        )
        return clickable(tinted(line, "selected") if chosen else line, ("jump", event.t, event.agent))
