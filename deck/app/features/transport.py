"""Moving through time."""

from math import inf

from deck.app.feature import Feature
from deck.model.ledger import TimeIndex
from deck.present.playhead import SCRUB

SHORTEST_ZOOM = 1.0
SAME_MOMENT = 1e-3  # a record's events are a microsecond apart, and one step takes them all


class Transport(Feature):
    def _has_past(self) -> bool:
        return self.state.ledger.lines.time_until(inf) is not None

    can_step = can_step_back = can_scrub = can_scrub_back = can_leap = can_leap_back = _has_past
    can_restart = can_zoom_in = can_trouble = can_trouble_back = _has_past

    @property
    def hint_play(self) -> str:
        return "pause" if self.state.live or self.state.playhead.playing else "play"

    def can_play(self) -> bool:
        return self._has_past() and (self.state.live or not self.state.step)

    def do_play(self) -> None:
        state, playhead = self.state, self.state.playhead
        if state.live or playhead.playing:
            playhead.seek(state.clock - 1e-6 * state.live)
            return
        if state.span and state.clock >= state.end:
            state.seek(state.start)
        playhead.play(state.now())

    def do_step(self) -> None:
        if not self._forward(self.state.ledger.lines):
            self.do_live()

    def do_step_back(self) -> None:
        if not self._backward(self.state.ledger.lines):
            self.do_restart()

    def do_trouble(self) -> None:
        state = self.state
        # From the present there is no next one, so it goes to the latest.
        if agent := (self._backward if state.live else self._forward)(state.ledger.troubles):
            state.selected = agent
        else:
            state.say("No later refusal or failure." if not state.live else "No refusal or failure.", "muted")

    def do_trouble_back(self) -> None:
        if agent := self._backward(self.state.ledger.troubles):
            self.state.selected = agent
        else:
            self.state.say("No earlier refusal or failure.", "muted")

    def _forward(self, series: TimeIndex) -> str | None:
        """Go to the next event, and return its agent."""
        event = None if self.state.live else next(series.on_from(self.state.clock), None)
        if event is None or event.t > self.state.end:
            return None
        self._land_on(event.t)
        return event.agent

    def _backward(self, series: TimeIndex) -> str | None:
        event = next(series.back_from(self.state.clock - 2 * SAME_MOMENT * (not self.state.live)), None)
        if event is None or event.t < self.state.start:
            return None
        self._land_on(event.t)
        return event.agent

    def _land_on(self, t: float) -> None:
        self.state.seek(t + SAME_MOMENT / 2)

    def do_jump(self, place: str) -> None:
        """To an event, given as its time and agent."""
        t, _, agent = place.partition(" ")
        self._land_on(float(t))
        self.state.selected = agent or self.state.selected

    def do_scrub(self) -> None:
        self.state.seek(self.state.clock + SCRUB)

    def do_scrub_back(self) -> None:
        self.state.seek(self.state.clock - SCRUB)

    def do_leap(self, columns: int = 1) -> None:
        state, axis = self.state, self.panels.timeline.axis
        if axis is None:
            state.seek(state.clock + columns * (state.end - state.start) / 50)
            return
        column = axis.column(state.clock) + columns
        inside = 0 <= column < axis.width
        state.seek(
            axis.time(column) if inside else state.clock + columns * (axis.end - axis.start) / axis.width
        )

    def do_leap_back(self) -> None:
        self.do_leap(-1)

    def can_faster(self) -> bool:
        return not self.state.step

    can_slower = can_faster

    def do_faster(self, steps: int = 1) -> None:
        self.state.playhead.change_speed(steps)
        if self.state.live:
            self.state.say(f"Playback will run at {self.state.playhead.speed:g}x.", "muted")

    def do_slower(self) -> None:
        self.do_faster(-1)

    def do_zoom_in(self) -> None:
        state = self.state
        state.zoom = max((state.zoom or state.end - state.start) / 2, SHORTEST_ZOOM)

    def can_zoom_out(self) -> bool:
        return self.state.zoom is not None

    def do_zoom_out(self) -> None:
        state, wider = self.state, (self.state.zoom or 0) * 2
        state.zoom = wider if wider < (state.end - state.start) * 0.9 else None

    def can_subtree(self) -> bool:
        return bool(self.state.subtree or self.state.agent)

    def do_subtree(self) -> None:
        state = self.state
        state.narrow_to(None if state.subtree == state.selected else state.selected)

    def do_restart(self) -> None:
        self.state.seek(self.state.start)

    @property
    def hint_live(self) -> str:
        return "end" if self.state.span else "live"

    def can_live(self) -> bool:
        return not self.state.live and (not self.state.span or self.state.clock < self.state.end)

    def do_live(self) -> None:
        self.state.playhead.seek(self.state.end if self.state.span else None)
