"""Events: immutable, timed facts about an agent.

An event holds a short label. Its `at` points at the record in its origin, where the body can be fetched.
`agent` is always an agent's id. Fields that name another agent may hold an `Alias` instead.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from enum import IntEnum, StrEnum
from operator import attrgetter
from typing import TypeVar

import msgspec
from msgspec.structs import force_setattr, replace
from xxhash import xxh3_64_intdigest

from deck.model.bodies import Change
from deck.model.status import PromptKind, RateLimit, Status
from deck.model.tokens import Modifiers, Tokens

HUMAN = "human"
BUS = "bus"  # the engine of self-reporters
ANY_ENGINE = "*:"  # before an id or a native id, names that agent whatever its engine
LONGEST_ID = 1000
NO_BRANCH = "HEAD"  # as git says when it is on none
NOWHERE = -1  # the `at` of an event with no body
TIMELESS = 1.0  # an earlier `t` only orders facts whose records bear no time; they hold from the start


def agent_id(engine: str, native_id: str) -> str:
    if len(native_id) > LONGEST_ID:  # every event repeats the id
        native_id = f"{native_id[: LONGEST_ID // 2]}…{key_of(native_id):x}"
    return f"{engine}:{native_id}"


def key_of(text: str) -> int:
    """An engine's id as a number, which takes a third of the memory."""
    return xxh3_64_intdigest(text.encode()) >> 4


def digest_of(content: bytes | msgspec.Raw) -> int:
    """Enough to tell whether two inputs or outputs were the same."""
    return xxh3_64_intdigest(content) >> 35


class Role(StrEnum):
    MAIN = "main"
    TASK = "task"
    SCOUT = "scout"
    DESIGNER = "designer"
    ADVISOR = "advisor"
    JOB = "job"


class Refuser(StrEnum):
    HUMAN = "human"
    RULE = "rule"
    HOOK = "hook"
    SANDBOX = "sandbox"
    MODEL = "model"
    AGENT = "agent"


class Rank(IntEnum):
    """How good the evidence for a label or a link is. The highest wins."""

    GUESSED = 0
    STATED = 1
    CHOSEN = 2


class Waits(IntEnum):
    """What an open call is waiting on."""

    TOOL = 0
    CHILDREN = 1
    PEERS = 2
    HUMAN = 3


class ToolKind(StrEnum):
    """What a tool does, whatever its engine calls it."""

    SHELL = "shell"
    READ = "read"
    EDIT = "edit"
    SEARCH = "search"
    WEB = "web"
    SPAWN = "spawn"
    QUESTION = "question"
    PLAN = "plan"
    OTHER = "other"


class Verb(StrEnum):
    """The verbs of engines' own signals. A self-reporter may use any word."""

    PROMPT = "PROMPT"
    SPAWN = "SPAWN"
    MESSAGE = "MESSAGE"
    RESULT = "RESULT"
    WAKE = "WAKE"
    ADVICE = "ADVICE"
    ANSWER = "ANSWER"  # to a prompt, sent through deck


class Fact(msgspec.Struct, frozen=True, array_like=True, gc=False, tag_field="event"):
    t: float
    agent: str


class Located(Fact, frozen=True, kw_only=True):
    """An event that may have a body. Its `at` is a position in the origin that `origin` identifies."""

    origin: int = 0  # the `origin_digest` of its name. Parsers leave it to `set_origin`


class Profile(Fact, tag=0, frozen=True):
    """What an agent is. An empty field leaves what was known."""

    role: Role | None = None
    type: str = ""  # the engine's own name for it
    cwd: str = ""
    version: str = ""  # of the engine
    host: str = ""  # where a self-reporter says it runs
    seat: str = ""
    context_window: int = 0
    internal: bool = False  # the engine's housekeeping, such as warm-up or compaction
    lingers: bool = False  # a child that stays alive between turns, as a root does
    self_reported: bool = False  # it has no process to watch, so its word is the evidence
    model: str = ""  # for a record that names it apart from any request
    # These describe `cwd`, and are forgotten when that changes.
    branch: str = ""  # NO_BRANCH takes one back
    repository: str = ""  # the root of the main checkout, which a worktree belongs to
    checkout: str = ""  # the root of the checkout or worktree that holds `cwd`
    remote: str = ""  # see `folders.remote_of`
    raw_cwd: bytes = b""  # as it was recorded, if cleaning changed it. Never shown


class Label(Fact, tag=1, frozen=True):
    text: str
    rank: Rank = Rank.STATED


class Link(Fact, tag=2, frozen=True):
    """Names the parent. Of equal ranks the earliest wins."""

    parent: str
    rank: Rank = Rank.STATED
    within: int = 0  # in a trace, the key of the parent's call that the agent is nested in
    recurring: bool = False  # one run of a scheduled job; it does not bring the other runs into scope


class Alias(Fact, tag=3, frozen=True):
    """Another name for the agent, for records that do not know its id. Starts with `ENGINE:`."""

    name: str


class Request(Fact, tag=4, frozen=True):
    """A model request went out, so no earlier call is still open."""

    model: str = ""


class Response(Fact, tag=5, frozen=True):
    """A claim to one model response. Of all claims with one key, the fleet counts one."""

    key: int
    model: str
    tokens: Tokens
    cache_write_1h: int = 0  # the part of `tokens.cache_write` that is kept for an hour
    provider: str = ""
    aside: bool = False  # it is spend alone, and says nothing of the agent's model or context
    modifiers: Modifiers | None = None
    web_searches: int = 0  # those that the vendor ran, and charges for
    recorded_cost: float | None = None  # dollars, by the engine's own account
    context: int = 0  # where `tokens` add up several passes over the context, the size of the last
    copied: bool = False  # from the history that a fork opens with, so it yields to the original's claim


class Reply(Located, tag=6, frozen=True):
    """The agent's own words."""

    text: str
    at: int = NOWHERE
    maybe_last: bool = False  # the record does not say whether the turn ended here
    question: str = ""  # with which its whole text ends, as far as can be inferred


class ToolCall(Located, tag=7, frozen=True):
    """A claim to one call. The key must be unique in the fleet, bar copies of the same call."""

    key: int
    name: str
    summary: str = ""
    at: int = NOWHERE
    digest: int = 0  # of the whole input
    waits: Waits = Waits.TOOL
    type: str = "tool"  # traces also have decisions, waits and custom steps
    within: int = 0  # the key of the call that this one is nested in
    kind: ToolKind = ToolKind.OTHER
    path: str = ""  # of the file that it reads or edits, as the call gives it; of several, the first
    copied: bool = False  # as on a Response. It has no result, and is never open


class ToolResult(Located, tag=8, frozen=True):
    """A call gets a second one if its command goes on in the background, and fails there."""

    key: int
    failed: bool = False
    at: int = NOWHERE
    digest: int = 0  # of the whole output


class StatusChange(Fact, tag=9, frozen=True):
    """The record states a status. A turn that ends well is DONE: only a live process makes that idle."""

    status: Status
    why: str
    certain: bool = True
    hearsay: bool = False  # from another's record, so it yields to an ending in the agent's own
    routine: bool = False  # said in passing, and most likely no change, so not worth a line
    asks: PromptKind | None = None  # of a BLOCKED agent, or of a turn that ended with a proposal
    rate_limit: RateLimit | None = None


class Restart(Fact, tag=10, frozen=True):
    """A new process took the agent over. Descendants that were left mid-work died with the old one."""


class Sent(Fact, tag=11, frozen=True):
    """A signal left its sender. It pairs, in order, with a `Delivery` of the same key to `to`."""

    key: int
    to: str  # empty: whoever takes delivery, or until then the sender's parent
    verb: str
    text: str
    sender: str = ""  # empty: the agent. HUMAN for text typed to the agent
    error: str = ""  # why it could not be sent
    encrypted: bool = False


class Delivery(Located, tag=12, frozen=True):
    """A signal, a prompt included, entered the agent's context."""

    key: int
    sender: str  # an agent, HUMAN, or empty if the record does not say
    verb: str
    text: str
    at: int = NOWHERE
    wakes: bool = True  # a model request follows
    encrypted: bool = False


class Receipt(Fact, tag=13, frozen=True):
    """The recipient's own record proves that its model saw the delivery with this key."""

    key: int
    evidence: str


class Refusal(Fact, tag=14, frozen=True):
    by: Refuser
    what: str
    why: str
    key: int = 0  # set it where an engine may copy the record, and it counts once


class AdvisorSpan(Fact, tag=15, frozen=True):
    """The agent begins, or ends, a review of `target`."""

    target: str
    begins: bool
    text: str = ""


class Heartbeat(Fact, tag=16, frozen=True):
    interval: float  # seconds until the next is due; 0 when none is
    overdue_at: float = 0.0  # set by a scheduled job, in place of the usual grace period


class Note(Located, tag=17, frozen=True):
    """Worth a line in the ledger, but changes no status: a compaction, a retry, a slash command."""

    text: str
    at: int = NOWHERE
    context: int | None = None  # after a compaction, the tokens that are left, or 0 if that is unknown


class Thinking(Located, tag=40, frozen=True):
    """The model's reasoning. It changes no status."""

    text: str
    at: int = NOWHERE


class FileChange(Located, tag=41, frozen=True):
    """A claim to one change that was made to one file. Its body is an `Edit` with one patch."""

    key: int
    path: str  # as the record gives it
    added: int | None  # lines. None if the record cannot tell
    removed: int | None
    change: Change = "update"
    moved_to: str = ""
    at: int = NOWHERE
    call: int = 0  # the key of the call that made it, if that is known


class PlanState(StrEnum):
    PENDING = "pending"
    ACTIVE = "active"
    DONE = "done"


class PlanItem(msgspec.Struct, frozen=True, array_like=True, gc=False):
    text: str
    state: PlanState = PlanState.PENDING


class Plan(Fact, tag=42, frozen=True):
    """The whole plan as it now stands, without the items that were dropped."""

    items: tuple[PlanItem, ...]


class Commit(Fact, tag=43, frozen=True):
    """A claim to a commit."""

    key: int
    sha: str
    subject: str = ""
    branch: str = ""
    amends: bool = False


class PullRequest(Fact, tag=44, frozen=True):
    """A claim to a pull request."""

    key: int
    url: str


class BackgroundShell(Fact, tag=45, frozen=True):
    """A command goes on after its call has returned, or has now ended."""

    id: str
    running: bool
    text: str = ""  # the command, or how it ended


WorkEvent = FileChange | Plan | Commit | PullRequest | BackgroundShell


class Statement(Fact, tag=30, frozen=True):
    """A claim to one thing that a self-reporter said. The fleet counts the events in it, not the statement.

    A `Response` in it is a running total, and its key says of what.
    """

    key: int  # 0 if it bore no id
    events: tuple["Event", ...]
    said: bytes = b""  # its JSON, which the fleet passes on and does not keep


Event = (
    Profile | Label | Link | Alias | Request | Response | Reply | ToolCall | ToolResult | StatusChange
    | Restart | Sent | Delivery | Receipt | Refusal | AdvisorSpan | Heartbeat | Note | Statement
    | Thinking | WorkEvent
)  # fmt: skip

E = TypeVar("E", bound=Event)

time_of, agent_of = attrgetter("t"), attrgetter("agent")
pack = msgspec.msgpack.Encoder().encode
unpack = msgspec.msgpack.Decoder(list[Event]).decode


def origin_digest(name: str) -> int:
    return digest_of(name.encode(errors="replace"))


def set_origin(events: Iterable[Event], digest: int) -> None:
    """Marks the events that have a body. It changes them in place, so they must be newly made."""
    for event in events:
        if isinstance(event, Located):
            if event.at != NOWHERE:
                force_setattr(event, "origin", digest)
        elif type(event) is Statement:
            set_origin(event.events, digest)


def without_origin(event: Event) -> Event:
    """For comparing events from two copies of a file, whose paths may differ."""
    if type(event) is Statement:
        return replace(event, events=tuple(map(without_origin, event.events)))
    return replace(event, origin=0) if isinstance(event, Located) else event


def in_order(events: Iterable[E]) -> list[E]:
    """By time, with ties settled by content, so that the order of arrival never shows."""
    ordered = sorted(events, key=time_of)
    if len(set(map(time_of, ordered))) < len(ordered):
        # The packed form starts with the type's tag, so a call sorts before its result, then an ending.
        ordered.sort(key=lambda event: (event.t, pack(event)[1:]))
    return ordered


def without(events: list[E], removed: Collection[Event]) -> list[E]:
    """Multiset difference: drops one equal event for each event in `removed`."""
    if not removed:
        return events
    gone, times, kept = Counter(removed), set(map(time_of, removed)), []
    for event in events:
        if event.t in times and gone[event]:
            gone[event] -= 1
        else:
            kept.append(event)
    return kept
