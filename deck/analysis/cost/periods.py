"""Days, weeks and months in the user's time zone."""

import time
from collections.abc import Iterator
from datetime import date, datetime, timedelta

PERIODS = ("day", "week", "month")

_AHEAD = 2 * 86_400  # seconds. No response is dated later, whatever another host may claim


def periods_between(kind: str, first: float, last: float) -> Iterator[tuple[str, float, float]]:
    """Each one's name, start and end. A week is named after its Monday."""
    first, last = max(first, 0), min(last, time.time() + _AHEAD)
    if first > last:
        return
    day = date.fromtimestamp(first)
    day -= timedelta({"day": 0, "week": day.weekday(), "month": day.day - 1}[kind])
    while (start := midnight(day)) <= last:
        name = day.isoformat()[: 7 if kind == "month" else None]
        day += timedelta({"day": 1, "week": 7, "month": 31}[kind])
        day = day.replace(day=1) if kind == "month" else day
        yield name, start, midnight(day)


def midnight(day: date) -> float:
    return datetime(day.year, day.month, day.day).timestamp()
