"""Gemini CLI deletes a project's old sessions when it starts there."""

import re

from msgspec import Struct, field
from msgspec.json import Decoder

from deck.sources.engine import Retention
from deck.sources.records import read_document

_DAYS_IN = {"h": 1 / 24, "d": 1, "w": 7, "m": 30}


class _SessionRetention(Struct, rename="camel"):
    enabled: bool = True
    max_age: str = "30d"


class _General(Struct, rename="camel"):
    session_retention: _SessionRetention = field(default_factory=_SessionRetention)


class _Settings(Struct):
    general: _General = field(default_factory=_General)


_SETTINGS = Decoder(_Settings)


def _days(root: str) -> float | None:
    retention = (read_document(f"{root}/settings.json", _SETTINGS) or _Settings()).general.session_retention
    age = re.fullmatch(r"(\d{1,9})([hdwm])", retention.max_age)
    return int(age[1]) * _DAYS_IN[age[2]] if age and retention.enabled else None


RETENTION = Retention(
    _days,
    "raise general.sessionRetention.maxAge in {root}/settings.json",
    is_session=lambda origin: "/chats/session-" in origin,
)
