"""The Insights view: what is mined from the runs in range, beside the runs behind the chosen row."""

from collections.abc import Hashable

from deck.analysis.mining.mined import Mined
from deck.analysis.mining.steps import RunOutcome
from deck.present import units
from deck.widgets.actions import bindings
from deck.widgets.kit.line import (
    Line,
    Span,
    clickable,
    first_that_fits,
    fit,
    joined,
    paragraph,
    side_by_side,
    tinted,
)
from deck.widgets.kit.tabs import page_tabs
from deck.widgets.messages import Jump
from deck.widgets.panel import ScrollPanel
from deck.widgets.state import DeckState
from deck.widgets.times import time_text
from deck.widgets.views.insights.miner import Miner
from deck.widgets.views.insights.pages import PAGES, PageRow, Subject
from deck.widgets.views.insights.runs import RunsBehind

SIDE_BY_SIDE_FROM = 104


def _page_width(width: int) -> int:
    return width - min(width * 3 // 8, 64) - 1 if width >= SIDE_BY_SIDE_FROM else width


class Insights(ScrollPanel):
    BINDINGS = bindings("left", "right", "open", "back", "group_by", "group")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._miner, self._runs = Miner(state), RunsBehind(state)
        self._page = next(iter(PAGES))
        self._page_rows: list[PageRow] = []
        self._made_for: tuple[Mined | None, str, int] = (None, "", 0)
        self._chosen: dict[str, Hashable] = {}  # the subject's key, on each page
        self._cursor = self._top = 0
        self._in_runs = False

    def on_mount(self) -> None:
        self.start_worker(self._miner.run)
        self.start_worker(self._runs.run)

    @property
    def _subject(self) -> Subject | None:
        return self._page_rows[self._cursor].subject if self._page_rows else None

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "group":
                return len(self._miner.groups) > 1
            case "back":
                return self._in_runs
            case "open":
                return self._subject is not None
        return True

    def footer_label(self, action: str) -> str | None:
        return {"open": "replay" if self._in_runs else "runs"}.get(action)

    def move(self, lines: int) -> None:
        if self._in_runs:
            self._runs.move(lines)
        elif rows := [index for index, row in enumerate(self._page_rows) if row.subject]:
            here = rows.index(self._cursor) if self._cursor in rows else 0
            self._point_at(rows[min(max(here + lines, 0), len(rows) - 1)])

    def _point_at(self, index: int) -> None:
        self._cursor = index
        if self._subject:
            self._chosen[self._page] = self._subject.key

    def action_choose(self, index: int) -> None:
        self._in_runs = index == self._cursor and not self._in_runs
        self._point_at(index)

    def action_page(self, name: str) -> None:
        self._page, self._in_runs, self._top = name, False, 0

    def action_left(self) -> None:
        names = list(PAGES)
        self.action_page(self._page if self._in_runs else names[names.index(self._page) - 1])

    def action_right(self) -> None:
        names = list(PAGES)
        self.action_page(names[(names.index(self._page) + 1) % len(names)])

    def action_group_by(self) -> None:
        self._in_runs = False
        self._miner.regroup()

    def action_group(self) -> None:
        self._in_runs = False
        self._miner.next_group()

    def action_back(self) -> None:
        self._in_runs = False

    def action_open(self) -> None:
        if self._in_runs:
            self._visit()
        self._in_runs = True

    def action_visit(self, index: int) -> None:
        self._runs.choose(index)
        self._in_runs = True
        self._visit()

    def _visit(self) -> None:
        if moment := self._runs.current:
            self.post_message(Jump(moment.step.start, moment.step.agent, view="waves", subtree=moment.run.id))

    # Drawing

    @property
    def _results(self) -> Mined | None:
        """None while there are none to show for this time."""
        return None if self._miner.is_ahead and not self._in_runs else self._miner.mined

    def prepare(self) -> None:
        if not self._in_runs:  # the rows hold still while their runs are being read
            self._miner.want()
        if (mined := self._results) and mined.runs and (width := self.size.width):
            self._lay_out_page(mined, _page_width(width))
            self._runs.show(self._subject if width >= SIDE_BY_SIDE_FROM or self._in_runs else None)

    def draw(self, width: int, height: int) -> list[Line]:
        if (mined := self._results) is None:
            return paragraph("Mining…", width, "muted")
        head = [
            self._scope(mined, width),
            page_tabs(PAGES, self._page, width),
            *([[]] if height >= 24 else []),
        ]
        if not mined.runs:
            when = "in this range" if self.state.clock >= self.state.end else "up to the playhead"
            return [head[0], *paragraph(f"There is nothing to mine {when}.", width, "muted")]
        beside = width >= SIDE_BY_SIDE_FROM
        room, height = _page_width(width), max(height - len(head), 1)
        self._lay_out_page(mined, room)
        if self._in_runs and not beside:
            return [
                head[0 if self._miner.is_ahead else 1],
                *self._runs.draw(width, height + len(head) - 1, active=True),
            ]
        rows = self._rows(room, height)
        if not beside:
            return head + rows
        runs = self._runs.draw(width - room - 1, height, active=self._in_runs)
        return head + side_by_side(rows, runs, split_at=room, height=height)

    def _lay_out_page(self, mined: Mined, width: int) -> None:
        if self._made_for[0] is mined and self._made_for[1:] == (self._page, width):
            return
        self._made_for, self._page_rows = (mined, self._page, width), list(PAGES[self._page](mined, width))
        keys = {row.subject.key: index for index, row in enumerate(self._page_rows) if row.subject}
        self._cursor = keys.get(self._chosen.get(self._page), min(keys.values(), default=0))

    def _rows(self, width: int, height: int) -> list[Line]:
        first = not any(row.subject for row in self._page_rows[: self._cursor])
        self._top = max(min(self._top, 0 if first else self._cursor), self._cursor - height + 1)
        lines = []
        for index, (line, subject) in enumerate(self._page_rows[self._top : self._top + height], self._top):
            if subject and index == self._cursor:
                line = tinted(fit(line, width), "band" if self._in_runs else "selected")
            lines.append(clickable(line, ("choose", index)) if subject else line)
        return lines

    def _scope(self, mined: Mined, width: int) -> Line:
        miner, key = self._miner, self.state.key_for
        name = [Span(miner.group, "title", "group")] if miner.group else []
        runs = [Span(units.plural(len(mined.runs), "run"), "" if name else "title")]
        count = mined.count(RunOutcome.FAILED)
        failed = [Span(f"✗ {units.plural(count, 'failed run')}", "failed")] if count else []
        grouping = f" by {miner.by}" if miner.by else " group"
        by = [Span(key("group_by"), "key", "group_by"), Span(grouping, "muted", "group_by")]
        if miner.is_ahead:  # the list from which a run was visited is held, for the next visit
            runs.append(Span(f" as of {time_text(miner.mined_at, self.state).strip()}", "warning"))
        place = f" {miner.groups.index(miner.group) + 1} of {len(miner.groups)}" if name else ""
        has_more = len(miner.groups) > 1
        onward = [Span(key("group"), "key", "group"), Span(place, "muted", "group")] if has_more else []
        choices = (
            [name, runs, failed, by, onward],
            [name, runs, failed, onward],
            [name, runs, onward or by],
            [name, runs],
        )
        return first_that_fits(([Span(" "), *joined(parts, "  ")] for parts in choices), width)
