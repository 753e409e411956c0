"""The ledger: the selection's events around the playhead. Those after it are marked as upcoming."""

from collections.abc import Iterator
from itertools import chain, islice
from math import inf

from deck.model.agent import Agent
from deck.model.events import Event
from deck.present.timeline.subtree_lines import MOST_SEARCHED, SubtreeLines, is_receipt_for_user
from deck.widgets.actions import bindings
from deck.widgets.describe import describe
from deck.widgets.kit.line import Line, Span, clickable, cut, fit, rule, spread, tinted
from deck.widgets.messages import Jump, RunAction
from deck.widgets.panel import FLEET, ScrollPanel
from deck.widgets.state import DeckState
from deck.widgets.times import time_or_date


class LedgerPanel(ScrollPanel):
    BINDINGS = bindings("open")
    WATCHES = (*FLEET, "filter", "subtree", "selected", "fleet_ledger")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._cursor: Event | None = None  # the chosen line, while the panel has the keys
        self._followed: str | None = None  # it holds still while the panel has the keys
        self._top: Agent | None = None  # whose subtree is shown; None for the fleet
        self._subtree: SubtreeLines | None = None
        self._made_for: tuple[object, ...] = ()

    def prepare(self) -> None:
        state = self.state
        if not self.active or self._followed is None:
            self._followed = state.selected
        followed = None if state.fleet_ledger or state.subtree else self._followed
        if self._made_for[:1] != (followed,):
            self._cursor = None
        if self._made_for != (made_for := (followed, state.revision, state.fleet.revision)):
            self._made_for, self._top = made_for, state.present.get(followed) if followed else None
            self._subtree = SubtreeLines(state.fleet, self._top) if self._top else None
        state.want_events("ledger", [followed] if followed and self.active else [])

    def footer_label(self, action: str) -> str | None:
        return "go there"

    def watch_active(self) -> None:
        super().watch_active()
        if not self.active:
            self._cursor = None

    def move(self, lines: int) -> None:
        self.prepare()
        here = self._cursor or next(self._back_from(self.state.frame.t), None)
        if here is None or abs(lines) == self.FAR:
            self._cursor = next(self._back_from(inf) if lines > 0 else self._on_from(-inf), None)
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
        self.prepare()
        if event := self._cursor or next(self._back_from(self.state.frame.t), None):
            self.post_message(Jump(event.t, event.agent))

    def draw(self, width: int, height: int) -> list[Line]:
        state, room = self.state, height - 1
        here = self._cursor or next(self._back_from(state.frame.t), None)
        sides = self._around(here) if here else (iter(()), self._on_from(-inf))
        before, after = (list(islice(side, room)) for side in sides)
        past = [*reversed(before), here] if here else []
        coming = after[: max(room // 2 if self._cursor else (room + 1) // 3, room - len(past))]
        events = past[max(len(past) + len(coming) - room, 0) :] + coming
        times = [time_or_date(event.t, state, with_time=True) for event in events]
        size = max(map(len, times), default=0)
        lines = [
            self._line(event, time.rjust(size), width) for event, time in zip(events, times, strict=True)
        ]
        if self.active and here in events:
            chosen = events.index(here)
            lines[chosen] = tinted(lines[chosen], "selected")
        return [rule(width, self._title(width)), *(lines or [[Span(" No events yet.", "faint")]])]

    def _title(self, width: int) -> Line:
        state, title = self.state, [Span("ledger", "key" if self.active else "faint")]
        fleet = state.fleet
        if not (fleet.has_events(self._top.id) if self._top else fleet.has_all_events):
            title.append(Span(", without older events,", "faint"))
        if state.subtree:
            return [*title, Span(f" of {state.name_of(state.subtree)}", "accent")]
        shown = cut([Span(f" of {self._top.label if self._top else 'the fleet'}", "muted")], width // 2)
        other = " selection" if state.fleet_ledger else " fleet"
        key = [Span(f"  {state.key_for('fleet_ledger')}", "key"), Span(other, "faint")]
        return [*title, *shown, *clickable(key, "fleet_ledger")]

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
        if self._subtree:
            return self._worth_a_line(self._subtree.back_from(t))
        return self._worth_a_line(self.state.ledger.lines.back_from(t, self.state.kept, MOST_SEARCHED))

    def _on_from(self, t: float) -> Iterator[Event]:
        if self._subtree:
            return self._worth_a_line(self._subtree.on_from(t))
        return self._worth_a_line(self.state.ledger.lines.on_from(t, self.state.kept, MOST_SEARCHED))

    def _worth_a_line(self, events: Iterator[Event]) -> Iterator[Event]:
        return (event for event in events if not is_receipt_for_user(event, self.state.fleet))

    def _line(self, event: Event, time: str, width: int) -> Line:
        state, upcoming = self.state, event.t > self.state.frame.t
        agent = state.frame.get(event.agent) or state.present.get(event.agent)
        head = [Span(f" {time} ", "faint")]
        if self._top is None or self._top.children:
            head += fit([Span(agent.label if agent else "", "muted")], min(width // 6, 28))
        line = [*(head if width >= 56 else []), Span(" "), *describe(event, state)]
        line = spread(
            tinted(line, "faint plain") if upcoming else line,
            [Span("upcoming ", "faint italic")] if upcoming else [],
            width,
        )
        return clickable(line, ("jump", event.t, event.agent))
