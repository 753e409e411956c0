from enum import StrEnum

from msgspec import Struct


class Status(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    WAITING = "waiting"
    BLOCKED = "blocked"
    IDLE = "idle"
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"
    DEAD = "dead"
    UNKNOWN = "unknown"


class PromptKind(StrEnum):
    """What an agent asks of its user."""

    PERMISSION = "permission"
    QUESTION = "question"
    PLAN = "plan"
    TRUST = "trust"
    OTHER = "other"  # a dialog of which the engine says no more


class RateLimit(Struct, frozen=True, array_like=True, gc=False):
    """Marks a wait or a failure that a provider's rate limit or usage limit caused."""

    resets_at: float = 0.0  # 0 if it was not recorded


WORKING = frozenset({Status.PENDING, Status.RUNNING, Status.WAITING, Status.BLOCKED})
ALIVE = WORKING | {Status.IDLE}
BROKEN = frozenset({Status.FAILED, Status.DEAD})

GLYPHS = dict(zip(Status, "·●◌▲○✓✗■†?", strict=True))
MEANINGS = {
    Status.PENDING: "announced, not started",
    Status.RUNNING: "in a model request or a tool",
    Status.WAITING: "on its children, its peers or a rate limit",
    Status.BLOCKED: "needs you",
    Status.IDLE: "alive, with its turn over",
    Status.DONE: "returned; it can be revived",
    Status.FAILED: "ended in an error",
    Status.STOPPED: "interrupted or cancelled",
    Status.DEAD: "its process vanished mid-work",
    Status.UNKNOWN: "the evidence does not say",
}
