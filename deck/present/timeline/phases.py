"""An agent's life as a run of statuses, for drawing against time."""

from bisect import bisect_right
from collections.abc import Iterator
from math import inf

from deck.model.events import TIMELESS, Event, Role, ToolResult, Waits
from deck.model.families.verdict import leading_call
from deck.model.state import State, unpriced
from deck.model.status import Status
from deck.model.store.track import Track

_IN_CALL = {Waits.CHILDREN: Status.WAITING, Waits.PEERS: Status.WAITING, Waits.HUMAN: Status.BLOCKED}


class Phases:
    """What its own record says. It goes on from where it was, unless the track changed before that."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.statuses: list[Status] = []
        self.failures: list[float] = []  # when calls failed
        self._state, self._folded = State(), 0
        self._last: Event | None = None

    def update(self, track: Track) -> "Phases":
        events = track.events
        if self._folded and (len(events) < self._folded or events[self._folded - 1] != self._last):
            self.times, self.statuses, self._state, self._folded = [], [], State(), 0
            self.failures = []
        state = self._state
        for event in events.walk(self._folded, len(events)):
            state.step(event, unpriced)
            if type(event) is ToolResult and event.failed:
                self.failures.append(event.t)
            status = state.status
            if state.profile.role is Role.ADVISOR:
                status = Status.RUNNING if state.advising else Status.IDLE
            elif state.calls and status is Status.RUNNING:
                status = _IN_CALL.get(leading_call(state.calls).waits, status)
            if event.t >= TIMELESS and (not self.statuses or status is not self.statuses[-1]):
                self.times.append(event.t)
                self.statuses.append(status)
        self._folded, self._last = len(events), events[len(events) - 1]
        return self

    def at(self, t: float) -> Status | None:
        index = bisect_right(self.times, t)
        return self.statuses[index - 1] if index else None

    def between(self, start: float, end: float) -> Iterator[tuple[float, float, Status]]:
        """Each phase that overlaps the range, with its own start, and its end cut to the range."""
        times = self.times
        for index in range(max(bisect_right(times, start) - 1, 0), bisect_right(times, end)):
            following = times[index + 1] if index + 1 < len(times) else inf
            yield times[index], min(following, end), self.statuses[index]
