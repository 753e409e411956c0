"""An alert: a guard's finding."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any

from msgspec import Struct

from deck.model.events import key_of
from deck.model.text import clean
from deck.present import units


class Guard(StrEnum):
    HUNG = "hung"
    LOOP = "loop"
    SPAWN_EXPLOSION = "spawn-explosion"
    SILENT_FAILURE = "silent-failure"
    STALE_PID = "stale-pid"
    ORPHAN = "orphan"
    DRIFT = "drift"
    BOTTLENECK = "bottleneck"
    MISSED_HEARTBEAT = "missed-heartbeat"
    BUDGET = "budget"
    CONTEXT = "context"
    USAGE_LIMIT = "usage-limit"


class Limit(Struct, frozen=True):
    name: str  # its key in the config; empty for one that cannot be set
    value: float
    source: str  # default, config, learned, or promised
    basis: str  # the same in words


NONE_ALLOWED = Limit("", 0, "default", "any is reported")


class Alert(Struct, frozen=True):
    guard: Guard
    agent: str
    t: float  # when it tripped
    why: str  # what was seen
    actual: float
    limit: Limit
    subject: str = ""  # tells apart one guard's alerts about one agent
    certain: bool = True

    @property
    def id(self) -> str:
        """Stays the same while the trouble goes on, and between runs of deck."""
        agent = "" if self.guard is Guard.USAGE_LIMIT else self.agent  # a window belongs to no one agent
        return f"{key_of(f'{self.guard} {agent} {self.subject}') >> 12:012x}"

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "guard": self.guard,
            "agent": self.agent,
            "why": self.why,
            "limit": _plain(self.limit.value),
            "actual": _plain(self.actual),
            "limit_name": self.limit.name or None,
            "source": self.limit.source,
            "basis": self.limit.basis,
            "certain": self.certain,
            "at": units.iso(self.t),
        }


def _plain(number: float) -> float:
    return int(number) if number == int(number) else round(number, 3)


_TIMED = (Guard.HUNG, Guard.BOTTLENECK, Guard.MISSED_HEARTBEAT)
_WRITERS: dict[str, Callable[[float], str]] = {
    "dollars": units.dollars,
    "tokens": units.count,
    "conformance": "{:.0%}".format,
    "context": "{:.0%}".format,
    "usage": "{:.0%}".format,
}


def limit_text(alert: Alert) -> str:
    """The limit and where it came from. Empty for a guard that counts nothing."""
    limit = alert.limit
    if alert.guard in _TIMED:
        value = units.duration(limit.value)
    elif limit.name:
        value = _WRITERS.get(limit.name, "{:g}".format)(limit.value)
    else:
        return ""
    learned = "learned as " if limit.source == "learned" else ""
    return clean(f"limit {value}: {learned}{limit.basis}")
