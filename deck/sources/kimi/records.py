"""Kimi Code's records, and the ids that their paths give. Times are in milliseconds."""

import os
import re
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from deck.model.events import agent_id
from deck.model.text import brief
from deck.model.tokens import Count, Tokens
from deck.sources.records import dig, string

MAIN, STATE = "main", "state.json"
WIRE_PATH = re.compile(r"(?P<folder>.*/[^/]+)/agents/(?P<agent>[^/]+)/wire\.jsonl")


def kimi_id(folder: str, agent: str = MAIN) -> str:
    """Agents' names repeat between sessions, so a child's id starts with that of its session's folder."""
    session = os.path.basename(folder)
    return agent_id("kimi", brief(session if agent == MAIN else f"{session}/{agent}"))


def text_in(content: object) -> str:
    """Content is text, or a list of parts."""
    if not isinstance(content, list):
        return string(content)
    texts = ("[image]" if dig(p, "type") == "image_url" else string(dig(p, "text")) for p in content)
    return "\n".join(filter(None, texts))


class Usage(Struct, rename="camel"):
    input_other: Count = 0
    output: Count = 0
    input_cache_read: Count = 0
    input_cache_creation: Count = 0

    def tokens(self) -> Tokens:
        return Tokens(self.input_other, self.output, self.input_cache_read, self.input_cache_creation)


class LoopEvent(Struct, rename="camel"):
    type: str = ""
    uuid: str = ""
    part: Any = None
    tool_call_id: str = ""
    name: str = ""
    args: Any = None
    result: Any = None
    finish_reason: str | None = None
    model: str | None = None


class Message(Struct):
    origin: Any = None
    content: Raw = Raw(b"null")  # mostly a reminder or a repeated prompt, and so left undecoded


class Record(Struct, rename="camel"):
    """Records of many types share these names, so most may hold anything."""

    type: str
    time: float | None = None
    protocol: str = field(default="", name="protocol_version")
    event: LoopEvent | None = None
    message: Message | str | None = None
    usage: Usage | None = None
    usage_scope: Any = None
    model: Any = None
    model_alias: Any = None
    profile_name: Any = None
    cwd: Any = None
    environment_disclosure: Any = None
    input: Any = None
    origin: Any = None
    reason: Any = None
    error: Any = None
    target: Any = None
    id: Any = None
    kind: Any = None
    request: Any = None
    subagent_id: Any = None
    subagent_name: Any = None
    parent_tool_call_id: Any = None
    description: Any = None
    key: Any = None
    value: Any = None
    info: Any = None
    summary: Any = None
    tokens_after: Count | None = None


class SessionState(Struct, rename="camel"):
    title: str | None = None
    title_kind: str | None = None
    is_custom_title: bool | None = None
    cwd: str | None = None
    work_dir: str | None = None  # its name before version 2
    agents: dict[str, Any] = {}


RECORD, SESSION_STATE = Decoder(Record), Decoder(SessionState)
