"""The Tree view: one line an agent."""

from deck.model.agent import Agent, Totals, total_of
from deck.model.events import Waits
from deck.model.status import WORKING, Status
from deck.present import units
from deck.present.labels import cost_of, tokens_of
from deck.present.outline import Row, place_of
from deck.widgets import cells
from deck.widgets.kit.line import Line, Span, Target, clickable, cut, fit, rule, tinted, width_of
from deck.widgets.state import DeckState
from deck.widgets.views.empty import empty_lines
from deck.widgets.views.rows import RowPanel
from deck.widgets.views.tree_columns import FIGURES, HEADINGS, Columns, columns_for

DAYS_FROM = 8  # lines; a lower view has no room for day headings

_SORT_OF = {"title": "name", "context": "context", "changes": "changes", "tokens": "tokens", "cost": "cost"}


def _cell(name: str, line: Line, width: int) -> Line:
    if name == "title":
        return fit(line, width)
    return [Span(" "), *fit(line, width - 1, right=name in FIGURES or name == "brief")]


class AgentTree(RowPanel):
    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._columns: Columns = {}
        self._columns_key: tuple[int, int] | None = None
        self._cache: dict[int, Line] = {}  # by row, without the cursor, so that moving it lays nothing out
        self._cache_key: tuple[object, ...] = ()

    def draw(self, width: int, height: int) -> list[Line]:
        state, rows = self.state, self.rows
        if not state.roots:
            return empty_lines(state, width)
        by_day = height >= DAYS_FROM and not state.span and not state.mock
        if self._cache_key != (key := (state.tick, rows.version, width, by_day)):
            self._cache_key, self._cache = key, {}
        if self._columns_key != (columns_key := (state.revision, width)):
            self._columns_key = columns_key
            self._columns = columns_for(width, state.roots, state.frame.totals, sort=state.sort)
        has_heading = "now" in self._columns and height > 6
        visible = rows.visible(height - has_heading, by_day=by_day)
        lines, above = [self._heading(visible)] if has_heading else [], None
        for index in visible:
            day = rows.day_of(index) if by_day else None
            if day and day != above:
                lines.append(rule(width, [Span(units.day_name(day, state.clock), "accent")]))
            lines.append(self._line(index, width, dated=day is not None))
            above = day
        return lines

    def action_sort_by(self, name: str) -> None:
        self.state.sort = "start" if self.state.sort == name else name

    def _heading(self, visible: range) -> Line:
        line = [Span("   ")]
        for name, width in self._columns.items():
            sort = _SORT_OF.get(name)
            look = "accent underline" if sort == self.state.sort else "faint"
            cell = [Span(HEADINGS[name], look, ("sort_by", sort) if sort else "")]
            if name == "title":
                cell = [Span("  "), *cell, Span(f"  {self.rows.out_of_view(visible)}", "faint")]
            line += _cell(name, cell, width)
        return line

    def _lay_out(self, row: Row, *, dated: bool) -> Line:
        if row.finished:
            return clickable(self._finished(row, total_of(row.finished)), ("unfold", row.key))
        line = [cells.gutter(row.agent, self.state), cells.row_mark(row.agent, self.state)]
        for name, size in self._columns.items():
            line += _cell(name, self._content(name, row, dated=dated), size)
        return line

    def _line(self, index: int, width: int, *, dated: bool) -> Line:
        row = self.rows[index]
        if index not in self._cache:
            whole = fit(self._lay_out(row, dated=dated), width)
            self._cache[index] = clickable((span for span in whole if span.text), ("select", row.agent.id))
        line = self._cache[index]
        if not row.finished and cells.is_flashing(row.agent, self.state):
            return tinted(line, "alarm")
        return tinted(line, "selected") if self.rows.is_current(row) else line

    def _content(self, column: str, row: Row, *, dated: bool) -> Line:
        agent, state = row.agent, self.state
        match column:
            case "title":
                return self._title(row)
            case "project" | "branch" | "engine":
                text, parent = _origin(column, agent), agent.parent if row.guide else None
                if parent and text == _origin(column, parent):
                    return []
                if column == "project":
                    return cells.place(agent, self._columns[column] - 1, "faint")
                return [Span(text, "faint")]
            case "model":
                return [Span(units.badge(agent.state.model), "faint")]
            case "now":
                return cells.activity(agent, state)
            case "age":
                return [Span(self._age(agent, dated=dated), "faint")]
            case "context":
                return [cells.context(agent)]
            case "spark":
                return [Span(cells.sparkline(agent, state, subtree=not row.open), "accent")]
            case "brief":
                return [self._in_brief(agent, dated=dated)]
        return _sum(column, agent.subtree, agent)

    def _age(self, agent: Agent, *, dated: bool) -> str:
        """Under a day's heading it is the time of day. A child that ended on another day has its date."""
        if not dated:
            return cells.activity_age(agent, self.state)
        if not (t := agent.subtree.updated):
            return ""
        moment = units.moment(t)
        return moment[11:16] if units.day_of(t) == units.day_of(agent.root.subtree.updated) else moment[5:10]

    def _title(self, row: Row) -> Line:
        agent, width = row.agent, self._columns["title"]
        arrow = {True: "▾", False: "▸", None: row.guide[-1:] or " "}[row.open]
        target: Target = "" if row.open is None else ("fold" if row.open else "unfold", row.key)
        guide = ("  " + row.guide[:-1]) if row.guide else ""
        if len(guide) > width // 2:
            guide = "…" + guide[1 - width // 2 :]
        head = [Span(guide, "faint"), Span(f"{arrow} ", "faint" if row.open is None else "muted", target)]
        flags = list(self.state.flags.get(agent.id, ()))
        if row.open is False:
            flags += cells.hidden_below(agent)
        if "context" not in self._columns and cells.is_nearly_full(agent):
            flags += [Span(" "), cells.context(agent)]
        is_lead = not row.guide and agent.subtree.alive
        look = "blocked" if agent.status is Status.BLOCKED else "title" if is_lead else ""
        return [*head, *cut([Span(agent.label, look)], width - width_of(head) - width_of(flags)), *flags]

    def _in_brief(self, agent: Agent, *, dated: bool) -> Span:
        if cells.is_stale(agent):
            return Span("stale", "warning")
        if agent.tool and agent.status in WORKING and agent.status is not Status.WAITING:
            asks = agent.status is Status.BLOCKED and agent.tool.waits is Waits.HUMAN
            return Span("asks" if asks else agent.tool.name, agent.status)
        return Span(self._age(agent, dated=dated), "faint")

    def _finished(self, row: Row, totals: Totals) -> Line:
        title = [Span(f"  {row.guide[:-1]}", "faint"), Span(f"▸ {totals.agents} finished", "muted")]
        line = [Span(" ✓ ", "done")]
        for name, width in self._columns.items():
            line += _cell(name, title if name == "title" else _sum(name, totals), width)
        return line


def _origin(column: str, agent: Agent) -> str:
    return place_of(agent) if column == "project" else agent.branch if column == "branch" else agent.engine


def _sum(column: str, totals: Totals, agent: Agent | None = None) -> Line:
    match column:
        case "changes":
            return cells.changes(totals)
        case "tokens":
            return [Span(tokens_of(totals, agent), "muted")]
        case "cost":
            return [Span(cost_of(totals), "muted")]
    return []
