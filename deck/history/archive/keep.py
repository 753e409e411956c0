"""Copies into the archive whatever it lacks."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from io import BytesIO
from typing import IO

from deck.history.archive import copies, rows
from deck.model.problems import Problem
from deck.sources.source import Listing, Source, SourceError
from deck.sources.storage.archive import NewerCopyError, archive_folder, copy_path, header_of, is_only_kept
from deck.sources.storage.compression import open_content
from deck.sources.storage.database import Database


@dataclass
class Kept:
    copied: int = 0
    bytes: int = 0  # of those copies
    current: int = 0  # their copies needed no change
    only_kept: int = 0  # their originals are gone
    problems: list[Problem] = field(default_factory=list)


class _UnwritableError(Exception):
    pass


def keep(
    sources: Iterable[Source],
    *,
    quiet_for: float = 0.0,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Kept:
    """An origin that has a copy is left for later if it has changed in the last `quiet_for` seconds."""
    result = Kept()
    keepers = [_Keeper(source, result) for source in sources]
    stale = [(keeper, listing) for keeper in keepers for listing in keeper.stale(time.time() - quiet_for)]
    try:
        with _writing():
            copies.remove_drafts()
        # The oldest first, since those are the next to be deleted.
        for done, (keeper, listing) in enumerate(sorted(stale, key=lambda pair: pair[1].modified), 1):
            keeper.copy(listing)
            progress(done, len(stale))
    except _UnwritableError as error:
        message = f"cannot be written ({error}). Transcripts not kept: {len(stale) - result.copied:,}"
        result.problems.insert(0, Problem(str(archive_folder()), message))
    finally:
        for keeper in keepers:
            keeper.close()
    return result


def is_current(engine: str, listing: Listing) -> bool:
    """Whether its copy is of the origin as it is now."""
    return _stamp_of_copy(engine, listing.origin) == listing.stamp


def _stamp_of_copy(engine: str, origin: str) -> str | None:
    try:
        return header_of(str(copy_path(engine, origin))).stamp
    except (OSError, SourceError):
        return None


@contextmanager
def _writing() -> Iterator[None]:
    try:
        with copies.locked():
            yield
    except OSError as error:
        raise _UnwritableError(error.strerror) from None


class _Keeper:
    """Of one engine."""

    def __init__(self, source: Source, result: Kept) -> None:
        self._source, self._engine, self._result = source, source.engine, result
        self._databases: dict[str, Database] = {}
        self._gone = defaultdict[str, list[str]](list)  # origins that may only have moved, by name

    def stale(self, quiet_since: float) -> list[Listing]:
        found = []
        for listing in self._source.scan(self._result.problems):
            origin = listing.origin
            if is_only_kept(listing):
                self._result.only_kept += 1
                self._gone[_name_of(self._source, origin)].append(origin)
            elif self._source.is_transcript(origin) or self._source.session_rows(origin):
                stamp = _stamp_of_copy(self._engine, origin)
                if stamp == listing.stamp or (stamp and quiet_since < listing.modified <= time.time()):
                    self._result.current += 1
                elif not copies.is_forgotten(self._engine, origin):
                    found.append(listing)
        return found

    def copy(self, listing: Listing) -> None:
        try:
            with self._content(listing.origin) as content, _writing():
                # Another deck may have kept or forgotten it meanwhile.
                if is_current(self._engine, listing) or copies.is_forgotten(self._engine, listing.origin):
                    return
                with suppress(OSError):
                    self._check_not_newer(listing.origin)
                self._result.bytes += copies.write_copy(self._engine, listing, content)
                self._result.copied += 1
                self._drop_copies_from_before_a_move(listing.origin)
        except FileNotFoundError:
            return
        except (OSError, SourceError) as error:
            why = getattr(error, "strerror", None) or error
            self._result.problems.append(Problem(listing.origin, f"is not kept: {why}"))

    def close(self) -> None:
        for database in self._databases.values():
            database.close()

    def _check_not_newer(self, origin: str) -> None:
        try:
            header_of(str(copy_path(self._engine, origin)))
        except NewerCopyError:
            raise
        except SourceError:  # a damaged copy is made again
            return

    @contextmanager
    def _content(self, origin: str) -> Iterator[IO[bytes]]:
        if session := self._source.session_rows(origin):
            if session.path not in self._databases:
                self._databases[session.path] = Database(session.path, {one.table for one in session.rows})
            yield BytesIO(rows.extract(self._databases[session.path], session))
        else:
            with open_content(origin) as (file, _):
                yield file

    def _drop_copies_from_before_a_move(self, origin: str) -> None:
        """Only those whose every byte the new copy has too."""
        for earlier in self._gone.get(_name_of(self._source, origin), ()):
            old, new = (str(copy_path(self._engine, one)) for one in (earlier, origin))
            with suppress(OSError, SourceError):
                if _begins_with(new, old):
                    os.unlink(old)
                    self._result.only_kept -= 1


def _name_of(source: Source, origin: str) -> str:
    return source.name_of(origin).removesuffix(".zst").removesuffix(".gz")


def _begins_with(path: str, opening_path: str) -> bool:
    with open_content(path) as (whole, _), open_content(opening_path) as (opening, _):
        while piece := opening.read(copies.PIECE):
            if whole.read(len(piece)) != piece:
                return False
    return True
