"""How numbers and times are written, on screen and in reports."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from deck.model.events import TIMELESS

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DAYS_AGO = {"today": 0, "yesterday": 1}  # each means the midnight that began it
_PART = r"(\d{1,9}(?:\.\d+)?) ?(ms|[smhdw])"
_VENDOR = re.compile(r"^.*/|^(?:\w+\.)*(?:anthropic\.)?claude-|-\d{8}(?:-v\d+:\d+)?$")


def count(number: float) -> str:
    """At most four characters: 999, 1.2k, 48k, 1.2M."""
    for suffix in ("", "k", "M", "G", "T"):
        if number < 999.5:
            return f"{number:.1f}{suffix}" if suffix and number < 9.95 else f"{number:.0f}{suffix}"
        number /= 1000
    return "huge"


def dollars(cost: float, unpriced_tokens: int = 0) -> str:
    """An unknown price is `?`, and a sum that lacks some prices ends in `+?`."""
    if unpriced_tokens and not cost:
        return "?"
    amount = "<$0.01" if 0 < cost < 0.005 else f"${cost:,.2f}" if cost < 1000 else f"${cost:,.0f}"
    return f"{amount}+?" if unpriced_tokens else amount


def age(seconds: float) -> str:
    """The largest unit alone: 41s, 3m, 5h, 2d."""
    for size, suffix in ((86_400, "d"), (3600, "h"), (60, "m")):
        if seconds >= size:
            return f"{seconds // size:.0f}{suffix}"
    return f"{max(seconds, 0) // 1:.0f}s"


def duration(seconds: float) -> str:
    """Two units, or tenths for a short one: 1.2s, 3m 12s, 2h 5m."""
    if seconds < 60:
        return f"{max(seconds, 0):.1f}s" if seconds < 9.95 else age(seconds)
    size = 86_400 if seconds >= 86_400 else 3600 if seconds >= 3600 else 60
    smaller = {86_400: 3600, 3600: 60, 60: 1}[size]
    rest = seconds % size // smaller * smaller
    return f"{age(seconds)} {age(rest)}" if rest else age(seconds)


def clock_time(t: float) -> str:
    return datetime.fromtimestamp(t).strftime("%H:%M:%S") if t >= TIMELESS else "--:--:--"


def moment(t: float) -> str:
    return datetime.fromtimestamp(t).strftime("%Y-%m-%d %H:%M:%S")


def day_of(t: float) -> date:
    return date.fromtimestamp(t)


def day_name(day: date, now: float) -> str:
    """Today, Yesterday, Monday 3 March, or with the year if that is another."""
    if day < day_of(2 * 86_400):
        return "Undated"
    today = day_of(now)
    name = f"{day:%A} {day.day} {day:%B}" + ("" if day.year == today.year else f" {day.year}")
    return {0: "Today", 1: "Yesterday"}.get((today - day).days, name)


def iso(t: float | None) -> str | None:
    if t is None or t < TIMELESS:
        return None
    return datetime.fromtimestamp(t, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@lru_cache(256)
def badge(model: str) -> str:
    """A model's name without its vendor or date: sonnet-4-5."""
    return _VENDOR.sub("", model)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def parse_span(text: str) -> float | None:
    """Seconds, from the likes of 12.5s, 24h or 1h30m."""
    if not re.fullmatch(f"(?:{_PART} ?)+", text := text.strip().lower()):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))


def parse_moment(text: str, now: float) -> float | None:
    """From an ISO date or time, `today` or `yesterday`."""
    if (days := _DAYS_AGO.get(text.strip().lower())) is not None:
        text = str(day_of(now) - timedelta(days))
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError):
        return None
