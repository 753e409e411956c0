"""The Tree view: one line an agent."""

from typing import NamedTuple

from deck.model.agent import Agent, total_of
from deck.model.status import WORKING, Status
from deck.present import units
from deck.present.labels import cost_of, tokens_of
from deck.present.outline import Row, place_of
from deck.widgets import cells
from deck.widgets.kit.line import Line, Span, Target, clickable, cut, fit, tinted, width_of
from deck.widgets.state import DeckState
from deck.widgets.views.empty import empty_lines
from deck.widgets.views.rows import RowPanel


class Columns(NamedTuple):
    """Widths, each with its gap. A column that has left is 0."""

    agent: int
    model: int
    now: int
    age: int
    own: int
    tokens: int
    spark: int
    cost: int


def columns_for(width: int, *, at_rest: bool) -> Columns:
    """With nothing at work there is little to say under NOW, so labels get its room."""
    if width < 48:
        return Columns(agent=width - 11, model=0, now=0, age=0, own=0, tokens=7, spark=0, cost=0)
    model = 12 if width >= 76 else 0
    own, spark = (6, 7) if width >= 90 else (0, 0)
    cost = 9 if width >= 62 else 0
    rest = width - 4 - model - 4 - own - 7 - spark - cost
    agent = min(max(rest * (15 if at_rest else 11) // 20, 20), 72)
    return Columns(
        agent=agent, model=model, now=rest - agent, age=4, own=own, tokens=7, spark=spark, cost=cost
    )


class AgentTree(RowPanel):
    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._cache: dict[int, Line] = {}  # by row, without the cursor, so that moving it lays nothing out
        self._cache_key: tuple[object, ...] = ()

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        columns = columns_for(width, at_rest=not state.span and not state.present.totals.alive)
        has_heading = bool(columns.now) and height > 6
        visible = self.rows.visible(height - 1 if has_heading else height)
        if not state.roots:
            return empty_lines(state, width)
        if self._cache_key != (key := (state.tick, self.rows.version, width)):
            self._cache_key, self._cache = key, {}
        heading = [self._heading(columns, visible)] if has_heading else []
        return [*heading, *(self._line(index, columns, width) for index in visible)]

    def _heading(self, columns: Columns, visible: range) -> Line:
        agent = f"AGENT  {self.rows.out_of_view(visible)}"
        titles = (agent, " MODEL", " NOW", "", "OWN", "TOKENS", "", "COST")
        cells = (
            fit([Span(t, "faint")], w, right=n > 2)
            for n, (t, w) in enumerate(zip(titles, columns, strict=True))
        )
        return [Span("   "), *(span for cell in cells for span in cell)]

    def _line(self, index: int, columns: Columns, width: int) -> Line:
        row, state = self.rows[index], self.state
        if index not in self._cache:
            self._cache[index] = clickable(fit(self._plain(row, columns), width), ("select", row.agent.id))
        line = self._cache[index]
        if not row.finished and cells.is_flashing(row.agent, state):
            return tinted(line, "alarm")
        if self.rows.is_current(row):
            return tinted(
                [Span(span.text, span.look.replace("faint", "muted"), span.target) for span in line],
                "selected",
            )
        return line

    def _plain(self, row: Row, columns: Columns) -> Line:
        if row.finished:
            return clickable(self._finished(row, row.finished, columns), ("unfold", row.key))
        line = self._agent(row, columns)
        return (
            tinted(line, "faint") if cells.is_finished(row.agent) and not row.agent.subtree.failed else line
        )

    def _agent(self, row: Row, columns: Columns) -> Line:
        agent, state = row.agent, self.state
        line = [Span(" "), cells.status_mark(agent), *self._title(row, columns)]
        if not columns.now:
            return line + fit([self._in_brief(agent)], columns.tokens, right=True)
        own = units.count(agent.state.tokens.total) if agent.children and not agent.placeholder else ""
        age = cells.activity_age(agent, state)
        now = cut([Span(" "), *cells.activity(agent)], columns.now - 1 if len(age) > 3 else columns.now)
        spark = f" {cells.sparkline(agent, state, subtree=not row.open)}" if columns.spark else ""
        return [
            *line,
            *fit([Span(f" {units.badge(agent.state.model)}", "model")], columns.model),
            *fit(now, columns.now),
            Span(f"{age:>4}", "muted"),
            Span(f"{own:>6}"[: columns.own], "muted"),
            Span(f"{tokens_of(agent.subtree, agent):>7}"),
            Span(spark, "accent"),
            *fit([Span(cost_of(agent.subtree))], columns.cost, right=True),
        ]

    def _title(self, row: Row, columns: Columns) -> Line:
        agent = row.agent
        arrow = {True: "▾", False: "▸", None: row.guide[-1:] or " "}[row.open]
        target: Target = "" if row.open is None else ("fold" if row.open else "unfold", row.key)
        guide = ("  " + row.guide[:-1]) if row.guide else ""
        if len(guide) > columns.agent // 2:
            guide = "…" + guide[1 - columns.agent // 2 :]
        head = [Span(guide, "faint"), Span(f"{arrow} ", "faint" if row.open is None else "muted", target)]
        flags = list(self.state.flags.get(agent.id, ()))
        if row.open is False:
            flags += cells.hidden_below(agent)
        room = columns.agent - width_of(head) - width_of(flags)
        look = "blocked" if agent.status is Status.BLOCKED else "" if row.guide else "title"
        spare = max(room * 2 // 5, room - width_of([Span(agent.label)]))
        elsewhere = not row.guide or (agent.parent is not None and agent.host != agent.parent.host)
        place = cut([Span(f"  {place_of(agent)}", "muted")], spare) if elsewhere and room >= 24 else []
        label = cut([Span(agent.label, "" if cells.is_finished(agent) else look)], room - width_of(place))
        return fit([*head, *label, *flags, *place], columns.agent)

    def _in_brief(self, agent: Agent) -> Span:
        if cells.is_stale(agent):
            return Span("stale", "warning")
        if agent.tool and agent.status in WORKING and agent.status is not Status.WAITING:
            asks = cells.request_of(agent)[0] == "asks"
            return Span(" asks" if asks else f" {agent.tool.name}", agent.status)
        return Span(tokens_of(agent.subtree, agent), "muted")

    def _finished(self, row: Row, agents: list[Agent], columns: Columns) -> Line:
        totals = total_of(agents)
        gap = columns.model + columns.now + columns.age + columns.own
        line = [
            Span(" ✓ "),
            *fit([Span(f"  {row.guide[:-1]}▸ {totals.agents} finished")], columns.agent + gap),
        ]
        line += [Span(f"{tokens_of(totals):>7}" + " " * columns.spark)]
        return tinted([*line, *fit([Span(cost_of(totals))], columns.cost, right=True)], "faint")
