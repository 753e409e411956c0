"""The usage windows that Codex records with each token count, and turns that met a rate limit."""

from deck.model.limits import LimitReading
from deck.model.status import RateLimit
from deck.sources.content.limits import measured
from deck.sources.content.rate_limits import rate_limit_in, rate_limit_until
from deck.sources.records import dig, string

_USAGE_LIMIT, _TOO_MANY_REQUESTS = "usage_limit_exceeded", "too_many_requests"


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


def kind_of_error(info: object) -> str:
    """`codex_error_info` is a word, or an object that may hold the provider's HTTP status."""
    details = info.values() if isinstance(info, dict) else ()
    return _TOO_MANY_REQUESTS if any(dig(one, "http_status_code") == 429 for one in details) else string(info)


def full_until(rate_limits: object) -> float:
    """When the last of the windows that are full resets. 0 if none is."""
    resets = [0.0]
    for name in ("primary", "secondary"):
        used, resets_at = dig(rate_limits, name, "used_percent"), dig(rate_limits, name, "resets_at")
        if isinstance(used, int | float) and used >= 100 and isinstance(resets_at, int | float):
            resets.append(float(min(resets_at, 1e12)))
    return max(resets)


def rate_limit_of(message: str, kind: str, *, full_until: float, t: float) -> RateLimit | None:
    """The message has only a clock time, so the reset time is the full window's."""
    limited = kind in (_USAGE_LIMIT, _TOO_MANY_REQUESTS) or rate_limit_in(message, t)
    return rate_limit_until(full_until, t) if limited else None
