"""The shapes of a rollout's records. Only what deck uses is decoded."""

import os
import re
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder

from deck.model.events import agent_id, key_of
from deck.model.tokens import Count, Tokens
from deck.sources.records import decode, dig, string

ENGINE = "codex"
ROOT_PATH = "/root"
TIME_ORDERED = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")  # an id that is a UUIDv7

_NAME = re.compile(r"rollout-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-([^_.]+)")


class Usage(Struct, frozen=True, gc=False):
    input_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None

    def tokens(self) -> Tokens:
        read, written = self.cached_input_tokens or 0, self.cache_write_input_tokens or 0
        uncached = max((self.input_tokens or 0) - read - written, 0)
        return Tokens(uncached, self.output_tokens or 0, read, written)


class UsageRecord(Struct, gc=False):
    usage: Usage
    response_id: str | None = None
    service_tier: str | None = None
    model: str | None = None


class Counts(Struct, gc=False):
    total_token_usage: Usage | None = None
    last_token_usage: Usage | None = None
    model_context_window: Count | None = None


class Part(Struct, gc=False):
    text: str | None = None
    encrypted_content: str | None = None


class Item(Struct, gc=False):
    """A `response_item`: one entry of the model's history."""

    type: str = ""
    role: str | None = None
    content: Raw = Raw()
    name: str | None = None
    call_id: str | None = None
    arguments: Raw = Raw()
    input: Raw = Raw()
    action: Raw = Raw()
    output: Raw = Raw()
    author: str | None = None
    recipient: str | None = None
    summary: Raw = Raw()


class Completed(Struct, gc=False):
    """What an `item_completed` holds."""

    type: str = ""
    id: str | None = None
    client_id: str | None = None
    content: Raw = Raw()
    text: str | None = None
    status: Any = None
    command: Any = None
    exit_code: int | None = None
    kind: Any = None
    agent_thread_id: str | None = None
    agent_path: str | None = None
    changes: Raw = Raw()
    process_id: Any = None
    aggregated_output: Raw = Raw()


class Settings(Struct, gc=False):
    service_tier: str | None = None


class EventMessage(Struct, gc=False):
    """An `event_msg`."""

    type: str = ""
    turn_id: str | None = None
    model_context_window: Count | None = None
    last_agent_message: str | None = None
    message: Any = None
    client_id: str | None = None
    error: Any = None
    codex_error_info: Any = None
    reason: Any = None
    info: Counts | None = None
    thread_settings: Settings | None = None
    rate_limits: Any = None
    item: Completed | None = None
    call_id: Any = None  # this and the rest are of a patch or a command, in files that have no items
    success: Any = None
    command: Any = None
    exit_code: Any = None
    process_id: Any = None
    aggregated_output: Raw = Raw()
    changes: Raw = Raw()


class TurnContext(Struct, gc=False):
    turn_id: str | None = None
    model: str | None = None
    cwd: str | None = None
    sandbox_policy: Any = None
    approvals_reviewer: str | None = None
    service_tier: str | None = None


class Meta(Struct):
    id: str
    session_id: str | None = None  # the root's
    timestamp: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    subagent_history_start_ordinal: Count | None = None
    history_base: Any = None
    source: Any = None
    thread_source: Any = None
    agent_path: str | None = None
    agent_nickname: str | None = None
    agent_role: str | None = None
    cwd: str | None = None
    cli_version: str | None = None
    git: Any = None
    originator: str | None = None
    model_provider: str | None = None

    @property
    def spawn(self) -> dict[str, Any]:
        """Empty unless another agent's tool call made this thread."""
        spawn = dig(self.source, "subagent", "thread_spawn")
        return spawn if isinstance(spawn, dict) else {}

    @property
    def system_task(self) -> str:
        """What Codex itself started the thread for: `guardian`, `review`, `compact` and so on."""
        if self.thread_source == "guardian_review":
            return "guardian"
        kind = dig(self.source, "subagent")
        return kind if isinstance(kind, str) else string(dig(kind, "other"))

    @property
    def parent(self) -> str:
        named = string(self.spawn.get("parent_thread_id")) or self.parent_thread_id
        parent = named or (self.session_id if self.system_task else "")
        return parent if parent and parent != self.id else ""


class Position(Struct, gc=False):
    history_sequence: Count | None = None
    sampled_through_sequence: Count | None = None


class Record(Item, gc=False):
    """Files from 2025 have no envelope: a line is a bare item, and the first only names the thread."""

    timestamp: Any = None
    ordinal: Count | None = None
    payload: Raw = Raw()
    metadata: Position | None = None
    id: str | None = None
    git: Any = None


class Typed(Struct, gc=False):
    type: str = ""
    turn_id: Any = None


RECORD, ITEM, EVENT_MESSAGE, TYPED = Decoder(Record), Decoder(Item), Decoder(EventMessage), Decoder(Typed)
META, TURN_CONTEXT, USAGE_RECORD = Decoder(Meta), Decoder(TurnContext), Decoder(UsageRecord)
_CONTENT: "Decoder[str | list[Part] | None]" = Decoder(str | list[Part] | None)


def codex_id(thread: str) -> str:
    return agent_id(ENGINE, thread)


def prompt_key(client_id: str) -> int:
    return key_of(f"codex prompt {client_id}")


def thread_named_by(path: str) -> str:
    """Empty unless the file is named like a rollout."""
    named = _NAME.match(os.path.basename(path))
    return named[1] if named else ""


def meta_in(record: Record | None) -> Meta | None:
    if record and record.type == "session_meta":
        return decode(record.payload, META)
    if record and record.id and record.timestamp and not record.type:
        return Meta(record.id, git=record.git)
    return None


def parts_of(content: Raw) -> list[Part]:
    parts = decode(content, _CONTENT) if len(content) else None
    return [Part(parts)] if isinstance(parts, str) else parts or []


def text_of(content: Raw) -> str:
    return "\n".join(part.text for part in parts_of(content) if part.text)
