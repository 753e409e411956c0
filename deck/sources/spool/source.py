import os
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, ValidationError, msgpack
from msgspec.json import Decoder

from deck.model.bodies import Body
from deck.model.events import BUS, Event
from deck.model.problems import Problem
from deck.sources.files import FileSource, opening_lines
from deck.sources.parser import Parser
from deck.sources.records import decode
from deck.sources.source import Listing, Reading
from deck.sources.spool.aging import parts_of
from deck.sources.spool.store import due_by, spool_folder

OLD = 86_400.0  # seconds after its last write, when a file is read in two parts

_JOBS = "#jobs"


class _Whole(Struct):
    """The cursor of an old file, which is read at once."""

    version: tuple[int, int]
    problems: list[Problem]


class SpoolSource(FileSource):
    engine = BUS
    one_log = True

    def default_roots(self) -> list[str]:
        return [os.fspath(spool_folder())]

    def scan(self, problems: list[Problem]) -> Iterator[Listing]:
        return _in_parts(super().scan(problems))

    def touched(self, path: str) -> Iterator[Listing]:
        return _in_parts(super().touched(path))

    def path_of(self, origin: str) -> str:
        return origin.removesuffix(_JOBS)

    def read(self, origin: str, cursor: bytes | None) -> Reading:
        path = self.path_of(origin)
        status, whole = os.stat(path), _whole_in(cursor)
        if not _is_old(status.st_mtime):
            if origin != path:
                raise FileNotFoundError(origin)
            return super().read(path, None if whole else cursor)
        version = status.st_size, status.st_mtime_ns
        if cursor and whole and whole.version == version:
            return Reading([], cursor, problems=whole.problems)
        pieces = [super().read(path, None)]
        while pieces[-1].more:
            pieces.append(super().read(path, pieces[-1].cursor))
        jobs, rest = parts_of([event for piece in pieces for event in piece.events])
        events, problems = (rest, pieces[-1].problems) if origin == path else (jobs, [])
        return Reading(events, msgpack.encode(_Whole(version, problems)), fresh=True, problems=problems)

    def bodies(self, origin: str, events: list[Event]) -> list[Body]:
        return super().bodies(self.path_of(origin), events)

    def is_transcript(self, origin: str) -> bool:
        return False  # the spool is deck's own, and lasts

    def parser_for(self, path: str) -> type[Parser] | None:
        from deck.sources.spool.parser import SpoolFile  # this source is always loaded, and often empty

        return SpoolFile if path.endswith(".jsonl") else None

    def recognises(self, path: str) -> bool:
        from deck.sources.spool.schema import BusEvent

        decoder = Decoder(BusEvent)
        return path.endswith(".jsonl") and any(decode(line, decoder) for line in opening_lines(path) if line)


def _whole_in(cursor: bytes | None) -> _Whole | None:
    try:
        return msgpack.decode(cursor, type=_Whole) if cursor else None
    except ValidationError:
        return None


def _is_old(modified: float) -> bool:
    return modified < time.time() - OLD


def _in_parts(listings: Iterator[Listing]) -> Iterator[Listing]:
    """A file counts as recent until its jobs' next runs are due, so that a missed run is noticed."""
    for path, modified, stamp in listings:
        due = min(due_by(Path(path)), time.time() - 3600)
        if _is_old(modified):
            # The jobs' part is listed first, so that no job vanishes while the file is being split.
            yield Listing(path + _JOBS, max(modified + OLD, due), stamp)
            yield Listing(path, modified, f"{stamp} old")
        else:
            yield Listing(path, max(modified, due), stamp)
