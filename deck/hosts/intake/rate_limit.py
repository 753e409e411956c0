"""How long another host must wait before more of its reports are taken. Nothing is lost: its pipe fills."""

import time

SLICE = 0.005  # seconds of taking reports before keys and paints get their turn
SHARE = 0.2  # of the time, at most, goes to one host's news
HISTORY_AT_ONCE = 10.0  # seconds of work that its history may take at full speed
EVENTS = 5000, 50_000  # how many a second, and how many at once, when its history is in
NEW_AGENTS = 50, 2000


class _TokenBucket:
    def __init__(self, rate: float, burst: float) -> None:
        self._rate, self._burst = rate, burst
        self._restored = 0.0  # when the bucket is full again

    def wait_after(self, used: int) -> float:
        now = time.monotonic()
        self._restored = max(self._restored, now) + used / self._rate
        return self._restored - now - self._burst / self._rate


class RateLimiter:
    def __init__(self) -> None:
        self._events, self._agents = _TokenBucket(*EVENTS), _TokenBucket(*NEW_AGENTS)
        self._history = 0.0

    def rest(self, spent: float, events: int, new_agents: int, *, is_history: bool) -> float:
        """Seconds to wait after a slice that took `spent`. Events and agents count, as they slow drawing."""
        share = spent * (1 / SHARE - 1) if spent > SLICE / 5 else 0.0
        if is_history:
            self._history += spent
            return share if self._history > HISTORY_AT_ONCE or spent > 10 * SLICE else 0.0
        return max(share, self._events.wait_after(events), self._agents.wait_after(new_agents))
