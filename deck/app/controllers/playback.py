"""Moving through time."""

from math import inf

from deck.app.controller import Controller
from deck.model.store.ledger import TimeIndex
from deck.present.timeline.playhead import SCRUB
from deck.widgets.actions import bindings
from deck.widgets.state import SAME_MOMENT

SHORTEST_ZOOM = 1.0  # seconds


class Playback(Controller):
    BINDINGS = bindings(
        *("play", "step", "step_back", "scrub", "scrub_back", "leap", "leap_back", "trouble", "trouble_back"),
        *("faster", "slower", "zoom_in", "zoom_out", "subtree", "restart", "live"),
    )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        state = self.state
        match action:
            case "faster" | "slower":
                return not state.step
            case "zoom_out":
                return state.zoom is not None
            case "subtree":
                return bool(state.subtree or state.agent)
            case "live":
                return not state.live and (not state.span or state.clock < state.end)
            case "play" if state.step and not state.live:
                return False
        return state.ledger.lines.time_until(inf) is not None

    def footer_label(self, action: str) -> str | None:
        if action == "play" and not (self.state.live or self.state.playhead.playing):
            return "play"
        return "end" if action == "live" and self.state.span else None

    def action_play(self) -> None:
        state = self.state
        if state.live:
            state.time = state.clock - 1e-6  # a playhead at the very end would go live again
        elif state.playhead.playing:
            state.seek(state.clock)
        else:
            if state.span and state.clock >= state.end:
                state.seek(state.start)
            state.playhead.play(state.now())
            state.changed()

    def action_restart(self) -> None:
        self.state.seek(self.state.start)

    def action_live(self) -> None:
        self.state.seek(self.state.end if self.state.span else None)

    # From event to event

    def action_step(self) -> None:
        if not self._forward(self.state.ledger.lines):
            self.action_live()

    def action_step_back(self) -> None:
        if not self._backward(self.state.ledger.lines):
            self.action_restart()

    def action_trouble(self) -> None:
        state = self.state
        if state.live:  # there is no next one, so go to the latest
            self._select_or_say(self._backward(state.ledger.errors), "No refusal or failure.")
        else:
            self._select_or_say(self._forward(state.ledger.errors), "No later refusal or failure.")

    def action_trouble_back(self) -> None:
        self._select_or_say(self._backward(self.state.ledger.errors), "No earlier refusal or failure.")

    def _select_or_say(self, agent_id: str | None, otherwise: str) -> None:
        if agent_id:
            self.state.selected = agent_id
        else:
            limit = "" if self.state.fleet.has_all_events else " Older events were not searched."
            self.state.say(otherwise + limit, "muted")

    def _forward(self, series: TimeIndex) -> str | None:
        """Go to the next event, and return its agent."""
        state = self.state
        event = None if state.live else next(series.on_from(state.clock), None)
        if event is None or event.t > state.end:
            return None
        state.seek_event(event.t)
        return event.agent

    def _backward(self, series: TimeIndex) -> str | None:
        state = self.state
        event = next(series.back_from(state.clock if state.live else state.clock - 2 * SAME_MOMENT), None)
        if event is None or event.t < state.start:
            return None
        state.seek_event(event.t)
        return event.agent

    # By a length of time

    def action_scrub(self) -> None:
        self.state.seek(self.state.clock + SCRUB)

    def action_scrub_back(self) -> None:
        self.state.seek(self.state.clock - SCRUB)

    def action_leap(self, columns: int = 1) -> None:
        state, axis = self.state, self.main.timeline.axis
        if axis is None:
            state.seek(state.clock + columns * (state.end - state.start) / 50)
        elif 0 <= (column := axis.column(state.clock) + columns) < axis.width:
            state.seek(axis.time(column))
        else:
            state.seek(state.clock + columns * (axis.end - axis.start) / axis.width)

    def action_leap_back(self) -> None:
        self.action_leap(-1)

    # Speed and range

    def action_faster(self, steps: int = 1) -> None:
        self.state.playhead.change_speed(steps)
        self.state.changed()
        if self.state.live:
            self.state.say(f"Playback will run at {self.state.playhead.speed:g}x.", "muted")

    def action_slower(self) -> None:
        self.action_faster(-1)

    def action_zoom_in(self) -> None:
        state = self.state
        state.zoom = max((state.zoom or state.end - state.start) / 2, SHORTEST_ZOOM)

    def action_zoom_out(self) -> None:
        state, wider = self.state, (self.state.zoom or 0) * 2
        state.zoom = wider if wider < (state.end - state.start) * 0.9 else None

    def action_subtree(self) -> None:
        state = self.state
        state.subtree = None if state.subtree == state.selected else state.selected
