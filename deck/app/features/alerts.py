"""Runs the guards, and puts their alerts in the header, on rows, on the timeline and in the details."""

import asyncio
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from math import inf
from operator import attrgetter
from typing import TYPE_CHECKING

from deck.analysis.guards.alerts import Alert
from deck.analysis.guards.live import PATIENCE, LiveGuards
from deck.app.feature import Feature
from deck.app.features.navigation import Navigation
from deck.model.agent import Agent
from deck.model.frame import Frame
from deck.model.problems import UserError
from deck.present.units import plural
from deck.widgets.alerts import FLAG, AlertList, alert_body, guard_mark
from deck.widgets.line import Line, Span

if TYPE_CHECKING:
    from deck.app.app import DeckApp

MOST_IN_DETAILS = 3
DAY = 86_400.0
REST = 0.25  # seconds between judgements while news keeps coming, which leaves more time for drawing


class Alerts(Feature):
    def __init__(self, app: "DeckApp") -> None:
        super().__init__(app)
        state = self.state
        self.listeners: list[Callable[[Alert, Agent], None]] = []  # told of each that arises while watching
        self._live = LiveGuards(state.fleet, state.config, real=not state.mock)
        self._list = AlertList(state, self._live, self._toggle)
        self._began = state.now()
        self._judged: Frame | None = None
        self._watched, self._judged_at, self._behind = state.present, -inf, asyncio.Event()
        self._shown_for = (-1, -1)
        self._by_agent: dict[str, list[Alert]] = {}
        state.notes.append(self._note)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._catch_up())
            if not self.state.span:
                group.create_task(self._live.run(self.state.changed))

    async def _catch_up(self) -> None:
        """Goes on with one frame until it is judged, so that no run waits for ever, and draws only after."""
        while await self._behind.wait():
            await asyncio.sleep(PATIENCE)
            self._judge()
            if not self._behind.is_set() or self._shown_for[0] != self._live.revision:
                self.state.changed()

    def _judge(self) -> None:
        state, live = self.state, self._live
        for alert in live.update(self._watched):
            if not state.span and alert.t >= self._began and (agent := state.present.get(alert.agent)):
                state.say(f"{guard_mark(alert)}  {agent.label}: {alert.why}")
                for listener in self.listeners:
                    listener(alert, agent)
        (self._behind.set if live.guards.behind else self._behind.clear)()

    def _judge_if_due(self) -> None:
        state, live, present = self.state, self._live, self.state.present
        rested_at = self._judged_at + REST if not state.step and not state.span else -inf
        if present is not self._judged and self._judged_at <= present.clock < min(rested_at, live.wake_at):
            state.redraw_in(rested_at + REST - present.clock)  # unless more news comes first
        elif present is not self._judged or present.clock >= live.wake_at:
            self._judged, self._judged_at = present, present.clock
            # Widening the range brings in history, which `deck check` is for.
            self._watched = (
                present if state.span or state.window <= DAY else present.since(present.clock - DAY)
            )
            self._judge()
        if not state.span and not self._behind.is_set():  # a recording's clock stands still
            state.wake_at = min(state.wake_at, state.now() + live.wake_at - present.clock)

    def before_drawing(self) -> None:
        state, live = self.state, self._live
        if not self._behind.is_set():
            self._judge_if_due()
        if live.problem:
            state.say(live.problem, "bad")
            live.problem = ""
        tripped = bisect_right(live.alerts, state.frame.t, key=attrgetter("t"))
        if self._shown_for != (live.revision, tripped):
            self._shown_for = live.revision, tripped
            self._show(live.alerts[:tripped])

    def _show(self, tripped: list[Alert]) -> None:
        state, self._by_agent = self.state, {}
        for alert in tripped:
            self._by_agent.setdefault(alert.agent, []).append(alert)
        texts = (f"{FLAG} {plural(len(tripped), 'alert')}",) * 2 + (f"{FLAG} {len(tripped)}",)
        state.badges["alerts"] = [[Span(text, "warning bold", "alerts")] for text in texts if tripped]
        state.marks = [(alert.t, [Span(FLAG, "warning bold")]) for alert in self._live.alerts]
        # A fold may hide the agent, so its root counts the alerts below it.
        agents = filter(None, (state.present.get(alert.agent) for alert in tripped))
        below = Counter(agent.root.id for agent in agents if agent.parent)
        state.flags = {root: [Span(f" {FLAG}{count}", "warning", "alerts")] for root, count in below.items()}
        for agent, alerts in self._by_agent.items():
            more = len(alerts) - 1 + below[agent]
            text = f" {FLAG}{alerts[-1].guard.partition('-')[0]}{f'+{more}' * bool(more)}"
            state.flags[agent] = [Span(text, "warning bold", "alerts")]

    def _note(self, agent: Agent, width: int) -> list[Line]:
        alerts = self._by_agent.get(agent.id, [])[-MOST_IN_DETAILS:]
        heads = (([Span(f" {guard_mark(alert)}", "warning bold", "alerts")], alert) for alert in alerts)
        return [line for head, alert in heads for line in (head, *alert_body(alert, width))]

    def do_alerts(self) -> None:
        self._list.begin()
        self.app.feature(Navigation).toggle(self._list)

    def can_dismiss(self) -> bool:
        overlay = self.panels.overlay
        in_sight = overlay is self.panels.detail or (overlay is None and self.state.view != "insights")
        return in_sight and self.state.selected in self._by_agent

    def do_dismiss(self) -> None:
        """The selected agent's latest."""
        alert = self._by_agent[self.state.selected or ""][-1]
        if self._toggle(alert):
            self.state.say(
                f"Dismissed: {alert.guard}. {self.state.key_for('alerts')} lists it still", "muted"
            )

    def _toggle(self, alert: Alert) -> bool:
        try:
            self._live.dismiss(alert, undo=self._live.is_dismissed(alert))
        except UserError as error:
            self.state.say(str(error), "bad")
            return False
        return True
