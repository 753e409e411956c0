"""Hermes's names, and the shapes of what it stores."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.json import Decoder

from deck.model.events import agent_id
from deck.model.tokens import Count
from deck.sources.records import ANYTHING, decode, dig, parse_time, string
from deck.sources.source import SourceError
from deck.sources.storage.database import columns_of

T = TypeVar("T", bound=Struct)

ENGINE = "hermes"

_JSON_CONTENT = "\0json:"
_BRIDGE = "tool_call"


class Session(Struct):
    id: str
    started_at: float
    source: str | None = None
    model: str | None = None
    model_config: str | None = None
    parent_session_id: str | None = None
    ended_at: float | None = None
    end_reason: str | None = None
    title: str | None = None
    cwd: str | None = None

    def marker(self, name: str) -> str:
        config = decode((self.model_config or "{}").encode(), ANYTHING)
        return str(config.get(name) or "") if isinstance(config, dict) else ""


class Message(Struct):
    id: int
    role: str
    timestamp: float
    content: Any = None
    tool_calls: str | None = None
    tool_call_id: str | None = None
    finish_reason: str | None = None
    reasoning: Any = None

    @property
    def text(self) -> str:
        content = self.content
        if isinstance(content, str) and content.startswith(_JSON_CONTENT):
            content = decode(content.removeprefix(_JSON_CONTENT).encode(), ANYTHING)
        if isinstance(content, list):
            return "\n".join(str(part.get("text", "[image]")) for part in content if isinstance(part, dict))
        return "" if content is None else str(content)

    @property
    def calls(self) -> "list[Call]":
        return (decode(self.tool_calls.encode(), _CALLS) or []) if self.tool_calls else []


class Function(Struct):
    name: str = ""
    arguments: Any = None

    @property
    def input(self) -> object:
        arguments = self.arguments
        return (
            (decode(arguments.encode(), ANYTHING) or arguments) if isinstance(arguments, str) else arguments
        )


class Call(Function):
    """Stored as the provider sent it, or flat."""

    id: str | None = None
    function: Function | None = None

    def unwrapped(self) -> Function:
        """Tools that are not listed in the prompt, such as the plan's, are called through a bridge."""
        function = self.function or self
        if function.name != _BRIDGE:
            return function
        batch = dig(function.input, "calls")
        inner = batch[0] if isinstance(batch, list) and len(batch) == 1 else function.input
        name = string(dig(inner, "name"))
        return Function(name, dig(inner, "arguments")) if name else function


class Spend(Struct):
    """Sums, of a session or of one model in it."""

    model: str | None = None
    billing_provider: str | None = None
    task: str | None = None  # set for a side call, such as one for a title
    api_call_count: Count | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    estimated_cost_usd: float | None = None
    actual_cost_usd: float | None = None


class Job(Struct):
    id: str | int
    name: str | None = None
    prompt: str | None = None
    model: str | None = None
    workdir: str | None = None
    schedule_display: str | None = None
    enabled: bool | None = True
    state: str | None = None
    created_at: str | None = None
    paused_at: str | None = None
    paused_reason: str | None = None
    next_run_at: str | None = None
    last_run_at: str | None = None
    last_status: str | None = None
    last_error: str | None = None
    last_delivery_error: str | None = None


class Execution(Struct):
    job_id: str
    status: str
    claimed_at: str
    pid: int = 0
    process_started_at: int | None = None  # in clock ticks, or without /proc in hundredths of a second
    started_at: str | None = None
    finished_at: str | None = None
    error: str | None = None

    @property
    def under_way(self) -> bool:
        return self.status in ("claimed", "running")


_CALLS = Decoder(list[Call])


def hermes_id(native_id: str) -> str:
    return agent_id(ENGINE, native_id)


def job_id(native_id: str | int) -> str:
    return hermes_id(f"job-{native_id}")


def local_datetime(stamp: str | None) -> datetime | None:
    """To Hermes, a time without a zone is local."""
    with suppress(ValueError, OverflowError, OSError):
        moment = datetime.fromisoformat(stamp or "")
        return moment if moment.tzinfo else moment.astimezone()
    return None


def local_time(stamp: str | None) -> float | None:
    return parse_time(moment.isoformat()) if (moment := local_datetime(stamp)) else None


def select(
    connection: sqlite3.Connection,
    kind: type[T],
    table: str,
    clause: str = "",
    values: Sequence[object] = (),
    skipped: list[str] | None = None,
) -> list[T]:
    """The fields of `kind` that this release's table has. `table` and `clause` are deck's own constants.

    A row that is not understood is told of in `skipped`, or without that is an error.
    """
    present, found = columns_of(connection, table), []
    names = [name for name in kind.__struct_fields__ if name in present]
    rows = connection.execute(f"SELECT {', '.join(names)} FROM {table} {clause}", values) if names else ()
    for row in rows:
        try:
            found.append(msgspec.convert(dict(zip(names, row, strict=True)), kind, strict=False))
        except msgspec.ValidationError as error:
            fault = f"a row of {table} is not understood: {error}"
            if skipped is None:
                raise SourceError(fault) from None
            if not skipped:
                skipped.append(f"{fault}. It is skipped, as is any like it")
    return found
