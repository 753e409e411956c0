"""OpenCode's records. Both stores and the event log hold the same objects. Times are in milliseconds."""

import re
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, field
from msgspec.json import Decoder

from deck.model.events import agent_id
from deck.model.tokens import Tokens
from deck.sources.records import decode

ENGINE = "opencode"

_NULL = Raw(b"null")
_UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z")
_SUBAGENT = re.compile(r" \(@([^()]{1,100}) subagent\)$")

Amount = Annotated[float, Meta(ge=-1e12, le=1e12)]  # of tokens. Those found by subtraction can be negative


class Times(Struct):
    created: float | None = None
    updated: float | None = None
    completed: float | None = None
    start: float | None = None
    end: float | None = None


class Session(Struct):
    id: str = ""
    parent: str | None = field(default=None, name="parentID")
    directory: str = ""
    title: str = ""
    version: str = ""
    agent: str | None = None
    time: Times = field(default_factory=Times)

    @property
    def kind(self) -> str:
        """Its type of agent, which older releases give only in a child's title."""
        named = _SUBAGENT.search(self.title)
        return self.agent or (named[1] if named else "")

    @property
    def given_title(self) -> str:
        return "" if _UNTITLED.fullmatch(self.title) else _SUBAGENT.sub("", self.title)


class Cache(Struct):
    read: Amount | None = None
    write: Amount | None = None


class Usage(Struct):
    total: Amount | None = None
    input: Amount | None = None
    output: Amount | None = None
    reasoning: Amount | None = None
    cache: Cache = field(default_factory=Cache)

    def tokens(self) -> Tokens:
        """Older releases count reasoning within `output`, and have no total."""
        counts = (self.total, self.input, self.output, self.cache.read, self.cache.write)
        total, uncached, output, read, write = (max(int(count or 0), 0) for count in counts)
        return Tokens(uncached, max(total - uncached - read - write, output), read, write)


class Detail(Struct):
    message: str | None = None


class Failure(Struct):
    name: str = ""
    data: Detail = field(default_factory=Detail)


class Message(Struct):
    id: str = ""
    role: str = ""
    answers: str = field(default="", name="parentID")
    model: str = field(default="", name="modelID")
    provider: str = field(default="", name="providerID")
    summary: Raw = _NULL  # true on a compaction. On a user message, the turn's diffs
    tokens: Usage | None = None
    finish: str | None = None
    error: Failure | None = None
    time: Times = field(default_factory=Times)

    @property
    def created(self) -> float:
        return self.time.created or 0


class Metadata(Struct):
    child: Any = field(default=None, name="sessionId")  # a plugin's tool may put anything in these
    exit: Any = 0
    diff: Raw = _NULL


class ToolState(Struct):
    status: str = "pending"
    input: Raw = _NULL
    output: Raw = _NULL
    error: str | None = None
    metadata: Metadata | None = None
    time: Times = field(default_factory=Times)

    @property
    def over(self) -> bool:
        return self.status in ("completed", "error")

    def arguments(self) -> dict[str, Any]:
        return decode(self.input, _OBJECT) or {}

    def outcome(self) -> str:
        return self.error or decode(self.output, _TEXT) or ""


class Part(Struct):
    id: str = ""
    message: str = field(default="", name="messageID")
    session: str = field(default="", name="sessionID")
    type: str = ""
    text: str = ""
    prompt: str = ""  # of a subtask that the user starts by command
    synthetic: bool | None = None
    ignored: bool | None = None  # shown to the user, and never sent to the model
    auto: bool | None = None  # of a compaction
    tool: str = ""
    state: ToolState | None = None
    tokens: Usage | None = None
    time: Times | None = None


class PartChange(Struct):
    part: Part
    time: float | None = None


class MessageChange(Struct):
    info: Message


class SessionChange(Struct):
    info: Session


class Removal(Struct):
    message: str = field(name="messageID")
    part: str = field(default="", name="partID")


SESSION, MESSAGE, PART = Decoder(Session), Decoder(Message), Decoder(Part)
_OBJECT, _TEXT = Decoder(dict[str, Any]), Decoder(str)


def opencode_id(session: str) -> str:
    return agent_id(ENGINE, session)
