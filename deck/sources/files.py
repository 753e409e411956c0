"""The base of sources whose origins are files."""

import os
import re
import stat
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, ClassVar

from deck.model.bodies import Body
from deck.model.events import Event
from deck.model.problems import Problem
from deck.sources.parser import Parser
from deck.sources.source import NEWER_FORMAT, Listing, Reading, Source, SourceError, bodies_among
from deck.sources.storage.archive import with_copies
from deck.sources.storage.compression import is_packed, open_content
from deck.sources.storage.replay import line_bodies, replay_bodies
from deck.sources.storage.tail import read_on

# A file that is named after a session, but is packed or stored in a way that its source does not take.
_NEWER_STORE = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\.(?:jsonl\.(?:gz|zst|xz|br|lz4)|db|sqlite3?)$"
)


class FileSource(Source):
    split_files: ClassVar[tuple[str, ...]] = ()  # names of files that hold many origins, each as `FILE#PART`

    @abstractmethod
    def parser_for(self, path: str) -> type[Parser] | None:
        """Judged by the name alone, as it is asked of every file."""

    def has_parser(self, path: str) -> bool:
        """A source may override it to list its files without importing its parsers."""
        return self.parser_for(path) is not None

    def transcript_folders(self) -> list[str]:
        return self.description.transcript_folders_in(self.roots)

    def scan(self, problems: list[Problem]) -> Iterator[Listing]:
        transcripts = self._walk(self.transcript_folders(), problems)
        return with_copies(self.engine, chain(transcripts, self.scan_others(problems)), problems)

    def scan_others(self, problems: list[Problem]) -> Iterable[Listing]:
        """The origins that no parser reads, such as rows in a database beside the transcripts."""
        return ()

    def read_other(self, origin: str, cursor: bytes | None) -> Reading | None:
        """None for an origin that its parser should read."""
        return None

    def path_of(self, origin: str) -> str:
        for name in self.split_files:
            folder, found, _ = origin.partition(f"/{name}#")
            if found:
                return f"{folder}/{name}"
        return origin

    def part_of(self, origin: str) -> str:
        """Empty unless the origin is in one of the `split_files`."""
        return origin[len(self.path_of(origin)) + 1 :]

    def is_transcript(self, origin: str) -> bool:
        return self.path_of(origin) == origin and self.has_parser(origin)

    def touched(self, path: str) -> Iterator[Listing]:
        try:
            status = os.stat(path)
        except OSError:
            return
        if stat.S_ISDIR(status.st_mode):
            yield from self._walk([path], [])
        elif self.has_parser(path):
            yield _listing(_real_path(path, status.st_ino, time.monotonic() // 5), status)

    def read(self, origin: str, cursor: bytes | None) -> Reading:
        self.liveness.written(origin)
        return self.read_other(origin, cursor) or read_on(origin, self._parser(origin), cursor)

    def read_spend(self, origin: str, cursor: bytes | None) -> Reading:
        if not (kind := self._parser(origin)).spend_marks:
            return self.read(origin, cursor)
        from deck.sources.storage.skim import read_spend  # most runs read nothing

        return read_spend(origin, kind, cursor)

    def read_with_bodies(self, origin: str, cursor: bytes | None) -> Reading:
        kind = self.parser_for(origin)
        if kind and kind.uses_recorder:
            return self.read_other(origin, cursor) or read_on(origin, kind, cursor, bodies=True)
        return super().read_with_bodies(origin, cursor)

    def bodies(self, origin: str, events: list[Event]) -> list[Body]:
        if (kind := self.parser_for(origin)) is None:
            return super().bodies(origin, events)
        if kind.whole_file and kind.uses_recorder:
            return bodies_among(self.all_bodies(origin), events)
        return (replay_bodies if kind.uses_recorder else line_bodies)(origin, kind, events)

    def verbatim_parser(self, origin: str) -> type[Parser] | None:
        kind = self.parser_for(origin)
        return kind if kind and kind.verbatim and not is_packed(origin) else None

    def _parser(self, origin: str) -> type[Parser]:
        kind = self.parser_for(origin)
        if kind is None:
            raise SourceError(f"not named like a file of {self.engine}")
        return kind

    def _walk(self, folders: list[str], problems: list[Problem]) -> Iterator[Listing]:
        """Follows links, and visits each real folder once, so loops and doubles are harmless."""
        pending = [os.path.realpath(folder) for folder in reversed(folders)]
        visited, has_newer = set(), False
        while pending:
            folder = pending.pop()
            if folder in visited:
                continue
            visited.add(folder)
            try:
                with os.scandir(folder) as listed:
                    entries = list(listed)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                problems.append(Problem(printable(folder), f"cannot be listed: {error.strerror}"))
                continue
            for entry in entries:
                try:
                    path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
                    if entry.is_dir():
                        pending.append(path)
                    elif not self.has_parser(path):
                        if not has_newer and (has_newer := bool(_NEWER_STORE.search(entry.name))):
                            problems.append(Problem(printable(path), NEWER_FORMAT))
                    elif path.isascii() or path == printable(path):
                        yield _listing(path, entry.stat())
                    else:
                        problems.append(Problem(printable(path), "its name is not UTF-8, so it is skipped"))
                except FileNotFoundError:
                    continue
                except OSError as error:
                    problems.append(Problem(printable(entry.path), f"cannot be read: {error.strerror}"))


@lru_cache(1024)
def _real_path(path: str, inode: int, period: float) -> str:
    """It takes a system call for each folder on the way, which a busy file would pay at every write."""
    return os.path.realpath(path)


def printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def opening_lines(path: str, count: int = 20) -> list[bytes]:
    """For telling whose file it is."""
    with open_content(path) as (file, _):
        return [file.readline(1 << 20) for _ in range(count)]


def read_yaml(path: str, limit: int = 1 << 20) -> Any:
    """Every value in it is text. None if it is damaged or half-written."""
    import yaml

    with open_content(path) as (file, _):
        try:
            return yaml.load(file.read(limit), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError):
            return None


def _listing(path: str, status: os.stat_result) -> Listing:
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Listing(path, status.st_mtime, stamp)
