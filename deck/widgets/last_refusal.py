"""The latest refusal, in full, for layouts with no room for the detail panel."""

from deck.widgets.line import Line, targeting
from deck.widgets.panel import Panel
from deck.widgets.parts import latest_refusal, refusal_lines, within

SHOWN_FOR = 300.0


class LastRefusal(Panel):
    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        refusal = latest_refusal(state, SHOWN_FOR)
        if refusal is None:
            return []
        lines = within(refusal_lines(refusal, width, agent=state.name_of(refusal.agent)), height, state)
        return [targeting(line, f"select {refusal.agent}") for line in lines]
