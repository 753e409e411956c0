from typing import Annotated, Literal

from msgspec import Meta, field

from deck.config.file import Table

Amount = Annotated[float, Meta(gt=0)]
Whole = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(gt=0, le=1)]
GuardName = Literal[
    "hung", "loop", "spawn-explosion", "silent-failure", "stale-pid", "orphan", "drift", "bottleneck",
    "missed-heartbeat", "budget", "context", "usage-limit",
]  # fmt: skip


class Chosen(Table):
    """A limit that is not set is learned from history, or else is the default."""

    silence: Amount | None = None  # seconds
    repeats: Whole | None = None
    retries: Whole | None = None
    depth: Whole | None = None
    agents: Whole | None = None
    spawns_per_minute: Whole | None = None
    step_seconds: Amount | None = None
    conformance: Annotated[float, Meta(ge=0, le=1)] | None = None
    tokens: Whole | None = None
    dollars: Amount | None = None
    context: Share | None = None


class Section(Chosen):
    off: list[GuardName] = field(default_factory=list)
    usage: Share | None = None  # of a window, which all projects share
    learn: bool = True
    on_alert: list[str] = field(default_factory=list)  # a program and its arguments
    projects: dict[str, Chosen] = field(default_factory=dict)
