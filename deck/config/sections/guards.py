from typing import Annotated, Literal

from msgspec import Meta, field

from deck.config.file import Table

Positive = Annotated[float, Meta(gt=0)]
AtLeastOne = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(gt=0, le=1)]
GuardName = Literal[
    "hung", "loop", "spawn-explosion", "silent-failure", "stale-pid", "orphan", "drift", "bottleneck",
    "missed-heartbeat", "budget", "context", "usage-limit",
]  # fmt: skip


class LimitSettings(Table):
    """A limit that is not set is learned from history, or else is the default."""

    silence: Positive | None = None  # seconds
    repeats: AtLeastOne | None = None
    retries: AtLeastOne | None = None
    depth: AtLeastOne | None = None
    agents: AtLeastOne | None = None
    spawns_per_minute: AtLeastOne | None = None
    step_seconds: Positive | None = None
    conformance: Annotated[float, Meta(ge=0, le=1)] | None = None
    tokens: AtLeastOne | None = None
    dollars: Positive | None = None
    context: Share | None = None


class Section(LimitSettings):
    off: list[GuardName] = field(default_factory=list)
    usage: Share | None = None  # of a window, which all projects share
    learn: bool = True
    on_alert: list[str] = field(default_factory=list)  # a program and its arguments
    projects: dict[str, LimitSettings] = field(default_factory=dict)
