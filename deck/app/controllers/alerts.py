"""Runs the guards, and puts their alerts in the header, on rows, on the timeline and in the details."""

import asyncio
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from math import inf
from operator import attrgetter

from deck.analysis.guards.alerts import Alert
from deck.analysis.guards.live_guards import UPDATE_TIME_LIMIT, LiveGuards
from deck.app.controller import Controller
from deck.model.agent import Agent
from deck.model.frame import Frame
from deck.model.problems import UserError
from deck.present.units import plural
from deck.widgets.actions import bindings
from deck.widgets.kit.line import Line, Span
from deck.widgets.panels.alerts import FLAG, AlertList, alert_body, guard_mark
from deck.widgets.state import DeckState
from deck.widgets.times import DAY

MOST_IN_DETAILS = 3
REST = 0.25  # seconds between judgements while news keeps coming, which leaves more time for drawing


class Alerts(Controller):
    BINDINGS = bindings("alerts", "dismiss")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self.listeners: list[Callable[[Alert, Agent], None]] = []  # told of each that arises while watching
        self._live = LiveGuards(state.fleet, state.config, real=not state.mock)
        self._list = AlertList(state, self._live, self._toggle)
        self._began = state.now()
        self._judged: Frame | None = None
        self._watched, self._judged_at, self._behind = state.present, -inf, asyncio.Event()
        self._shown_for = (-1, -1)
        self._by_agent: dict[str, list[Alert]] = {}
        state.notes.append(self._note)

    def on_mount(self) -> None:
        self.run_worker(self._catch_up())
        if not self.state.span:
            self.run_worker(self._live.run(self.state.changed))

    async def _catch_up(self) -> None:
        """Finishes judging one frame before taking the next, so that no run waits for ever."""
        while await self._behind.wait():
            await asyncio.sleep(UPDATE_TIME_LIMIT)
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
        if live.guards.behind:
            self._behind.set()
        else:
            self._behind.clear()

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
            state.schedule.wake_by(state.now() + live.wake_at - present.clock)

    def before_frame(self) -> None:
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
        worded = f"{FLAG} {plural(len(tripped), 'alert')}"
        texts = (worded, worded, f"{FLAG} {len(tripped)}")
        state.badges["alerts"] = [[Span(text, "warning bold", "alerts")] for text in texts if tripped]
        state.marks = [(alert.t, [Span(FLAG, "warning bold")]) for alert in self._live.alerts]
        # A fold may hide the agent, so its root counts the alerts below it.
        agents = filter(None, (state.present.get(alert.agent) for alert in tripped))
        below = Counter(agent.root.id for agent in agents if agent.parent)
        state.flags = {root: [Span(f" {FLAG}{count}", "warning", "alerts")] for root, count in below.items()}
        for agent, alerts in self._by_agent.items():
            more = len(alerts) - 1 + below[agent]
            guard = alerts[-1].guard.partition("-")[0]
            text = f" {FLAG} {guard}+{more}" if more else f" {FLAG} {guard}"
            state.flags[agent] = [Span(text, "warning bold", "alerts")]

    def _note(self, agent: Agent, width: int) -> list[Line]:
        alerts = self._by_agent.get(agent.id, [])[-MOST_IN_DETAILS:]
        heads = (([Span(f" {guard_mark(alert)}", "warning bold", "alerts")], alert) for alert in alerts)
        return [line for head, alert in heads for line in (head, *alert_body(alert, width))]

    def action_alerts(self) -> None:
        self._list.begin()
        self.main.toggle_overlay(self._list)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "dismiss":
            return True
        overlay = self.main.overlay
        in_sight = overlay in (self.main.detail, self.main.preview) or (
            overlay is None and self.state.view != "insights"
        )
        return in_sight and self.state.selected in self._by_agent

    def action_dismiss(self) -> None:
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
        self.state.changed()
        return True
