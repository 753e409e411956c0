"""The interface between an engine and the collector."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct, field

from deck.config.file import Config
from deck.config.sections.sources import Section
from deck.model.bodies import Body
from deck.model.events import NOWHERE, Event
from deck.model.limits import LimitReading
from deck.model.observations import Observation
from deck.model.problems import Problem
from deck.sources.engine import NO_ENGINE, Engine
from deck.sources.footprint import expanded, home_in
from deck.sources.live.liveness import Liveness
from deck.sources.live.processes import ProcessTable
from deck.sources.parser import Parser
from deck.sources.session_rows import SessionRows

NEWER_FORMAT = "is in a format that deck does not know, so sessions may be missing. Upgrade deck"


class Listing(NamedTuple):
    """An origin, as seen without reading it. An origin is a file, or a part of a database."""

    origin: str  # a path, perhaps followed by `#` and a part's name
    modified: float  # only decides what is read first: it is never shown as activity
    stamp: str  # changes whenever the content may have


Listed = tuple[str, Listing]  # with its engine


class Reading(Struct):
    """The next events of an origin."""

    events: list[Event]
    cursor: bytes  # all that is needed to go on, in this process or another
    fresh: bool = False  # whatever was read from this origin before is void
    more: bool = False  # it stopped only to keep its size down
    problems: list[Problem] = field(default_factory=list)  # all of the origin's, earlier ones included
    bodies: list[tuple[Event, Body]] = field(default_factory=list)  # only from `read_with_bodies`
    limits: list[LimitReading] = field(default_factory=list)


Locator = tuple[type, int, int, str]


def locator_of(event: Event) -> Locator:
    """Tells an event from the others in its origin, without its time, which depends on all before it."""
    return type(event), getattr(event, "at", NOWHERE), getattr(event, "key", 0), getattr(event, "text", "")


def bodies_among(found: Iterable[tuple[Event, Body]], events: list[Event]) -> list[Body]:
    by_locator = {locator_of(event): body for event, body in found}
    return [by_locator.get(locator_of(event), "") for event in events]


class StatusLine(NamedTuple):
    """Settings with which an engine's status line tells deck its usage limits."""

    path: str  # of the file that the user merges them into
    settings: dict[str, Any]


class SourceError(Exception):
    """A store that cannot be read now. The message says why, and how to mend it."""


class Source(ABC):
    """Reads one engine's records and never writes to them. Registered in the `deck.sources` entry points.

    Reading must depend on one origin alone, and give the same events in any number of pieces.
    """

    description: ClassVar[Engine] = NO_ENGINE
    engine: ClassVar[str]  # its name, which is taken from the description if there is one
    one_log: ClassVar[bool] = False  # its origins follow each other, and are read in the order of their names

    def __init_subclass__(cls) -> None:
        if "description" in vars(cls):
            cls.engine = cls.description.name

    def __init__(self, environment: Mapping[str, str], config: Config) -> None:
        self.environment, self.config = environment, config
        self.wake: Callable[[], None] | None = None  # while watching: asks for an `observe`, from any thread
        self.home = home_in(environment)
        extra = config.get(Section).roots.get(self.engine, [])
        paths = (expanded(root, self.home) for root in extra)
        self.roots = list(dict.fromkeys(map(os.path.abspath, [*self.default_roots(), *paths])))
        self.given_roots = list(self.roots)  # without those that are added later

    def add_root(self, root: str) -> bool:
        """Also read this folder, which one of the engine's processes uses. False if it is read already."""
        if root in self.roots or (root := os.path.realpath(root)) in self.real_roots():
            return False
        self.roots.append(root)
        return True

    def real_roots(self) -> list[str]:
        return list(dict.fromkeys(map(os.path.realpath, self.roots)))

    def default_roots(self) -> list[str]:
        """The engine's folders, whether or not they exist."""
        return self.description.roots_in(self.home, self.environment)

    def watched(self) -> list[str]:
        """The folders in which a change may mean new events or observations."""
        return self.roots

    def watches_below(self, folder: str) -> bool:
        """Whether changes in a watched folder's subfolders matter too."""
        return True

    @abstractmethod
    def scan(self, problems: list[Problem]) -> Iterator[Listing]:
        """Every origin. What cannot be listed goes into `problems`."""

    @abstractmethod
    def touched(self, path: str) -> Iterator[Listing]:
        """The origins that may have changed, given a file or folder that may have. Cheap when none has."""

    def within(self, path: str) -> Iterator[Listing]:
        """Every origin in a file or folder that the user named, changed or not."""
        return self.touched(path)

    def path_of(self, origin: str) -> str:
        """The file that holds the origin."""
        return origin

    def name_of(self, origin: str) -> str:
        """The end of its path, which holds its session's id and stays the same if the engine moves it."""
        return os.path.basename(origin)

    def root_of(self, origin: str) -> str:
        """The real path of the root that holds the origin, or nothing."""
        folders = _real_folders(tuple(self.roots), tuple(self.description.transcript_folders))
        return next((real for folder, real in folders if origin.startswith(folder)), "")

    def is_transcript(self, origin: str) -> bool:
        """Whether it is a file that the archive should keep."""
        return False

    def session_rows(self, origin: str) -> SessionRows | None:
        """The rows that the archive should keep, if it is a session in a database."""
        return None

    def recognises(self, path: str) -> bool:
        """Whether a file from anywhere, named by the user, is this engine's."""
        return False

    @abstractmethod
    def read(self, origin: str, cursor: bytes | None) -> Reading:
        """Raises FileNotFoundError if the origin is gone, else OSError or SourceError if it is unreadable."""

    def read_to_end(self, origin: str, cursor: bytes | None) -> tuple[list[Event], bytes]:
        """All the events from the cursor on, and the cursor after them."""
        readings = [self.read(origin, cursor)]
        while readings[-1].more:
            readings.append(self.read(origin, readings[-1].cursor))
        return [event for reading in readings for event in reading.events], readings[-1].cursor

    def read_spend(self, origin: str, cursor: bytes | None) -> Reading:
        """As `read`, but it need give only responses, places and parents. Its cursors are not for `read`."""
        return self.read(origin, cursor)

    def bodies(self, origin: str, events: list[Event]) -> list[Body]:
        """The body behind each event, or an empty string."""
        return [""] * len(events)

    def read_with_bodies(self, origin: str, cursor: bytes | None) -> Reading:
        """As `read`, with the body of each event that has one. Its cursors are not for `read`."""
        reading = self.read(origin, cursor)
        events = [event for event in reading.events if getattr(event, "at", NOWHERE) != NOWHERE]
        reading.bodies = list(zip(events, self.bodies(origin, events), strict=True)) if events else []
        return reading

    def verbatim_parser(self, origin: str) -> type[Parser] | None:
        """Its parser, if the origin is a plain file and that is `Parser.verbatim`."""
        return None

    def excerpt_parser(self, origin: str) -> type[Parser] | None:
        """Optional, for speed: a subclass of its `verbatim_parser` that can `pass_over` most records.

        The records that it is fed must give the same text, times, titles and places as in a whole reading.
        It is fed each line that holds a word, so it can have no `verbatim_except`.
        """
        return None

    def all_bodies(self, origin: str) -> list[tuple[Event, Body]]:
        """In one pass, and in order. To hold less at a time, use `read_with_bodies`."""
        reading = self.read_with_bodies(origin, None)
        found = reading.bodies
        while reading.more:
            reading = self.read_with_bodies(origin, reading.cursor)
            if reading.fresh:
                found = []
            found += reading.bodies
        return found

    def observe(self, processes: ProcessTable) -> list[Observation]:
        """All that is alive now, and any proof of death. Called about once a second, so it must be cheap."""
        return self.liveness.observe(processes)

    @cached_property
    def liveness(self) -> Liveness[Any]:
        return self.description.liveness(self)

    def saved_limits(self) -> list[LimitReading]:
        """Readings of usage limits from outside its transcripts. Called every few seconds."""
        return []

    def status_line(self) -> StatusLine | None:
        return None

    def blind_spots(self) -> list[Problem]:
        """What the last `observe` could not see."""
        return self.liveness.blind_spots()


def why_unreadable(source: Source, error: Exception) -> str:
    """For any error from reading an origin. An unexpected one's message is left out, as it may quote text."""
    if isinstance(error, SourceError):
        return str(error)
    if isinstance(error, OSError):
        return f"cannot be read: {error.strerror or error}"
    return f"the {source.engine} source failed on it ({type(error).__name__})"


def source_failure(source: Source, error: Exception) -> Problem:
    """For any error from listing origins or observing processes."""
    message = (
        str(error) if isinstance(error, SourceError) else f"the {source.engine} source failed: {error!r}"
    )
    return Problem(source.roots[0] if source.roots else source.engine, message)


@lru_cache(64)
def _real_folders(roots: Sequence[str], folders: Sequence[str]) -> list[tuple[str, str]]:
    """Where transcripts really lie, the deepest first, each with its real root."""
    real = os.path.realpath
    pairs = [(real(f"{root}/{folder}") + os.sep, real(root)) for root in roots for folder in (*folders, "")]
    return sorted(pairs, key=lambda pair: -len(pair[0]))
