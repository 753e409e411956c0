"""The index: a cache of what has been read, shared by every deck on this machine.

Deleting it loses nothing. When it cannot be used, every method acts as if it were empty.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from xxhash import xxh3_64

from deck.collector.index import groups, tables
from deck.collector.index.chunks import holders_of
from deck.collector.index.groups import Member, StoredGroup
from deck.collector.index.tables import ChunkGoneError, Overview, StoredOrigin, Update
from deck.collector.index.tables import OriginKey as OriginKey
from deck.config.paths import cache_folder, machine_key, make_private
from deck.config.store import use_wal
from deck.model.limits import LimitReading
from deck.model.problems import Problem
from deck.sources.source import Source
from deck.sources.storage.code_digest import code_digest, plugin_digest

T = TypeVar("T")

UNUSED = 86_400.0
TIMEOUT = 5.0

_SETTINGS = "PRAGMA synchronous = OFF; PRAGMA page_size = 8192; PRAGMA secure_delete = ON"
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")


def index_path(sources: Sequence[Source], roots: Mapping[str, list[str]] | None = None) -> Path:
    """Named after the code that fills it and the roots that it covers, so it is never another's."""
    plugins = sorted({plugin_digest(source) for source in sources} - {0})
    code = xxh3_64(
        repr([code_digest("sources"), code_digest("collector"), code_digest("model"), plugins]).encode()
    )
    code.update(repr(roots or [source.given_roots for source in sources]).encode())
    return cache_folder() / f"index-{machine_key()}-{code.hexdigest()}.sqlite"


class Index:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.problem: Problem | None = None
        self.usable = True
        self._db: sqlite3.Connection | None = None

    def stamps(self) -> dict[OriginKey, str]:
        query = "SELECT engine, name, stamp FROM origins"
        return self._run(lambda db: {(engine, name): stamp for engine, name, stamp in db.execute(query)}, {})

    def cursors(self, keys: Iterable[OriginKey]) -> dict[OriginKey, bytes | None]:
        wanted = dict.fromkeys(keys)
        return self._run(lambda db: {key: tables.cursor_of(db, key) for key in wanted}, wanted)

    def entry(self, key: OriginKey) -> StoredOrigin | None:
        return self._run(lambda db: tables.entry_of(db, key, self._blobs_of), None)

    def _blobs_of(self, chunk: int) -> list[bytes]:
        if (blobs := self._run(lambda db: tables.blobs_of(db, chunk), None)) is None:
            raise ChunkGoneError
        return blobs

    def overview(self) -> Overview | None:
        return self._run(tables.overview, None)

    def limits(self, since: float) -> list[tuple[OriginKey, list[LimitReading]]]:
        return self._run(lambda db: tables.limits(db, since), [])

    def mentioning(self, names: Collection[str]) -> set[OriginKey]:
        query = (
            "SELECT engine, origins.name FROM mentions JOIN origins ON id = origin WHERE mentions.name = ?"
        )
        return self._run(lambda db: {key for name in names for key in db.execute(query, [name])}, set())

    def named_like(self, prefix: str) -> set[str]:
        """The names that are the prefix or lie below it, or whose native part begins with it."""
        query = (
            "SELECT name FROM mentions WHERE name = ?1 OR substr(name, 1, length(?1) + 1) = ?1 || '/'"
            " OR substr(name, instr(name, ':') + 1, length(?1)) = ?1"
        )
        return self._run(lambda db: {name for (name,) in db.execute(query, [prefix])}, set())

    def holding(self, keys: bytes, besides: Container[OriginKey] = ()) -> set[OriginKey]:
        def find(db: sqlite3.Connection) -> set[OriginKey]:
            rows = db.execute("SELECT engine, name, keys FROM chunks JOIN origins ON origins.id = origin")
            return holders_of(keys, [(row[:2], row[2]) for row in rows if row[:2] not in besides])

        return self._run(find, set())

    def unsummarised(self) -> set[OriginKey]:
        return self._run(
            lambda db: set(db.execute("SELECT engine, name FROM origins WHERE summary IS NULL")), set()
        )

    def members_by_group(self) -> dict[int | None, list[Member]]:
        return self._run(groups.members_by_group, {})

    def groups_around(self, seeds: Collection[OriginKey]) -> list[list[Member]]:
        return self._run(lambda db: groups.groups_around(db, seeds), [])

    def groups(self, numbers: Iterable[int]) -> list[StoredGroup]:
        return self._run(lambda db: groups.load(db, numbers), [])

    def store_groups(self, made: Iterable[tuple[list[Member], StoredGroup]]) -> None:
        self._run(lambda db: groups.store(db, made), None, writes=True)

    def store(self, updates: Sequence[Update]) -> None:
        self._run(lambda db: tables.store(db, updates), None, writes=True)

    def forget(self, keys: Collection[OriginKey]) -> None:
        if keys:
            self._run(lambda db: tables.forget(db, keys), None, writes=True)
            with suppress(sqlite3.Error):  # or the log keeps the text for as long as any deck runs
                if self._db:
                    self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        if self._db:
            with suppress(sqlite3.Error):
                self._db.close()
        self._db = None

    def _run(self, work: Callable[[sqlite3.Connection], T], empty: T, *, writes: bool = False) -> T:
        for attempts_left in (1, 0) if self.usable else ():
            try:
                with self._db or self._open() as db:
                    db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                    return work(db)
            except (sqlite3.Error, OSError, ValueError, TypeError, KeyError) as error:
                self.close()
                name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
                if attempts_left and name.startswith(_DAMAGE) and not isinstance(error, OSError):
                    self.problem = Problem(
                        str(self.path), "the index was damaged, so it is rebuilt", minor=True
                    )
                    _remove(self.path.parent.glob(f"{self.path.name}*"))
                elif not (attempts_left and name.startswith("SQLITE_BUSY")):
                    message = f"the index cannot be used ({error}), so every start reads everything again"
                    self.problem, self.usable = Problem(str(self.path), message, minor=True), False
                    break
        return empty

    def _open(self) -> sqlite3.Connection:
        folder = make_private(self.path.parent)
        if not self.path.exists():
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        os.utime(self.path)
        # An index that no deck opens any more would keep text that the user has since deleted.
        for other in folder.glob("index-*.sqlite"):
            with suppress(OSError):
                if other.stat().st_mtime < time.time() - UNUSED:
                    _remove(folder.glob(f"{other.name}*"))
        self._db = sqlite3.connect(self.path, timeout=TIMEOUT, isolation_level=None)
        self._db.executescript(_SETTINGS)
        use_wal(self._db, TIMEOUT)
        self._db.executescript(tables.SCHEMA)
        return self._db


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        with suppress(OSError):
            path.unlink()
