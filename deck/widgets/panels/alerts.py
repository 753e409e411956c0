"""The list of alerts, each with what was seen, its limit and where that came from."""

from collections.abc import Callable

from deck.analysis.guards.alerts import Alert, limit_text
from deck.analysis.guards.live_guards import LiveGuards
from deck.present.outline import place_of
from deck.present.units import plural
from deck.widgets.actions import bindings
from deck.widgets.kit.line import Line, Span, clickable, fit, paragraph, spread, tinted
from deck.widgets.messages import Jump
from deck.widgets.panel import ScrollPanel
from deck.widgets.state import DeckState
from deck.widgets.times import time_or_date

FLAG = "⚑"


def guard_mark(alert: Alert) -> str:
    return f"{FLAG} {alert.guard}{'' if alert.certain else '~'}"


def alert_body(alert: Alert, width: int, look: str = "") -> list[Line]:
    limit = limit_text(alert)
    return [
        *paragraph(alert.why, width, look, "   "),
        *(paragraph(limit, width, "muted", "   ") if limit else ()),
    ]


class AlertList(ScrollPanel):
    """Latest first. A dismissed alert keeps its place, so that a slip of the finger can be undone."""

    BINDINGS = bindings("open", "dismiss")

    def __init__(self, state: DeckState, live: LiveGuards, toggle: Callable[[Alert], bool]) -> None:
        super().__init__(state)
        self._live, self._toggle = live, toggle
        self._alerts: list[Alert] = []
        self._cursor = self._top = 0

    @property
    def current(self) -> Alert | None:
        return self._alerts[self._cursor] if self._alerts else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("open", "dismiss") or self.current is not None

    def footer_label(self, action: str) -> str:
        if action == "open":
            return "go there"
        return "restore" if self.current and self._live.is_dismissed(self.current) else "dismiss"

    def _tripped(self) -> list[Alert]:
        return [alert for alert in reversed(self._live.guards.alerts) if alert.t <= self.state.frame.t]

    def begin(self) -> None:
        """At the latest alert that stands."""
        self._alerts, self._top = self._tripped(), 0
        self._cursor = next((n for n, one in enumerate(self._alerts) if not self._live.is_dismissed(one)), 0)

    def move(self, lines: int) -> None:
        self.action_choose(self._cursor + lines)

    def action_choose(self, index: int) -> None:
        self._cursor = max(min(index, len(self._alerts) - 1), 0)

    def action_open(self) -> None:
        if alert := self.current:
            self.post_message(Jump(alert.t, alert.agent, view="tree"))

    def action_dismiss(self) -> None:
        if alert := self.current:
            self._toggle(alert)

    def prepare(self) -> None:
        """The cursor stays with its alert."""
        chosen, self._alerts = self.current, self._tripped()
        if chosen and not (self._cursor < len(self._alerts) and self._alerts[self._cursor] is chosen):
            self._cursor = next(
                (n for n, one in enumerate(self._alerts) if one.id == chosen.id), self._cursor
            )
        self.action_choose(self._cursor)

    def draw(self, width: int, height: int) -> list[Line]:
        standing = sum(alert.t <= self.state.frame.t for alert in self._live.alerts)
        gone = len(self._alerts) - standing
        title = f" {plural(standing, 'alert')}" if standing else " No alerts"
        lines: list[Line] = [[Span(title, "title"), Span(f"  {gone} dismissed" if gone else "", "muted")]]
        if self._alerts:
            key = [
                Span(self.state.key_for("dismiss"), "key"),
                Span(f" {self.footer_label('dismiss')} ", "muted"),
            ]
            lines = [spread(lines[0], clickable(key, "dismiss"), width)]
        else:
            lines += paragraph("Guards raise one when an agent hangs, loops or overspends.", width, "muted")
        self._top = min(max(self._top, self._cursor - height), self._cursor)
        entries = [
            self._entry(n, width) for n in range(self._top, min(self._top + 2 * height, len(self._alerts)))
        ]
        while self._top < self._cursor and sum(map(len, entries[: self._cursor - self._top + 1])) > height:
            self._top, entries = self._top + 1, entries[1:]
        return lines + [line for entry in entries for line in entry]

    def _entry(self, index: int, width: int) -> list[Line]:
        alert, state = self._alerts[index], self.state
        agent, gone = state.frame.get(alert.agent), self._live.is_dismissed(alert)
        who = [Span(f"  {agent.label}"), Span(f"  {place_of(agent)}", "muted")] if agent else []
        when = time_or_date(alert.t, state).strip() if width >= 56 else ""
        mark = Span(f" {guard_mark(alert)}", "muted" if gone else "warning bold")
        head = spread([mark, *who], [Span("dismissed " if gone else f"{when} ", "faint")], width)
        head = tinted(fit(head, width), "selected") if index == self._cursor else head
        lines = [head, *alert_body(alert, width, "muted" if gone else ""), []]
        return [clickable(line, ("choose", index)) for line in lines]
