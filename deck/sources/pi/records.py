"""The shapes of the entries in a session file. Whatever is bulky or varies is decoded only on demand."""

from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from deck.model.tokens import Count, Tokens
from deck.sources.records import decode

_NULL = Raw(b"null")


class CacheLifetimes(Struct):
    ephemeral1h: Count | None = None


class Cost(Struct):
    total: float | None = None


class ServerTools(Struct, rename="camel"):
    web_search: Count | None = None


class Usage(Struct, rename="camel"):
    input: Count | None = None
    output: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    cache_write_1h: Count | None = field(default=None, name="cacheWrite1h")  # pi's
    cttl: CacheLifetimes | None = None  # omp's
    orchestration: "Usage | None" = None  # what a provider spent on the request besides the conversation
    server: ServerTools | None = None
    cost: Cost | float | None = None

    def tokens(self) -> Tokens:
        return Tokens(self.input or 0, self.output or 0, self.cache_read or 0, self.cache_write or 0)


class Block(Struct):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    arguments: Raw = _NULL
    thinking: str | None = None


class StopDetails(Struct):
    type: str | None = None


class Message(Struct, rename="camel"):
    role: str = ""
    content: Raw = _NULL
    timestamp: float | str | None = None  # when it was made; of a response, when its request began
    attribution: str | None = None
    synthetic: bool | None = None
    provider: str | None = None
    model: str | None = None
    usage: Usage | None = None
    stop_reason: str | None = None
    stop_details: StopDetails | None = None
    error_status: int | str | None = None
    error_message: str | None = None
    tool_call_id: str = ""
    is_error: bool | None = None
    details: Raw = _NULL
    command: str = ""  # that the user ran
    output: str = ""


class Entry(Struct, rename="camel"):
    type: str = ""
    id: str = ""
    parent_id: str | None = None  # the entry before it on its branch, never an agent
    timestamp: str | float | None = None
    message: Message | None = None
    cwd: str | None = None
    version: int | str | None = None
    parent_session: str | None = None
    branched_from: str | None = None  # what the first releases of pi call `parentSession`
    title: str | None = None
    name: str | None = None
    source: str | None = None
    agent: str | None = None
    provider: str | None = None
    model: str | None = None
    model_id: str | None = None
    usage: Usage | None = None
    summary: str | None = None
    service_tier: str | dict[str, str | None] | None = None
    tokens_after: Count | None = None  # of a compaction
    custom_type: str = ""
    content: Raw = _NULL
    data: Raw = _NULL
    details: Raw = _NULL


class Marker(Struct, rename="camel"):
    """The `data` of omp's own custom entries."""

    tool_call_id: str = ""
    kind: str = ""
    reason: str = ""


class Handoff(Struct):
    """omp calls it a receipt, but it only says that the hub took the message."""

    to: str = ""
    outcome: str = ""
    error: str | None = None


class HubMessage(Struct):
    sender: str = field(name="from", default="")
    body: str = ""
    relayed: bool = field(name="wakeRelay", default=False)


class Job(Struct, rename="camel"):
    id: str = ""
    job_id: str = ""
    type: str = "task"
    status: str = ""
    result_text: str | None = None
    error_text: str | None = None


class Advice(Struct):
    note: str = ""
    severity: str | None = None


class Details(Struct, rename="camel"):
    """Of the tools and notices through which agents deal with each other."""

    sender: str | None = field(name="from", default=None)
    message: "str | Details | None" = None  # a notice's text; from 18.3, the details of a send
    wake_relay: bool = False
    receipts: list[Handoff] = []
    waited: HubMessage | None = None
    inbox: list[HubMessage] = []
    jobs: list[Job] = []
    cancelled: list[Job] = []
    progress: list[Job] = []
    results: list[Job] = []
    notes: list[Advice] = []
    status: str = ""
    error: str | None = None
    type: str | list[str] | None = None
    complete: bool = False
    data: Any = None


ENTRY, MARKER = Decoder(Entry), Decoder(Marker)
_DETAILS, _CONTENT = Decoder(Details), Decoder[str | list[Block] | None](str | list[Block] | None)


def details_of(raw: Raw) -> Details:
    return decode(raw, _DETAILS) or Details()


def blocks_of(content: Raw) -> list[Block]:
    blocks = decode(content, _CONTENT) or []
    return [Block("text", blocks)] if isinstance(blocks, str) else blocks


def text_of(content: Raw) -> str:
    texts = ("[image]" if block.type == "image" else block.text for block in blocks_of(content))
    return "\n".join(filter(None, texts))
