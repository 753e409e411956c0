"""OpenCode's records. Every store and the event log give the same objects. Times are in milliseconds."""

import re
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, field
from msgspec.json import Decoder

from deck.model.tokens import Tokens
from deck.sources.records import decode, string

ABORTED, FILTERED = "MessageAbortedError", "ContentFilterError"
# Roles beside "user" and "assistant", which only version 2 has
IDLE = "idle"  # the end of a turn
QUEUED = "queued"  # a prompt that is not delivered yet
RESTART = "restart"  # a new service took the turn over
SHELL = "shell"  # a command that the user ran
SHELL_END = "shell-end"  # of a command that ran in the background
SILENT = "silent"  # nothing that deck shows

NULL = Raw(b"null")
_UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z(?: \(fork #\d+\))?")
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
    repository: str = field(default="", name="deck.repository")  # from its project, if that is one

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
    status: Any = field(default=None, name="statusCode")


class Failure(Struct):
    name: str = ""
    data: Detail = field(default_factory=Detail)


class Retry(Struct):
    at: float | None = None
    why: str = ""
    limited: bool = False  # by the provider's rate limit


class Message(Struct):
    id: str = ""
    role: str = ""
    answers: str = field(default="", name="parentID")
    model: str = field(default="", name="modelID")
    provider: str = field(default="", name="providerID")
    summary: Raw = NULL  # true on a compaction. On a user message, the turn's diffs
    tokens: Usage | None = None
    finish: str | None = None
    error: Failure | None = None
    time: Times = field(default_factory=Times)
    agent: str | None = None
    cost: Amount | None = None  # in dollars
    # The rest are not in the record, and are set by `records_v2`.
    version: int = field(default=1, name="deck.version")
    interim: bool = field(default=False, name="deck.interim")  # its end is not the end of the turn
    retry: Retry | None = field(default=None, name="deck.retry")  # that it waits for

    @property
    def created(self) -> float:
        return self.time.created or 0


class Metadata(Struct):
    child_v1: Any = field(default=None, name="sessionId")  # a plugin's tool may put anything in these
    child_v2: Any = field(default=None, name="sessionID")
    status: Any = None
    shell: Any = field(default=None, name="shellID")
    exists: Any = None  # the file, before a write
    exit: Any = 0
    diff: Raw = NULL
    files: Raw = NULL  # each with its diff

    @property
    def child(self) -> str:
        return string(self.child_v1 or self.child_v2)


class ToolState(Struct):
    status: str = "pending"
    input: Raw = NULL
    output: Raw = NULL
    error: str | None = None
    error_type: str = field(default="", name="deck.error_type")  # only version 2 has one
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
    cost: Amount | None = None
    time: Times | None = None
    # In version 2 a part has no row of its own. This is then the role of the message that it lies within.
    within: str = field(default="", name="deck.within")

    @property
    def row(self) -> str:
        """The id of the record in which its body is found."""
        return self.message if self.within else self.id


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
