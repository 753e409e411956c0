"""Where in time the screen stands, and how it moves."""

from dataclasses import dataclass

from deck.model.store.ledger import TimeIndex

SPEEDS = (0.5, 1, 2, 4, 8, 16, 64, 256)
SCRUB = 0.05
LONGEST_WAIT = 3.0  # of real time, while playing, for the next event
LEAD_IN = 0.5  # of real time, shown before the event that ends a skipped gap


@dataclass
class Playhead:
    t: float | None = None  # None while live
    playing: bool = False
    speed: float = 1
    skipped: float = 0.0  # idle seconds, for a while after they were skipped
    _moved_at: float = 0.0
    _skipped_at: float = 0.0

    def seek(self, t: float | None) -> None:
        self.t, self.playing, self.skipped = t, False, 0.0

    def play(self, now: float) -> None:
        self.playing, self._moved_at = True, now

    def change_speed(self, steps: int) -> None:
        self.speed = SPEEDS[min(max(SPEEDS.index(self.speed) + steps, 0), len(SPEEDS) - 1)]

    def advance(self, now: float, lines: TimeIndex, end: float) -> None:
        """Move on by the real time that has passed, and stop at `end`."""
        if not self.playing or self.t is None:
            return
        self.t += max(now - self._moved_at, 0) * self.speed
        self._moved_at = now
        last, coming = lines.time_until(self.t), lines.time_after(self.t)
        target = min(coming or end, end)
        rested = last is None or self.t - last > self.speed
        if rested and target - self.t > LONGEST_WAIT * self.speed:
            self.skipped = target - LEAD_IN * self.speed - self.t
            self.t += self.skipped
            self._skipped_at = now
        elif now > self._skipped_at + LONGEST_WAIT:
            self.skipped = 0.0
        if self.t >= end:
            self.t, self.playing = end, False
