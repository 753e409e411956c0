"""Whoever needs you, pinned on top with what they ask."""

from deck.model.agent import Agent
from deck.model.outline import place_of
from deck.widgets.line import Line, Span, fit, paragraph, spread, targeting, tinted, width_of
from deck.widgets.panel import Panel
from deck.widgets.parts import request_of, status_mark

ONE_LINE_FROM = 72


class NeedsYou(Panel):
    def wanted_height(self, width: int, most: int) -> int:
        return len(self.draw(width, most))

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        frame = state.frame if state.span else state.present
        agents = frame.needs_you
        each = 1 if width >= ONE_LINE_FROM else 2
        room = len(agents) if len(agents) * each <= height else max((height - 1) // each, 1)
        # The selected one is never the one left out.
        first = max(
            next((n for n, agent in enumerate(agents) if agent.id == state.selected), 0) - room + 1, 0
        )
        shown = agents[first : first + room]
        names = max((width_of([Span(agent.label)]) for agent in shown), default=0)
        places = max((width_of([Span(place_of(agent))]) for agent in shown), default=0)
        spare = max(height - len(shown) * each - (len(shown) < len(agents)), 0)
        lines: list[Line] = []
        for agent in shown:
            age = [Span(f"{state.age(agent.since, None if state.span else frame.clock)} ", "warning")]
            if each == 1:
                rows = [self._wide(agent, age, min(names, width // 4), min(places, width // 6), width)]
            else:
                rows = self._narrow(agent, age, width, 1 + min(spare // len(shown), 2))
            lines += [targeting(row, f"select {agent.id}") for row in rows]
        if len(shown) < len(agents):
            lines.append(
                [Span(f"   and {len(agents) - len(shown)} more: {state.key_for('next')}", "warning", "next")]
            )
        return lines

    def _wide(self, agent: Agent, age: Line, names: int, places: int, width: int) -> Line:
        verb, what = request_of(agent)
        line = [Span(" "), status_mark(agent), *fit([Span(agent.label, "blocked")], names), Span("  ")]
        line += [*fit([Span(place_of(agent), "muted")], places), Span(f"  {verb:<12}  ", "warning")]
        line = spread([*line, Span(what, "title")], age, width)
        return tinted(line, "band") if agent.id == self.state.selected else line

    def _narrow(self, agent: Agent, age: Line, width: int, rows: int) -> list[Line]:
        what = paragraph(request_of(agent)[1], width, "title", "   ")
        if len(what) > rows:
            what[rows - 1] = [
                Span(f"{what[rows - 1][0].text} {what[rows][0].text.strip()}" + " " * width, "title")
            ]
        return [
            spread([Span(" "), status_mark(agent), Span(agent.label, "blocked")], age, width),
            *what[:rows],
        ]
