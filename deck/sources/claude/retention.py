"""Claude Code deletes old transcripts when it starts."""

import os

from msgspec import Struct
from msgspec.json import Decoder

from deck.sources.engine import Retention
from deck.sources.records import read_document

DEFAULT_DAYS = 30.0

_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


class Settings(Struct, rename="camel"):
    cleanup_period_days: float | None = None


_SETTINGS = Decoder(Settings)


def _days(root: str) -> float | None:
    for path in (*(f"{folder}/managed-settings.json" for folder in _MANAGED), f"{root}/settings.json"):
        settings = read_document(path, _SETTINGS) if os.path.isfile(path) else None
        if settings and settings.cleanup_period_days is not None:
            return settings.cleanup_period_days if settings.cleanup_period_days > 0 else None
    return DEFAULT_DAYS


def _is_session(origin: str) -> bool:
    return origin.endswith(".jsonl") and not os.path.basename(origin).startswith("agent-")


RETENTION = Retention(_days, "raise cleanupPeriodDays in {root}/settings.json", _is_session)
