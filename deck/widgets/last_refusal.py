"""The latest refusal, in full, for layouts with no room for the detail panel."""

from deck.model.events import Refusal
from deck.widgets.line import Line, Span, targeting
from deck.widgets.panel import Panel
from deck.widgets.parts import refusal_lines

SHOWN_FOR = 300.0


class LastRefusal(Panel):
    def wanted_height(self, width: int, most: int) -> int:
        return len(self.draw(width, most))

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        for event in state.ledger.troubles.back_from(state.frame.t):
            if event.t < state.clock - SHOWN_FOR:
                break
            if type(event) is Refusal:
                state.redraw_in(event.t + SHOWN_FOR - state.clock)
                lines = refusal_lines(event, width, agent=state.name_of(event.agent))
                if len(lines) > height:
                    lines[height - 1 :] = [
                        [Span(f"   {state.key_for('view_signals')} shows the rest", "faint")]
                    ]
                return [targeting(line, f"select {event.agent}") for line in lines]
        return []
