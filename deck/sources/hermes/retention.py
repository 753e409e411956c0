"""Hermes deletes old sessions if its config says so."""

import re
from contextlib import suppress

from deck.sources.engine import Retention
from deck.sources.source import SourceError
from deck.sources.storage.compression import open_content

DEFAULT_DAYS = 90.0
CONFIG_LIMIT = 1 << 20

_SECTION = re.compile(rb"^sessions:.*\n((?:[ #].*\n?|\r?\n)*)", re.MULTILINE)
_PRUNES = re.compile(rb"^ +auto_prune: *true\b", re.MULTILINE | re.IGNORECASE)
_DAYS = re.compile(rb"^ +retention_days: *(\d{1,6})\b", re.MULTILINE)


def _days(root: str) -> float | None:
    """Only these two keys of the config are taken."""
    with suppress(OSError, SourceError), open_content(f"{root}/config.yaml") as (file, _):
        if (section := _SECTION.search(file.read(CONFIG_LIMIT))) and _PRUNES.search(section[1]):
            return float(days[1]) if (days := _DAYS.search(section[1])) else DEFAULT_DAYS
    return None


RETENTION = Retention(
    _days, "turn off sessions.auto_prune in {root}/config.yaml", lambda origin: ".db#" in origin
)
