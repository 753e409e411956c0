"""Tells from an error's words that a rate limit or usage limit caused it, and when that resets."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from deck.model.status import RateLimit

LONGEST_WAIT = 62 * 86_400.0

_LIMITED = re.compile(
    r"(?:^|[(:] ?|\b(?:status|code|HTTP) )429\b|too many requests|rate[ _-]?limit|usage[ _]limit"
    r"|\b(?:hit|reached) your [\w -]{0,30}limit|\b(?:hour|weekly|session) limit reached"
    r"|resource[ _]exhausted|quota exceeded|exceeded your (?:current )?quota",
    re.IGNORECASE,
)
_EPOCH = re.compile(r"limit reached\|(\d{10})\b")
_RETRY_AFTER = re.compile(r"retry-after-ms=(\d{1,12})\b")
_CLOCK_TIME = re.compile(
    r"resets (?:(?P<day>[A-Z][a-z]{2} \d\d?)(?:,| at) )?(?P<hour>\d\d?)(?::(?P<minute>\d\d))?(?P<half>[ap]m)"
    r" \((?P<zone>[\w/+-]{1,60})\)"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def rate_limit_in(error: str, t: float) -> RateLimit | None:
    """`t` is when the error came. A clock time without its zone is not taken for a reset time."""
    if not _LIMITED.search(error):
        return None
    if found := _EPOCH.search(error):
        return rate_limit_until(int(found[1]), t)
    if found := _RETRY_AFTER.search(error):
        return rate_limit_until(t + int(found[1]) / 1000, t)
    if found := _CLOCK_TIME.search(error):
        with suppress(ValueError, OSError, KeyError):  # the last is for an unknown zone
            return rate_limit_until(_next_time(found, t), t)
    return RateLimit()


def rate_limit_until(resets_at: object, t: float) -> RateLimit:
    """`resets_at` is in seconds since the epoch, and is left out if it cannot be right."""
    if isinstance(resets_at, int | float) and t <= resets_at < t + LONGEST_WAIT:
        return RateLimit(float(resets_at))
    return RateLimit()


def _next_time(found: re.Match[str], t: float) -> float:
    from zoneinfo import ZoneInfo  # slow to import, and seldom needed

    now = datetime.fromtimestamp(t, ZoneInfo(found["zone"]))
    hour = int(found["hour"]) % 12 + (12 if found["half"] == "pm" else 0)
    moment = now.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if not found["day"]:
        return (moment if moment >= now else moment + timedelta(days=1)).timestamp()
    name, day = found["day"].split()
    month = _MONTHS.index(name) + 1
    return moment.replace(year=now.year + (month < now.month), month=month, day=int(day)).timestamp()
