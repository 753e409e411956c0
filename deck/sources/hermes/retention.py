"""Hermes deletes old sessions if its config says so."""

from contextlib import suppress

from deck.sources.engine import Retention
from deck.sources.files import read_yaml
from deck.sources.records import dig, string
from deck.sources.source import SourceError

DEFAULT_DAYS = 90.0


def _days(root: str) -> float | None:
    with suppress(OSError, SourceError):
        sessions = dig(read_yaml(f"{root}/config.yaml"), "sessions")
        if string(dig(sessions, "auto_prune")).lower() in ("true", "yes", "on"):
            days = string(dig(sessions, "retention_days"))
            return float(days) if days.isdecimal() else DEFAULT_DAYS
    return None


RETENTION = Retention(
    _days, "turn off sessions.auto_prune in {root}/config.yaml", lambda origin: ".db#" in origin
)
