"""An alert's limit, in words."""

from collections.abc import Callable

from deck.analysis.guards.alerts import Alert, Guard
from deck.model.text import clean
from deck.present import units

_TIMED = (Guard.HUNG, Guard.BOTTLENECK, Guard.MISSED_HEARTBEAT)
_WRITERS: dict[str, Callable[[float], str]] = {
    "dollars": units.dollars,
    "tokens": units.count,
    "conformance": "{:.0%}".format,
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
