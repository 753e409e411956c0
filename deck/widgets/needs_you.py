"""Whoever needs you, pinned on top with what they ask."""

from deck.model.agent import Agent
from deck.present.outline import place_of
from deck.widgets.line import Line, Span, clipped, fit, spread, targeting, tinted, width_of
from deck.widgets.panel import Panel
from deck.widgets.parts import request_of, status_mark

ONE_LINE_FROM = 72
MOST_LINES = 4  # for one agent


class NeedsYou(Panel):
    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        frame = state.frame if state.span else state.present
        agents = frame.needs_you
        each = 1 if width >= ONE_LINE_FROM else 2
        room = len(agents) if len(agents) * each <= height else max((height - 1) // each, 1)
        # The selected one is never the one left out.
        chosen = next((n for n, agent in enumerate(agents) if agent.id == state.selected), 0)
        shown = agents[max(chosen - room + 1, 0) :][:room]
        names = max((width_of([Span(agent.label)]) for agent in shown), default=0)
        places = max((width_of([Span(place_of(agent))]) for agent in shown), default=0)
        left_out = len(agents) - len(shown)
        spare = max(height - len(shown) * each - bool(left_out), 0)
        lines: list[Line] = []
        for agent in shown:
            age = "stale" if agent.stale else state.age(agent.since, None if state.span else frame.clock)
            right, most = [Span(f"{age} ", "warning")], min(each + spare, MOST_LINES)
            if each == 1:
                head = _head(agent, min(names, width // 4), min(places, width // 6))
            else:
                head = [Span(" "), status_mark(agent), Span(agent.label, "blocked")]
            what = request_of(agent)[1]
            whole = [*head, Span(what, "title")]
            if each == 1 and (most == 1 or width_of([*whole, *right]) < width):
                rows = [spread(whole, right, width)]
            else:
                rows = [spread(head, right, width), *clipped(what, width, most - 1, "title", "   ")]
            spare -= len(rows) - each
            if agent.id == state.selected:
                rows = [tinted(fit(row, width), "band") for row in rows]
            lines += [targeting(row, f"select {agent.id}") for row in rows]
        if left_out:
            lines.append([Span(f"   and {left_out} more: {state.key_for('next')}", "warning", "next")])
        return lines


def _head(agent: Agent, names: int, places: int) -> Line:
    name, place = fit([Span(agent.label, "blocked")], names), fit([Span(place_of(agent), "muted")], places)
    verb = Span(f"  {request_of(agent)[0]:<12}  ", "warning")
    return [Span(" "), status_mark(agent), *name, Span("  "), *place, verb]
