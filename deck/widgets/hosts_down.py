"""The hosts that are out of reach, under every view."""

from deck.model.fleet import LOCAL
from deck.widgets.line import Line, Span, clipped, targeting
from deck.widgets.panel import Panel


class HostsDown(Panel):
    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        down = [one for one in state.hosts.connections.values() if one.down_since] if state.hosts else []
        if len(down) > height:
            names = ", ".join(one.host for one in down)
            return [[Span(f" ! {len(down)} unreachable: {names}", "bad", "problems")]]
        lines: list[Line] = []
        for one in down:
            what = "the collector down" if one.host == LOCAL else f"{one.host} unreachable"
            since = state.age(one.down_since or 0, state.now())
            plan = "retrying" if one.retrying else f"{state.key_for('reconnect')} retries"
            lines += clipped(
                f"! {what} for {since}, {plan}: {one.failure}", width, height // len(down), "bad"
            )
        return [targeting(line, "problems") for line in lines]
