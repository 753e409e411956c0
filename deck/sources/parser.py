"""Turns one file's records into events."""

from collections.abc import Sequence
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.json import Decoder

from deck.model.bodies import Body
from deck.model.events import Event
from deck.model.limits import LimitReading
from deck.model.problems import Problem
from deck.model.text import brief
from deck.sources.records import parse_time

TICK = 1e-6
MOST_FAULT_KINDS = 12
_UNKNOWN = "unknown record type"


class Fault(Struct, array_like=True):
    count: int
    first_line: int
    minor: bool


class NeedsEveryLine(Exception):
    """A parser that is given only its marked lines has met something that the others may bear on."""


class NeedsSkippedLines(Exception):
    """Before changing anything, it asks for the lines since the last that it was fed, and this one again."""


class Output:
    """Where a parser puts what it finds."""

    def __init__(self, faults: dict[str, Fault], *, bodies: bool = False, spend_only: bool = False) -> None:
        self.spend_only = spend_only  # only responses, places and parents are wanted
        self.skips_lines = False  # see `Parser.spend_marks`
        self.has_skipped = False  # lines just before this one may have been skipped
        self.events: list[Event] = []
        self.emit = self.events.append
        self.bodies: list[tuple[Event, Body]] | None = [] if bodies else None  # kept by a Recorder
        self.limits: list[LimitReading] = []  # of the account, so they are no events of an agent
        self.faults = faults
        self.fresh = False
        self.line = 0

    def start_over(self) -> None:
        """Take back every event so far: what came before was another file's history."""
        self.take_bodies()
        self.fresh = True

    def take_bodies(self) -> list[tuple[Event, Body]]:
        """The events so far that have bodies, each with its own. All events are then forgotten."""
        self.events.clear()
        if not self.bodies:
            return []
        taken, self.bodies = self.bodies, []
        return taken

    def fault(self, message: str, *, minor: bool = False) -> None:
        if message not in self.faults and len(self.faults) >= MOST_FAULT_KINDS:
            message, minor = "other faults", False
        self.faults.setdefault(message, Fault(0, self.line, minor)).count += 1

    def unknown(self, record_type: str) -> None:
        self.fault(f"{_UNKNOWN} {brief(record_type, 40)!r}, skipped", minor=True)

    def count_unknown(self) -> int:
        return sum(fault.count for message, fault in self.faults.items() if message.startswith(_UNKNOWN))

    def problems(self, path: str) -> list[Problem]:
        return [
            Problem(path, f"line {f.first_line}: {message}{_and_more(f.count - 1)}", f.minor)
            for message, f in self.faults.items()
        ]


def _and_more(count: int) -> str:
    return f" (and {count} more)" if count else ""


class Clock(Struct, array_like=True):
    """Engines' timestamps repeat, go back and go missing. This keeps one agent's events in file order."""

    t: float = 0.0

    def tick(self) -> float:
        self.t += TICK
        return self.t

    def read(self, stamp: object, out: Output) -> float:
        """The time of a record that should have one: never earlier than the one before."""
        seconds = parse_time(stamp)
        if seconds is None:
            out.fault("no usable timestamp, so it takes the time of the record before", minor=True)
        elif seconds > self.t:
            self.t = seconds
            return seconds
        return self.tick()


class Parser(Struct):
    """Its fields are all that it remembers. They are saved in the cursor, so keep them few and small."""

    decoder: ClassVar["Decoder[Any]"]  # of one record
    whole_file: ClassVar[bool] = False  # the file is one JSON document, rewritten rather than appended to
    uses_recorder: ClassVar[bool] = False  # so its bodies come from `feed`, and it needs no `body`
    # Optional, for speed: every line that bears on spend, or on where the agent works, holds one of these.
    spend_marks: ClassVar[tuple[bytes, ...]] = ()
    # Each word of its bodies and titles is whole in the file, and so not put together from pieces or decoded.
    # Search then skips a file that lacks a word, unless it holds one of `verbatim_except`.
    verbatim: ClassVar[bool] = False
    verbatim_except: ClassVar[tuple[bytes, ...]] = ()

    path: str

    @property
    def needs_next_line(self) -> bool:
        """Whether it is still in its file's opening, where every line matters, marked or not."""
        return False

    def feed(self, record: Any, at: int, out: Output) -> None:
        """Emit the events of the record that starts at byte `at`."""
        raise NotImplementedError

    def pass_over(self, records: Sequence[Any], at: int, out: Output) -> None:
        """Takes records whose text is not wanted. See `Source.excerpt_parser`."""
        raise NotImplementedError

    @classmethod
    def body(cls, records: Sequence[Any], event: Event) -> str:
        """The full text behind an event, given the records on the line that it points at."""
        return ""
