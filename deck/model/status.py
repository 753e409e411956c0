from enum import StrEnum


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


WORKING = frozenset({Status.PENDING, Status.RUNNING, Status.WAITING, Status.BLOCKED})
ALIVE = WORKING | {Status.IDLE}
BROKEN = frozenset({Status.FAILED, Status.DEAD})

GLYPHS = dict(zip(Status, "·●◌▲○✓✗■†?", strict=True))
MEANINGS = {
    Status.PENDING: "announced, not started",
    Status.RUNNING: "in a model request or a tool",
    Status.WAITING: "on its children or peers",
    Status.BLOCKED: "needs you",
    Status.IDLE: "alive, with its turn over",
    Status.DONE: "returned; it can be revived",
    Status.FAILED: "ended in an error",
    Status.STOPPED: "interrupted or cancelled",
    Status.DEAD: "its process vanished mid-work",
    Status.UNKNOWN: "the evidence does not say",
}
