"""What a collector and its listener say to each other, over a pipe or SSH.

The collector first writes GREETING, so that anything a login shell printed before it can be skipped.
Then each side writes frames: four bytes of length, and a message in MessagePack.
"""

import struct
from collections.abc import Iterator
from math import inf
from typing import IO, Annotated, Generic, TypeVar

import msgspec
from msgspec import Meta

from deck.model.bodies import Edit
from deck.model.events import Event, Profile
from deck.model.limits import LimitReading
from deck.model.observations import Observation
from deck.model.problems import Problem
from deck.model.search import Terms

PROTOCOL = 4
GREETING_START = b"\0deck-wire "
GREETING = GREETING_START + b"%d\n" % PROTOCOL
FRAME_LIMIT = 32 << 20
EVENTS_PER_BATCH = 500  # so that no one batch holds up the screen
EVENTS_FOR = 90_000.0  # seconds back for which the screen holds events. Today may have 25 hours
GROUP_LIMIT = 24 << 20  # bytes. A larger group of summaries is sent as events
BODY_LIMIT = 100_000  # characters
BODIES_PER_FETCH = 64
MOST_READINGS = 4000
WHOLE_BODY_LIMIT = 16 << 20  # bytes, where whole bodies are asked for
ANSWER_LIMIT = 512 << 20  # bytes, over all of an answer's parts

_MANY = Meta(max_length=50_000)
_LENGTH = struct.Struct(">I")
_encode = msgspec.msgpack.Encoder().encode

M = TypeVar("M")


class WireError(Exception):
    pass


class Message(msgspec.Struct, tag=True, array_like=True):
    pass


class Root(msgspec.Struct, array_like=True):
    engine: str
    path: str
    exists: bool


class Hello(Message):
    version: str
    machine: str
    time: float
    roots: Annotated[list[Root], Meta(max_length=1000)]


class Batch(Message):
    """Some events of one origin."""

    engine: Annotated[str, Meta(max_length=100)]
    origin: Annotated[str, Meta(max_length=8192)]
    events: bytes  # packed, so that they pass from the index to the wire unopened
    fresh: bool = False  # retract all earlier ones
    problems: Annotated[list[Problem], _MANY] | None = None  # replaces the origin's


class Group(msgspec.Struct, array_like=True):
    number: int
    summaries: bytes  # a packed SummaryGroup
    profiles: Annotated[list[Profile], _MANY]  # replace those in the summaries, with what the disk adds


class Summaries(Message):
    groups: Annotated[list[Group], _MANY]
    withdrawn: list[int] = []


class Scan(Message):
    """All that the process table shows. Sent when that changes."""

    t: float
    observations: Annotated[list[Observation], _MANY]
    # Prompts that were seen earlier, each with its own time. Sent once for each Watch.
    remembered: Annotated[tuple[Observation, ...], _MANY] = ()


class Limits(Message):
    """The host's readings of usage limits. Sent when they change."""

    readings: Annotated[list[LimitReading], Meta(max_length=MOST_READINGS)]


class Progress(Message):
    done: Annotated[int, Meta(ge=0)]
    total: Annotated[int, Meta(ge=0)]
    complete: bool  # everything in the scope of the last Watch has been sent


class Answer(Message):
    request: int
    bodies: list[str | Edit]
    error: str = ""
    more: bool = False  # another part follows


class Pong(Message):
    request: int
    time: float


class Watch(Message):
    """Send, and then follow, what is alive, what changed since `since`, the targets, and their relatives."""

    since: float
    targets: tuple[str, ...] = ()  # ids, prefixes of native ids, or paths
    summaries_before: float = -inf  # an origin that last changed before this comes as summaries

    @property
    def events_since(self) -> float:
        return max(self.since, self.summaries_before)

    @property
    def only_paths(self) -> bool:
        """A path is of the machine on which it was typed, so no other host is concerned."""
        return bool(self.targets) and all(target.startswith("/") for target in self.targets)


class Want(Message):
    """Send these agents' events, whatever their age. It replaces the last such order."""

    agents: list[str]


class Resend(Message):
    """Send an origin again from its start."""

    engine: str
    origin: str


class Fetch(Message):
    """Ask for the bodies behind events. With a needle, only for "1" where a body holds it."""

    request: int
    engine: str
    origin: str
    events: list[Event]
    needle: str = ""
    whole: bool = False  # all of them, and uncut. Else the first BODIES_PER_FETCH, each within BODY_LIMIT


class DiffCheckout(Message):
    """Ask for git's diff of the checkout that holds a folder."""

    request: int
    folder: str


class Search(Message):
    """Search this host, and give up any earlier search. Each part of the answer is a `Findings`, in JSON."""

    request: int
    terms: Terms | None  # None only gives up, and has no answer
    is_typed: bool = False  # more will follow, so it is worth a quick first answer and a full cache


class Act(Message):
    """Read or answer a prompt, or type to an agent. The payload and its answer are `control`'s own."""

    request: int
    payload: bytes


class AskLedger(Message):
    """Ask the spend ledger a `history.spend.messages.LedgerOrder`. The answer is its reply, in JSON."""

    request: int
    content: bytes


class Touch(Message):
    """These files have changed. The watch would say so too, but later."""

    paths: list[str]


class Ping(Message):
    request: int


Report = Hello | Batch | Summaries | Scan | Limits | Progress | Answer | Pong
Order = Watch | Want | Resend | Fetch | DiffCheckout | AskLedger | Search | Act | Touch | Ping


def frame(message: Message) -> bytes:
    payload = _encode(message)
    return _LENGTH.pack(len(payload)) + payload


class Frames(Generic[M]):
    """Takes bytes in any pieces, and gives whole messages."""

    def __init__(self, decoder: "msgspec.msgpack.Decoder[M]") -> None:
        self._decoder, self._buffer = decoder, bytearray()

    def feed(self, data: bytes) -> Iterator[M]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
            if end > FRAME_LIMIT:
                raise WireError(f"a frame is over the limit of {FRAME_LIMIT >> 20} MiB")
            if len(buffer) < end:
                return
            payload = buffer[_LENGTH.size : end]
            del buffer[:end]
            try:
                message = self._decoder.decode(payload)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                raise WireError(f"a frame is not a message: {error}") from None
            yield message


def reports() -> Frames[Report]:
    return Frames(msgspec.msgpack.Decoder(Report))


def read_orders(stream: IO[bytes]) -> Iterator[Order]:
    """`stream` is unbuffered, so a read gives whatever has arrived."""
    frames: Frames[Order] = Frames(msgspec.msgpack.Decoder(Order))
    while data := stream.read(1 << 16):
        yield from frames.feed(data)
