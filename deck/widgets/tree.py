"""The Tree view: one line an agent."""

from typing import NamedTuple

from deck.model.agent import Agent, total_of
from deck.model.status import WORKING, Status
from deck.present import units
from deck.present.labels import cost_of, tokens_of
from deck.present.outline import Row, place_of
from deck.widgets import parts
from deck.widgets.empty import empty_lines
from deck.widgets.line import Line, Span, cut, fit, targeting, tinted, width_of
from deck.widgets.rows import RowPanel, Rows
from deck.widgets.state import DeckState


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
        return Columns(width - 11, 0, 0, 0, 0, 7, 0, 0)
    model, own, spark = 12 * (width >= 76), 6 * (width >= 90), 7 * (width >= 90)
    cost = 9 * (width >= 62)
    rest = width - 4 - model - 4 - own - 7 - spark - cost
    agent = min(max(rest * (15 if at_rest else 11) // 20, 20), 72)
    return Columns(agent, model, rest - agent, 4, own, 7, spark, cost)


class AgentTree(RowPanel):
    def __init__(self, state: DeckState) -> None:
        super().__init__(state, Rows(state))

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        columns = columns_for(width, at_rest=not state.span and not state.present.totals.alive)
        has_heading = bool(columns.now) and height > 6
        visible = self.rows.visible(height - has_heading)
        if not state.roots:
            return empty_lines(state, width)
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
        if row.finished:
            line = targeting(self._finished(row, row.finished, columns), f"unfold {row.key}")
        else:
            line = self._agent(row, columns)
            if parts.is_finished(row.agent) and not row.agent.subtree.failed:
                line = tinted(line, "faint")
        line = targeting(fit(line, width), f"select {row.agent.id}")
        if not row.finished and parts.is_flashing(row.agent, state):
            return tinted(line, "alarm")
        if self.rows.is_current(row):
            return tinted(
                [Span(span.text, span.look.replace("faint", "muted"), span.target) for span in line],
                "selected",
            )
        return line

    def _agent(self, row: Row, columns: Columns) -> Line:
        agent, state = row.agent, self.state
        line = [Span(" "), parts.status_mark(agent), *self._title(row, columns)]
        if not columns.now:
            return line + fit([self._in_brief(agent)], columns.tokens, right=True)
        own = units.count(agent.state.tokens.total) if agent.children and not agent.placeholder else ""
        age = parts.activity_age(agent, state)
        now = cut([Span(" "), *parts.activity(agent)], columns.now - (len(age) > 3))
        spark = f" {parts.sparkline(agent, state, subtree=not row.open)}" if columns.spark else ""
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
        target = "" if row.open is None else f"{'fold' if row.open else 'unfold'} {row.key}"
        guide = ("  " + row.guide[:-1]) if row.guide else ""
        if len(guide) > columns.agent // 2:
            guide = "…" + guide[1 - columns.agent // 2 :]
        head = [Span(guide, "faint"), Span(f"{arrow} ", "faint" if row.open is None else "muted", target)]
        flags = list(self.state.flags.get(agent.id, ()))
        if row.open is False:
            flags += parts.hidden_below(agent)
        room = columns.agent - width_of(head) - width_of(flags)
        look = "blocked" if agent.status is Status.BLOCKED else "" if row.guide else "title"
        spare = max(room * 2 // 5, room - width_of([Span(agent.label)]))
        elsewhere = not row.guide or (agent.parent is not None and agent.host != agent.parent.host)
        place = cut([Span(f"  {place_of(agent)}", "muted")], spare) if elsewhere and room >= 24 else []
        label = cut([Span(agent.label, "" if parts.is_finished(agent) else look)], room - width_of(place))
        return fit([*head, *label, *flags, *place], columns.agent)

    def _in_brief(self, agent: Agent) -> Span:
        if parts.is_stale(agent):
            return Span("stale", "warning")
        if agent.tool and agent.status in WORKING and agent.status is not Status.WAITING:
            asks = parts.request_of(agent)[0] == "asks"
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
