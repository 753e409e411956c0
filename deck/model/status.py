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
