"""Turns an engine's figures for a usage window into a reading."""

from datetime import UTC, datetime
from typing import Any

from deck.model.limits import LONGEST_WINDOW, MOST_PERCENT, LimitReading
from deck.model.text import brief

_LEEWAY = 86_400.0  # for clocks that disagree


def measured(
    t: float, name: str, minutes: object, used_percent: object, resets_at: object
) -> list[LimitReading]:
    """The reading, or none if the values cannot be right. `resets_at` is ISO 8601, or epoch seconds."""
    if not _is_within(used_percent, 0, MOST_PERCENT):
        return []
    assert isinstance(used_percent, int | float)
    return _reading(t, name, minutes, float(used_percent), resets_at)


def used_up(t: float, name: str, minutes: object, resets_at: object) -> list[LimitReading]:
    """As `measured`, for a refusal that gives no percentage."""
    return _reading(t, name, minutes, None, resets_at) if resets_at else []


def _reading(t: float, name: str, minutes: Any, used: float | None, resets_at: Any) -> list[LimitReading]:
    if not t or not _is_within(minutes, 1, LONGEST_WINDOW):
        return []
    if isinstance(resets_at, str):
        resets_at = _seconds(resets_at)
    # A reset that has passed marks a figure that the engine only repeats.
    if resets_at is not None and not _is_within(resets_at, t, t + minutes * 60 + _LEEWAY):
        return []
    return [LimitReading(t, brief(name, 40), int(minutes), used, float(resets_at or 0))]


def _is_within(value: object, least: float, most: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and least <= value <= most


def _seconds(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None
