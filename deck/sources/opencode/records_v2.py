"""OpenCode 2's rows, turned into the messages and parts of version 1 so that one reader serves both."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder, encode

from deck.sources.content.work import is_failure
from deck.sources.opencode import records as r
from deck.sources.records import dig, string

_TRUE = Raw(b"true")
_ERROR_NAMES = {"aborted": r.ABORTED, "provider.content-filter": r.FILTERED}
_FOR_THE_MODEL = ("system", "synthetic", "skill", "model-switched", "agent-switched", "location-switched")


class Times(Struct):
    created: float | None = None
    ran: float | None = None
    streamed: float | None = None
    completed: float | None = None


class Error(Struct):
    type: str = ""
    message: str = ""
    status: int | None = None  # of HTTP

    def failure(self) -> r.Failure:
        return r.Failure(_ERROR_NAMES.get(self.type, self.type), r.Detail(self.message, self.status))


class Retry(Struct):
    at: float | None = None
    error: Error = field(default_factory=Error)


class Output(Struct):
    text: str = ""


class ToolState(Struct):
    status: str = "streaming"
    input: Raw = r.NULL
    content: list[Output] = field(default_factory=list)
    error: Error | None = None
    metadata: r.Metadata | None = None


class Item(Struct):
    """A piece of what a model answered."""

    type: str = ""
    text: str = ""
    name: str = ""
    state: ToolState | None = None
    time: Times = field(default_factory=Times)


class Model(Struct):
    id: str = ""
    provider: str = field(default="", name="providerID")


class Row(Struct):
    """The `data` of a message of any type."""

    time: Times = field(default_factory=Times)
    text: str = ""
    metadata: Any = None
    agent: str = ""
    model: Model | None = None
    content: list[Item] = field(default_factory=list)
    finish: str | None = None
    tokens: r.Usage | None = None
    cost: r.Amount | None = None
    error: Error | None = None
    retry: Retry | None = None
    outcome: str = ""  # of a turn
    command: str = ""  # that the user ran
    status: Any = ""  # this and the rest are a compaction's
    reason: str = ""
    summary: str = ""


ROW, ITEM = Decoder(Row), Decoder(Item)


def translate(name: str, kind: str, row: Row, updated: float | None) -> tuple[r.Message, list[r.Part]]:
    """`kind` is the row's type, or `r.QUEUED` for a prompt in the inbox."""
    message = r.Message(name, role=kind, time=r.Times(row.time.created), version=2)
    parts: list[r.Part] = []
    if kind in ("user", r.QUEUED):
        parts = [r.Part(type="text", text=row.text)]
    elif kind == "synthetic" and string(dig(row.metadata, "childID")):
        message.role, parts = "user", [r.Part(type="text", text=row.text, synthetic=True)]
    elif kind == "synthetic" and dig(row.metadata, "notice") == "restart":
        message.role = r.RESTART
    elif kind == "synthetic" and (shell := string(dig(row.metadata, "shellID"))):
        code = dig(row.metadata, "exit")
        how = f"exit code {code}" if isinstance(code, int) else string(dig(row.metadata, "state"))
        message.role, message.answers, message.finish = r.SHELL_END, shell, how
        message.error = r.Failure(how) if is_failure(code) else None
    elif kind == "assistant":
        _describe_step(message, row, row.time.completed)
        message.interim = not (row.finish or row.error)  # a new service has closed a killed one's step
        parts = list(_content(row))
    elif kind == "compaction":
        over = row.status != "running"
        _describe_step(message, row, updated if over else None)
        message.summary, message.finish = _TRUE, "stop"
        message.interim = row.reason == "auto" or row.error is not None
        parts = [r.Part(type="text", text=row.summary, time=r.Times(end=updated))] if over else []
    elif kind == r.IDLE:
        message.finish, message.error = row.outcome, row.error.failure() if row.error else None
    elif kind == r.SHELL:
        parts = [r.Part(type="text", text=row.command)]
    elif kind in _FOR_THE_MODEL:
        message.role = r.SILENT
    for number, part in enumerate(parts):
        part.id, part.message, part.within = f"{name}/{number}", name, message.role
    return message, parts


def _describe_step(message: r.Message, row: Row, completed: float | None) -> None:
    model = row.model or Model()
    message.role, message.model, message.provider = "assistant", model.id, model.provider
    message.agent, message.tokens, message.cost = row.agent, row.tokens, row.cost
    if usage := row.tokens:  # it has no total, and its counts do not overlap
        usage.output = (usage.output or 0) + (usage.reasoning or 0)
    message.finish, message.error = row.finish, row.error.failure() if row.error else None
    message.time.completed = completed
    if row.retry and not completed:
        error = row.retry.error
        limited = error.status == 429 or "rate-limit" in error.type
        message.retry = r.Retry(row.retry.at, error.message, limited)


def _content(row: Row) -> Iterator[r.Part]:
    if row.content:
        yield r.Part(type="step-start")
    # Text bears no time. It was whole by the time that the next call began, or the response ended.
    ends, following = [], row.time.streamed or row.time.completed
    for item in reversed(row.content):
        ends.append(following)
        following = item.time.created if item.state else following
    for item, end in zip(row.content, reversed(ends), strict=True):
        if item.state:
            yield r.Part(type=item.type, tool=item.name, state=_tool_state(item.state, item.time))
        else:
            times = r.Times(start=item.time.created, end=item.time.completed or end)
            yield r.Part(type=item.type, text=item.text, time=times)


def _tool_state(state: ToolState, times: Times) -> r.ToolState:
    error = state.error
    return r.ToolState(
        status="pending" if state.status == "streaming" else state.status,
        input=state.input,
        output=Raw(encode("\n".join(output.text for output in state.content if output.text))),
        error=(error.message or error.type) if error else None,
        error_type=error.type if error else "",
        metadata=state.metadata,
        time=r.Times(start=times.ran or times.created, end=times.completed),
    )
