"""The parts of Cline's files that deck reads, and how the files are named."""

import os
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder

from deck.model.events import agent_id
from deck.model.status import Status
from deck.model.tokens import Count, Tokens

MESSAGES = ".messages.json"
ENDINGS = {"completed": Status.DONE, "failed": Status.FAILED, "cancelled": Status.STOPPED}


class Metrics(Struct, rename="camel"):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    cost: float | None = None

    def tokens(self) -> Tokens:
        """Input includes the cache, except with some older providers."""
        uncached = max(0, self.input_tokens - self.cache_read_tokens - self.cache_write_tokens)
        return Tokens(uncached, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens)


class ModelInfo(Struct):
    id: str = ""
    provider: str = ""


class Metadata(Struct, rename="camel"):
    kind: Any = None
    usage_before: Metrics | None = None


class Block(Struct):
    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None


class Message(Struct, rename="camel"):
    role: str
    content: str | list[Block] = ""
    id: str = ""
    ts: Any = None
    model_info: ModelInfo | None = None
    metrics: Metrics | None = None
    metadata: Metadata | None = None

    @property
    def blocks(self) -> list[Block]:
        return [Block("text", self.content)] if isinstance(self.content, str) else self.content


class Document(Struct):
    messages: list[Raw]  # decoded one by one, so that a bad one costs only itself
    updated_at: Any = None
    system_prompt: Any = None


class Manifest(Struct):
    session_id: str
    pid: int = 0
    status: str = ""
    started_at: Any = None
    ended_at: Any = None
    cwd: str = ""
    model: str = ""
    prompt: str | None = None
    metadata: Any = None


MESSAGE, MANIFEST = Decoder(Message), Decoder(Manifest)


def cline_id(native_id: str) -> str:
    return agent_id("cline", native_id)


def session_of(path: str) -> str:
    """The root session, in whose folder all of a family's files lie."""
    return os.path.basename(os.path.dirname(path))


def manifest_in(folder: str) -> str:
    return os.path.join(folder, f"{os.path.basename(folder)}.json")
