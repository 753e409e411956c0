"""What Claude Code records of a request that met a rate limit."""

from deck.model.status import RateLimit
from deck.sources.claude.records import Record
from deck.sources.content.rate_limits import rate_limit_in, rate_limit_until
from deck.sources.recorder import Recorder
from deck.sources.records import dig


def rate_limit_of(record: Record, text: str, t: float) -> RateLimit | None:
    """Of the line that ends a turn in an error. Only a subscription's has a reset time."""
    if dig(record.quota_limits, "status") == "rejected":
        return rate_limit_until(dig(record.quota_limits, "resetsAt"), t)
    return rate_limit_in(text, t) or (RateLimit() if record.error == "rate_limit" else None)


def retried(agent: Recorder, record: Record) -> None:
    if dig(record.error, "status") == 429:
        delay = record.retry_in_ms
        agent.waits_for_rate_limit(agent.clock.t + delay / 1000 if isinstance(delay, int | float) else 0.0)
