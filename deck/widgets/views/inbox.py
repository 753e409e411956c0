"""The Inbox view: what needs you, what is to review, and what you have seen."""

from typing import NamedTuple

from deck.model.status import GLYPHS, Status
from deck.present.inbox_items import TO_REVIEW, InboxItem, ItemKind
from deck.present.labels import without_markdown
from deck.present.limits import near_time
from deck.present.outline import place_of
from deck.present.review.work import changes_in_words, work_of
from deck.widgets.cells import PROPOSES, WANTS_TO_EDIT, WANTS_TO_RUN, place, request_of
from deck.widgets.kit.line import Line, Span, clickable, fit, paragraph, spread, tinted, width_of
from deck.widgets.messages import Select
from deck.widgets.panel import ScrollPanel
from deck.widgets.state import DeckState
from deck.widgets.times import time_waited
from deck.widgets.views.empty import empty_lines
from deck.widgets.views.tree_columns import NARROW_BELOW

MOST_SEEN = 50
HEADINGS_FROM = 4  # rows
PLACES_FROM = 56  # columns
WORDS_FROM = 18  # columns left for an item's words and age

_MARKS = {
    ItemKind.ASKED: Span("?", "warning"),
    ItemKind.FAILED: Span(GLYPHS[Status.FAILED], "failed"),
    ItemKind.FINISHED: Span(TO_REVIEW, "accent"),
}
_SHORT_VERBS = {
    WANTS_TO_RUN: Span("$ ", "muted"),
    WANTS_TO_EDIT: Span("edit ", "warning"),
    PROPOSES: Span("plan ", "warning"),
}


class Heading(NamedTuple):
    title: str
    size: int


class InboxView(ScrollPanel):
    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self.rows: list[InboxItem | Heading] = []
        self._items: list[InboxItem] = []
        self._places: dict[str, int] = {}  # in `_items`, by agent
        self._built_for: tuple[object, ...] = ()
        self._cursor = self._top = 0
        self._to_review: list[InboxItem] = []
        self._changes: dict[str, str] = {}  # in words, by item

    def on_focus(self) -> None:
        self.invalidate()

    def prepare(self) -> None:
        """When the selected item leaves, the one that takes its place is selected."""
        state = self.state
        self._build()
        self._cursor = self._places.get(state.selected or "", max(min(self._cursor, len(self._items) - 1), 0))
        if state.hosts and not state.hosts.complete and not state.input.key:
            self._cursor = 0  # more urgent items may still be on their way
        is_elsewhere = self._items and self._items[self._cursor].agent.id != state.selected
        if is_elsewhere and self.screen.focused is self:  # and not in a dialog or a terminal
            self.post_message(Select(self._items[self._cursor].agent.id))

    def _build(self) -> None:
        state, inbox = self.state, self.state.inbox
        key = (inbox.revision, state.kept, state.selected)
        if key == self._built_for:
            return
        self._built_for = key
        to_review, seen = list(inbox.to_review), inbox.seen[:MOST_SEEN]
        # An item that has just been read keeps its place until the cursor leaves it.
        current = inbox.item_of(state.selected)
        before = [item.id for item in self._to_review]
        is_held = current and current.id in before and inbox.marks.is_seen(current)
        if current and is_held:
            to_review.insert(before.index(current.id), current)
            seen = [item for item in seen if item.id != current.id]
        self._to_review, self.rows, self._changes = to_review, [], {}
        for title, items in (("NEEDS YOU", inbox.needs_you), ("TO REVIEW", to_review), ("SEEN", seen)):
            if kept := [item for item in items if state.kept is None or item.agent.id in state.kept]:
                waiting = len(kept) - bool(is_held and current in kept)
                self.rows += [Heading(title, len(inbox.seen) if items is seen else waiting), *kept]
        self._items = [row for row in self.rows if isinstance(row, InboxItem)]
        self._places = {item.agent.id: index for index, item in enumerate(self._items)}

    def move(self, lines: int) -> None:
        if self._items:
            self._cursor = max(min(self._cursor + lines, len(self._items) - 1), 0)
            self.state.selected = self._items[self._cursor].agent.id

    def wanted_height(self, width: int, most: int) -> int:
        self._build()
        return min(len(self.rows) + (0 if self.state.inbox.items else 3), most)

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        if not state.present.roots or (state.filter and not self.rows):
            return (
                empty_lines(state, width) if not state.roots else _note("No item matches the filter.", width)
            )
        lines = [] if state.inbox.items else _note("Nothing waits for you.", width)
        height = max(height - len(lines), 0)
        rows: list[InboxItem | Heading] = (
            self.rows if height >= min(HEADINGS_FROM, len(self.rows)) else [*self._items]
        )
        if self._items:
            at = rows.index(self._items[min(self._cursor, len(self._items) - 1)])
            first = at - 1 if at and isinstance(rows[at - 1], Heading) else at
            self._top = max(min(self._top, first, len(rows) - height), at - height + 1, 0)
        shown = rows[self._top : self._top + height]
        items = [row for row in shown if isinstance(row, InboxItem)]
        most = width * 2 // 5 - 2 if width >= NARROW_BELOW else width - 10  # the preview says the rest
        names = min(max((width_of([Span(item.agent.label)]) for item in items), default=0), most)
        places = min(max((width_of([Span(place_of(item.agent))]) for item in items), default=0), width // 6)
        for row in shown:
            if isinstance(row, Heading):
                lines.append([Span(f" {row.title}", "title"), Span(f"  {row.size:,}", "muted")])
            else:
                lines.append(self._line(row, names, places if width >= PLACES_FROM else 0, width))
        return lines

    def _line(self, item: InboxItem, names: int, places: int, width: int) -> Line:
        state, agent = self.state, item.agent
        is_seen = state.inbox.marks.is_seen(item)
        mark = (
            Span("·", "muted") if is_seen else _MARKS.get(item.kind, Span(GLYPHS[Status.BLOCKED], "blocked"))
        )
        is_selected = agent.id == state.selected
        left = [
            Span("*" if agent.id in state.marked else "▌" if is_selected else " ", "accent"),
            mark,
            Span(" " if item.certain else "~", mark.look),
            *fit([Span(agent.label, "" if is_seen else "title")], names),
            *([Span("  "), *fit(place(agent, places), places)] if places else ()),
        ]
        if width - width_of(left) >= WORDS_FROM:
            left += [Span("  "), *self._what(item)]
        age = time_waited(item.since, state) if item.since else "?"
        line = spread(left, [Span("stale " if agent.stale else f"{age} ", "muted")], width)
        return clickable(tinted(line, "selected") if is_selected else line, ("select", agent.id))

    def _what(self, item: InboxItem) -> Line:
        agent, opened = item.agent, self.state.prompts.get(item.id)
        if opened and opened.sent:
            return [Span(opened.sent, "accent")]
        if agent.rate_limit and item.kind is ItemKind.FAILED:
            resets_at = agent.rate_limit.resets_at
            until = near_time(resets_at, self.state.clock) if resets_at else ""
            return [Span(f"limited to {until}" if until else "rate limited", "bad")]
        if item.kind in (ItemKind.PERMISSION, ItemKind.PLAN):
            verb, subject = request_of(agent)
            if verb in _SHORT_VERBS:
                return [_SHORT_VERBS[verb], Span(subject)]
            if item.kind is ItemKind.PLAN:
                return [Span(subject)]
        if item.kind is ItemKind.FINISHED:
            if item.id not in self._changes:
                self._changes[item.id] = changes_in_words(work_of(agent, subtree=True))
            changes = self._changes[item.id]
            return [Span(f"{changes}  " if changes else "", "accent"), Span(without_markdown(item.text))]
        return [
            Span("trust " if item.kind is ItemKind.TRUST else "", "warning"),
            Span(item.text.lstrip("# "), "bad" if item.kind is ItemKind.FAILED else ""),
        ]


def _note(text: str, width: int) -> list[Line]:
    return [[], *paragraph(text, width, "title"), []]
