"""The usage windows that Codex records with each token count."""

from deck.model.limits import LimitReading
from deck.sources.content.limits import measured
from deck.sources.records import dig, string


def readings_in(rate_limits: object, t: float) -> list[LimitReading]:
    """Some plans have the week as their primary window, so only its length names a window."""
    name, readings = string(dig(rate_limits, "limit_id")) or "codex", list[LimitReading]()
    for window in (dig(rate_limits, "primary"), dig(rate_limits, "secondary")):
        if isinstance(window, dict):
            minutes, wait = window.get("window_minutes"), window.get("resets_in_seconds")
            if isinstance(minutes, int) and minutes % 60 == 59:  # early releases wrote 299 and 10079
                minutes += 1
            resets_at = t + wait if isinstance(wait, int) and 0 <= wait < t else window.get("resets_at")
            readings += measured(t, name, minutes, window.get("used_percent"), resets_at)
    return readings
