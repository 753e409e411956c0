"""How a usage window is written."""

from datetime import datetime
from math import floor
from typing import Any

from deck.model.limits import WEEK, Window
from deck.present import units


def length_text(window: Window) -> str:
    return "week" if window.minutes == WEEK else units.duration(window.minutes * 60)


def window_name(window: Window) -> str:
    """Such as `codex 5h`, or `claude opus week`."""
    owner = window.name if window.name.startswith(window.engine) else f"{window.engine} {window.name}"
    return f"{owner} {length_text(window)}"


def usage_text(window: Window) -> str:
    if window.used_percent is None:
        return "reset" if window.has_reset else "used up"
    return f"{floor(window.used_percent)}%"  # rounding up would show 100% while some is left


def near_time(t: float, now: float) -> str:
    """A time of day, with its day if that is not today."""
    moment = datetime.fromtimestamp(t)
    if moment.date() == datetime.fromtimestamp(now).date():
        return f"{moment:%H:%M}"
    return f"{moment:%a %H:%M}" if abs(t - now) < 6 * 86_400 else f"{moment:%m-%d %H:%M}"


def reset_text(window: Window, now: float) -> str:
    """Empty if no reset time was recorded."""
    if not window.resets_at:
        return ""
    return f"{'at' if window.has_reset else 'until'} {near_time(window.resets_at, now)}"


def window_json(window: Window) -> dict[str, Any]:
    return {
        "engine": window.engine,
        "name": window.name,
        "window_minutes": window.minutes,
        "used_percent": window.used_percent,
        "resets_at": units.iso(window.resets_at),
        "observed_at": units.iso(window.observed_at),
        "reached": window.reached,
        "has_reset": window.has_reset,
        "hosts": window.hosts,
        "logins": [login._asdict() for login in window.logins],
    }
