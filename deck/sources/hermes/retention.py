"""Hermes deletes old sessions, unless its config says not to."""

from contextlib import suppress

from deck.sources.engine import Retention
from deck.sources.files import read_yaml
from deck.sources.records import dig, string
from deck.sources.source import SourceError

DEFAULT_DAYS = 90.0


def _days(root: str) -> float | None:
    sessions = None
    with suppress(OSError, SourceError):
        sessions = dig(read_yaml(f"{root}/config.yaml"), "sessions")
    if string(dig(sessions, "auto_prune")).lower() in ("false", "no", "off", "0"):
        return None
    days = string(dig(sessions, "retention_days"))
    return float(days) if days.isdecimal() else DEFAULT_DAYS


RETENTION = Retention(
    _days, "set sessions.auto_prune to false in {root}/config.yaml", lambda origin: ".db#" in origin
)
