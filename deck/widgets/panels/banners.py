"""The strips that show above or below every view, only while they have something to say."""

from textual.reactive import var

from deck.model.agent import Agent
from deck.model.origin import LOCAL
from deck.model.status import PromptKind
from deck.present.outline import place_of
from deck.widgets.cells import (
    WANTS_TO_EDIT,
    fit_refusal,
    latest_refusal,
    place,
    refusal_lines,
    request_of,
    status_mark,
)
from deck.widgets.kit.line import Line, Span, clickable, clipped, fit, spread, tinted, width_of
from deck.widgets.panel import FLEET, Panel
from deck.widgets.times import age_text, time_waited

ONE_LINE_FROM = 72
MOST_LINES = 4  # for one agent
REFUSAL_SHOWN_FOR = 300.0  # seconds


class NeedsYou(Panel):
    """Whoever needs you, pinned on top with what they ask."""

    is_compact = var(False, init=False)  # one line an agent, since what is below needs the rows

    def watch_is_compact(self) -> None:
        self.invalidate()

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        agents = [item.agent for item in state.inbox.needs_you]
        is_wide = width >= ONE_LINE_FROM
        each = 1 if is_wide or self.is_compact else 2
        room = len(agents) if len(agents) * each <= height else max((height - 1) // each, 1)
        # The selected one is never the one left out.
        chosen = next((n for n, agent in enumerate(agents) if agent.id == state.selected), 0)
        shown = agents[max(chosen - room + 1, 0) :][:room]
        names = max((width_of([Span(agent.label)]) for agent in shown), default=0)
        places = max((width_of([Span(place_of(agent))]) for agent in shown), default=0)
        verbs = max((len(request_of(agent)[0]) for agent in shown), default=0)
        left_out = len(agents) - len(shown)
        spare = max(height - len(shown) * each - (1 if left_out else 0), 0)
        lines: list[Line] = []
        for agent in shown:
            age = "stale" if agent.stale else time_waited(agent.since, state)
            right = [Span(f"{age} ", "warning")]
            may_wrap = not self.is_compact and agent.asks is not PromptKind.PLAN  # no plan would fit anyway
            most = min(each + spare, MOST_LINES) if may_wrap else each
            if is_wide:
                head = _head(agent, names=min(names, width // 4), places=min(places, width // 6), verbs=verbs)
            else:
                head = [Span(" "), status_mark(agent), Span(agent.label, "blocked")]
            verb, what = request_of(agent)
            if verb == WANTS_TO_EDIT and not is_wide:  # a command speaks for itself, but a path does not
                what = f"edit {what}"
            whole = [*head, Span(what, "title")] if is_wide else head
            if each == 1 and (most == 1 or width_of([*whole, *right]) < width):
                rows = [spread(whole, right, width)]
            else:
                rows = [spread(head, right, width), *clipped(what, width, most - 1, "title", "   ")]
            spare -= len(rows) - each
            if agent.id == state.selected:
                rows = [tinted(fit(row, width), "band") for row in rows]
            lines += [clickable(row, ("select", agent.id)) for row in rows]
        if left_out:
            lines.append([Span(f"   and {left_out} more: {state.key_for('next')}", "warning", "next")])
        return lines


def _head(agent: Agent, *, names: int, places: int, verbs: int) -> Line:
    name = fit([Span(agent.label, "blocked")], names)
    verb = Span(f"  {request_of(agent)[0]:<{verbs}}  ", "warning")
    return [Span(" "), status_mark(agent), *name, Span("  "), *fit(place(agent, places), places), verb]


class HostsDown(Panel):
    """The hosts that are out of reach."""

    WATCHES = FLEET

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        down = [one for one in state.hosts.connections.values() if one.down_since] if state.hosts else []
        if len(down) > height:
            names = ", ".join(one.host for one in down)
            return [[Span(f" ! {len(down)} unreachable: {names}", "bad", "problems")]]
        lines: list[Line] = []
        for one in down:
            what = "the collector down" if one.host == LOCAL else f"{one.host} unreachable"
            since = age_text(one.down_since or 0, state, clock=state.now())
            plan = "retrying" if one.retrying else f"{state.key_for('reconnect')} retries"
            lines += clipped(
                f"! {what} for {since}, {plan}: {one.failure}", width, height // len(down), "bad"
            )
        return [clickable(line, "problems") for line in lines]


class LastRefusal(Panel):
    """The latest refusal, in full, for layouts in which the preview is not beside the view.

    It goes above the view: under the preview it would read as the selected agent's.
    """

    WATCHES = FLEET

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        refusal = latest_refusal(state, REFUSAL_SHOWN_FOR)
        if refusal is None:
            return []
        lines = fit_refusal(refusal_lines(refusal, width, agent=state.name_of(refusal.agent)), height, state)
        return [clickable(line, ("select", refusal.agent)) for line in lines]
