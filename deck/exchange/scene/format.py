"""The scene file, version 1. People store these: names here are never changed or taken away."""

from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

VERSION = 1
LONGEST_MS = 1e13

Name = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Duration = Annotated[float, Field(ge=0, le=LONGEST_MS, strict=True)]
Offset = Annotated[float, Field(ge=-LONGEST_MS, le=LONGEST_MS, strict=True)]

RoleName = Literal["main", "task", "scout", "designer", "advisor", "job"]
StatusName = Literal[
    "pending", "running", "waiting", "blocked", "idle", "done", "failed", "stopped", "dead", "unknown"
]
PromptName = Literal["permission", "question", "plan", "trust", "other"]
StoryKind = Literal[
    "seat.start", "agent.spawn", "agent.start", "hub.message", "agent.block", "agent.unblock",
    "agent.result", "advisor.span", "signal", "receipt.readback",
]  # fmt: skip
FactKind = Literal[
    "agent.profile", "agent.label", "agent.link", "agent.alias", "agent.reply", "agent.status",
    "agent.restart", "model.request", "model.response", "tool.call", "tool.result", "signal.sent",
    "signal.delivered", "signal.read", "refusal", "advisor.begin", "advisor.end", "heartbeat", "note",
    "agent.thinking", "file.change", "plan", "commit", "pull_request", "shell.start", "shell.end",
]  # fmt: skip


class SceneRecord(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class SceneTokens(SceneRecord):
    """Disjoint: input is uncached, and output includes reasoning."""

    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0
    unsplit: Count = 0


class SceneProfile(SceneRecord):
    role: RoleName | None = None
    type: str = ""
    cwd: str = ""
    version: str = ""
    host: str = ""
    seat: str = ""
    context_window: Count = 0
    internal: bool = False
    lingers: bool = False
    self_reported: bool = False
    model: str = ""
    branch: str = ""
    repository: str = ""
    checkout: str = ""
    remote: str = ""


class ScenePlanItem(SceneRecord):
    text: str
    state: Literal["pending", "active", "done"] = "pending"


class SceneRateLimit(SceneRecord):
    resets_at: Annotated[float, Field(ge=0, le=1e11)] = 0
    """Seconds since the epoch, or 0 if it was not recorded."""


class SceneAgent(SceneRecord):
    id: Name
    label: str = ""
    role: RoleName | None = None
    parent: str | None = None
    seat: str = ""
    lane: float | str | None = None
    """A hint for drawing. deck lays lanes out by itself."""
    engine: Annotated[str, Field(pattern=r"^[\w-]+$")] = "scene"
    host: str = ""
    cwd: str = ""
    model: str = ""
    type: str = ""
    context_window: Count = 0
    recorded: bool = False
    """From a real run: `id` is its id in the fleet, and only its events describe it."""


class SceneEvent(SceneRecord):
    id: str | int | None = None
    t: Duration | None
    """Milliseconds from the start. Null for a fact whose record bore no time."""
    kind: Literal[StoryKind, FactKind]
    actor: Name
    target: str | None = None
    label: str = ""
    detail: str | None = None
    duration_ms: Duration | None = None
    order: Annotated[float, Field(ge=0, lt=1)] = 0
    """Orders the facts that have no time."""
    key: str = ""
    """Pairs a call with its result, and a signal with its delivery and receipt. By default, `id`."""
    read_ms: Duration | None = None
    """A spawn, message, result or signal is read this long after it is delivered."""
    verb: str = ""
    sender: str = ""
    error: str = ""
    encrypted: bool = False
    wakes: bool = True
    status: StatusName | None = None
    certain: bool = True
    hearsay: bool = False
    asks: PromptName | None = None
    rate_limit: SceneRateLimit | None = None
    failed: bool = False
    by: Literal["human", "rule", "hook", "sandbox", "model", "agent"] = "agent"
    tool: str = ""
    tool_kind: Literal["shell", "read", "edit", "search", "web", "spawn", "question", "plan", "other"] = (
        "other"
    )
    path: str = ""
    """Of the file that a tool reads or edits."""
    step: str = "tool"
    waits: Literal["tool", "children", "peers", "human"] = "tool"
    within: str = ""
    digest: Count = 0
    """Equal for equal inputs or outputs."""
    model: str = ""
    provider: str = ""
    tokens: SceneTokens | None = None
    cache_write_hour: Count = 0
    aside: bool = False
    """A response that is spend alone, and says nothing of the agent's model or context."""
    speed: str = ""
    service_tier: str = ""
    region: str = ""
    web_searches: Count = 0
    recorded_cost_usd: Annotated[float, Field(gt=0, lt=1e9)] | None = None
    context_tokens: Count | None = None
    """After a compaction's note, where 0 is unknown, or after a response whose tokens do not show it."""
    copied: bool = False
    """A response or call from the history that a fork opens with. It yields to the original's."""
    maybe_last: bool = False
    rank: Literal["guessed", "stated", "chosen"] = "stated"
    profile: SceneProfile | None = None
    added: Count | None = None
    """Lines that a change added. Left out, the number is unknown."""
    removed: Count | None = None
    change: Literal["update", "add", "delete", "write"] = "update"
    moved_to: str = ""
    items: Annotated[list[ScenePlanItem], Field(fail_fast=True)] | None = None
    sha: str = ""
    branch: str = ""
    amends: bool = False
    url: str = ""
    shell: str = ""
    """Pairs the start of a background shell with its end."""
    overdue_ms: Offset | None = None
    """How long after a scheduled job's heartbeat the job is overdue, in place of the usual grace period."""
    routine: bool = False
    """A status that only restates the last, and so has no line in the ledger."""
    body: str = ""


class SceneObservation(SceneRecord):
    """What a host's process table showed."""

    t: Offset
    agent: Name
    presence: Literal["blocked", "busy", "idle", "alive", "foreign", "gone", "unseen", "unwatched"]
    why: str = ""
    certain: bool = True
    host: str = ""
    started: Offset | None = None
    since: Offset | None = None
    asker: Literal["itself", "any call", "any question"] = "itself"
    prompt: str = ""
    prompt_kind: PromptName | None = None
    prompts: Count = 0
    rate_limit: SceneRateLimit | None = None
    moved_on: bool = False
    cwd: str = ""
    branch: str = ""


class Scene(SceneRecord):
    """A self-contained replay file for deck."""

    json_schema: Annotated[str, Field(alias="$schema")] = ""
    version: Literal[1] = 1
    id: str = ""
    title: str = ""
    summary: str = ""
    mock: bool = True
    """False only for a real run."""
    started_at: AwareDatetime | None = None
    duration_ms: Duration
    clock_ms: Offset | None = None
    """When an export was made. Reports judge unfinished work by this clock."""
    agents: Annotated[list[SceneAgent], Field(fail_fast=True)]
    events: list[SceneEvent]
    observations: Annotated[list[SceneObservation], Field(fail_fast=True)] = []


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Scene.model_json_schema()}
