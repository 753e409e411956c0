"""Claude Code's limits: in a refused request, in its cached figures, and as its status line was told."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.json import Decoder

from deck.model.limits import FIVE_HOURS, WEEK, LimitReading, placed
from deck.model.status import RateLimit
from deck.sources.claude import status_line
from deck.sources.claude.records import ENGINE, Record
from deck.sources.content.limits import measured, used_up
from deck.sources.content.rate_limits import rate_limit_in, rate_limit_until
from deck.sources.records import ANYTHING, dig, names_in, parse_time, read_document, stamp_of, string

if TYPE_CHECKING:
    from deck.sources.recorder import Recorder

STATE_FILE = ".claude.json"
STATE_FILE_LIMIT = 128 << 20

_LENGTHS = {"five_hour": FIVE_HOURS, "seven_day": WEEK}
_KINDS = {"session": FIVE_HOURS, "weekly_all": WEEK, "weekly_scoped": WEEK}
_IN_WORDS = re.compile(r"\b(?:hit your (session|weekly) limit|(5-hour|^weekly) limit reached)", re.IGNORECASE)


class State(Struct, rename="camel"):
    """The file also describes the account. No other key of it is decoded."""

    cached_usage_utilization: Any = None


_STATE = Decoder(State)


def refused_by(record: Record, text: str, *, resets_at: float, t: float) -> list[LimitReading]:
    """The window that refused a request. Older releases name it only in words."""
    if dig(record.quota_limits, "status") == "rejected":
        return used_up(t, *_window_called(string(dig(record.quota_limits, "rateLimitType"))), resets_at)
    if found := _IN_WORDS.search(text):
        return used_up(t, ENGINE, WEEK if "weekly" in found[0].lower() else FIVE_HOURS, resets_at)
    return []


def _window_called(key: str) -> tuple[str, int | None]:
    """The limit's name and length, from the likes of five_hour and seven_day_opus."""
    for prefix, minutes in _LENGTHS.items():
        if key.startswith(prefix):
            return key.removeprefix(prefix).lstrip("_") or ENGINE, minutes
    return ENGINE, None


def _by_key(windows: object, percent_field: str, t: float) -> Iterator[LimitReading]:
    for key, window in windows.items() if isinstance(windows, dict) else ():
        yield from measured(t, *_window_called(key), dig(window, percent_field), dig(window, "resets_at"))


@lru_cache(32)
def _cached(path: str, stamp: object) -> list[LimitReading]:
    state = read_document(path, _STATE, STATE_FILE_LIMIT)
    cache = state.cached_usage_utilization if state else None
    t, windows = parse_time(dig(cache, "fetchedAtMs")) or 0.0, dig(cache, "utilization")
    readings, listed = list(_by_key(windows, "utilization", t)), dig(windows, "limits")
    for one in listed if isinstance(listed, list) else ():
        kind = string(dig(one, "kind"))
        name = (
            string(dig(one, "scope", "model", "display_name")).lower() if kind == "weekly_scoped" else ENGINE
        )
        if name:
            readings += measured(t, name, _KINDS.get(kind), dig(one, "percent"), dig(one, "resets_at"))
    return list({reading.series: reading for reading in reversed(readings)}.values())


def _told_to_status_line(path: str) -> list[LimitReading]:
    saved = read_document(path, ANYTHING)
    readings = _by_key(dig(saved, "rate_limits"), "used_percentage", parse_time(dig(saved, "t")) or 0.0)
    return placed(readings, ENGINE, string(dig(saved, "folder")))


def saved_limits(roots: Sequence[str], home: str) -> list[LimitReading]:
    found = []
    for root in roots:
        # Beside the default root, and inside one that CLAUDE_CONFIG_DIR names.
        for folder in (root, home) if root == os.path.join(home, ".claude") else (root,):
            if os.path.isfile(path := os.path.join(folder, STATE_FILE)):
                found += placed(_cached(path, stamp_of(path)), ENGINE, os.path.realpath(root))
    told = str(status_line.folder())
    return found + _all_told_to_status_line(told, stamp_of(told))


@lru_cache(1)
def _all_told_to_status_line(folder: str, stamp: object) -> list[LimitReading]:
    paths = (os.path.join(folder, name) for name in sorted(names_in(folder)) if name.endswith(".json"))
    return [reading for path in paths for reading in _told_to_status_line(path)]


def rate_limit_of(record: Record, text: str, t: float) -> RateLimit | None:
    """Of the line that ends a turn in an error. Only a subscription's has a reset time."""
    if dig(record.quota_limits, "status") == "rejected":
        return rate_limit_until(dig(record.quota_limits, "resetsAt"), t)
    return rate_limit_in(text, t) or (RateLimit() if record.error == "rate_limit" else None)


def retried(agent: "Recorder", record: Record) -> None:
    if dig(record.error, "status") == 429:
        delay = record.retry_in_ms
        agent.waits_for_rate_limit(agent.clock.t + delay / 1000 if isinstance(delay, int | float) else 0.0)
