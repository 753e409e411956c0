"""The shapes of Qwen Code's records, and the ids that they give to agents."""

import re
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

from deck.model.events import agent_id
from deck.model.tokens import Count, Tokens
from deck.sources.content.genai import Content

_COUNTED_CALL = re.compile(r"-(?:call|tool|(?:functions[._])?agent)?[_:]?\d{1,4}$")


class Telemetry(Struct):
    name: str = field(default="", name="event.name")
    model: str | None = None
    prompt_id: str | None = None
    subagent_task_name: str | None = None
    input_token_count: Count = 0
    output_token_count: Count = 0
    cached_content_token_count: Count = 0
    thoughts_token_count: Count = 0
    total_token_count: Count = 0
    error_message: str | None = None
    status_code: int | str | None = None

    def tokens(self) -> Tokens:
        """Most providers count thoughts in the output. The total shows when one does not."""
        output, cached = self.output_token_count, self.cached_content_token_count
        if self.total_token_count == self.input_token_count + output + self.thoughts_token_count:
            output += self.thoughts_token_count
        return Tokens(max(self.input_token_count - cached, 0), output, cached)

    @property
    def is_main(self) -> bool:
        """Whether it is a request of the main conversation, whose prompt id is `SESSION########N`."""
        return "########" in (self.prompt_id or "")

    @property
    def child(self) -> str:
        """From `SESSION#AGENT#N`, as `subagent_id` can be wrong. Housekeeping agents have no task."""
        parts = (self.prompt_id or "").split("#")
        has_task = self.subagent_task_name and len(parts) == 3 and not parts[1].startswith("managed-")
        return parts[1] if has_task else ""


class Compression(Struct, rename="camel"):
    new_token_count: Count | None = None


class Payload(Struct, rename="camel"):
    ui_event: Telemetry | None = None
    info: Compression | None = None
    custom_title: str | None = None
    phase: str | None = None
    raw_command: str | None = None
    sent_to_model: bool | None = None


class Message(Struct):
    parts: Content = None


class Result(Struct, rename="camel"):
    call_id: str = ""
    status: str = ""
    result_display: Any = None


class Fork(Struct, rename="camel"):
    session_id: str = ""


class Record(Struct, rename="camel"):
    type: str
    uuid: str = ""
    subtype: str | None = None
    session_id: str = ""
    agent_id: str | None = None
    agent_name: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    git_branch: str | None = None
    version: str | None = None
    provenance: str | None = None
    context_window_size: Count | None = None
    model: str | None = None
    message: Message = field(default_factory=Message)
    tool_call_result: Result = field(default_factory=Result)
    system_payload: Payload | None = None
    forked_from: Fork | None = None


class Flags(Struct):
    model: str | None = None


class Meta(Struct, rename="camel"):
    agent_id: str
    parent_session_id: str
    parent_agent_id: str | None = None
    agent_type: str | None = None
    description: str | None = None
    tool_use_id: str | None = None
    created_at: str | None = None
    last_updated_at: str | None = None
    status: str | None = None
    last_error: str | None = None
    persisted_cli_flags: Flags | None = None


RECORD = Decoder(Record)


def qwen_id(session: str, child: str | None = None) -> str:
    """A child is named after its call, which some providers number from 0 in each session."""
    if child and _COUNTED_CALL.search(child):
        return agent_id("qwen", f"{child}.{session}")
    return agent_id("qwen", child or session)


def call_alias(session: str, call: str) -> str:
    """Names the child that a call made, for the parent's record, which does not."""
    return agent_id("qwen", f"{session}/{call}")
