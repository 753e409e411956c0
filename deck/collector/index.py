"""The index: a cache of what has been read, shared by every deck on this machine.

Deleting it loses nothing. When it cannot be used, every method acts as if it were empty.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from xxhash import xxh3_64, xxh3_64_intdigest

from deck.collector.pieces import Piece, keys_in
from deck.config.paths import cache_folder, machine_name, make_private
from deck.model.problems import Problem
from deck.sources.source import Source

T = TypeVar("T")
Key = tuple[str, str]  # an engine and an origin

UNUSED = 86_400.0

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS origins (
    id INTEGER PRIMARY KEY, engine TEXT, name TEXT, stamp TEXT, cursor BLOB, problems BLOB, keys BLOB,
    checksum INTEGER, UNIQUE (engine, name));
CREATE TABLE IF NOT EXISTS batches (origin INTEGER, events BLOB);
CREATE INDEX IF NOT EXISTS batches_by_origin ON batches (origin);
CREATE TABLE IF NOT EXISTS mentions (origin INTEGER, name TEXT, PRIMARY KEY (origin, name)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS mentions_by_name ON mentions (name);
"""
_PROBLEMS = msgspec.msgpack.Decoder(list[Problem])
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class Entry(NamedTuple):
    stamp: str
    cursor: bytes
    problems: list[Problem]
    blobs: list[bytes]
    names: set[str]
    keys: bytes


class Update(NamedTuple):
    key: Key
    stamp: str  # empty while more remains to be read
    read_from: bytes | None  # the cursor. If another deck has moved it since, the update is dropped
    piece: Piece


def index_path(sources: Sequence[Source]) -> Path:
    """Named after the code that fills it and the roots that it covers, so it is never another's."""
    package = Path(__file__).parent.parent
    modules = {Path(sys.modules[type(source).__module__].__file__ or "") for source in sources}
    code = xxh3_64()
    folders = ("sources", "collector", "model")
    for path in sorted(modules.union(*((package / name).rglob("*.py") for name in folders))):
        code.update(path.read_bytes())
    code.update(repr([source.roots for source in sources]).encode())
    return cache_folder() / f"index-{machine_name()}-{code.hexdigest()}.sqlite"


def _checksum(start: int, parts: Iterable[bytes]) -> int:
    """SQLite does not notice damage inside a blob."""
    for part in parts:
        start ^= xxh3_64_intdigest(part) >> 1
    return start


class Index:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.problem: Problem | None = None
        self.usable = True
        self._db: sqlite3.Connection | None = None

    def stamps(self) -> dict[Key, str]:
        query = "SELECT engine, name, stamp FROM origins"
        return self._run(lambda db: {(engine, name): stamp for engine, name, stamp in db.execute(query)}, {})

    def cursor(self, key: Key) -> bytes | None:
        return self._run(lambda db: (row := _row(db, key)) and row[2], None)

    def entry(self, key: Key) -> Entry | None:
        return self._run(lambda db: _entry(db, key), None)

    def mentioning(self, names: Collection[str]) -> set[Key]:
        query = (
            "SELECT engine, origins.name FROM mentions JOIN origins ON id = origin WHERE mentions.name = ?"
        )
        return self._run(lambda db: {key for name in names for key in db.execute(query, [name])}, set())

    def named_like(self, prefix: str) -> set[str]:
        """The names that are the prefix, or whose native part begins with it."""
        query = (
            "SELECT name FROM mentions WHERE name = ?1 OR substr(name, instr(name, ':') + 1, length(?1)) = ?1"
        )
        return self._run(lambda db: {name for (name,) in db.execute(query, [prefix])}, set())

    def holding(self, keys: set[int]) -> set[Key]:
        def find(db: sqlite3.Connection) -> set[Key]:
            rows = db.execute("SELECT engine, name, keys FROM origins")
            return {(engine, name) for engine, name, held in rows if not keys.isdisjoint(keys_in(held))}

        return self._run(find, set())

    def store(self, updates: Sequence[Update]) -> None:
        self._run(lambda db: _store(db, updates), None, writes=True)

    def forget(self, keys: Collection[Key]) -> None:
        if keys:
            self._run(lambda db: _forget(db, keys), None, writes=True)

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
            except (sqlite3.Error, OSError, ValueError, TypeError) as error:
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
        self._db = sqlite3.connect(self.path, timeout=5, isolation_level=None)
        self._db.executescript(f"{_SCHEMA} PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;")
        return self._db


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        with suppress(OSError):
            path.unlink()


def _row(db: sqlite3.Connection, key: Key) -> tuple[int, str, bytes, bytes, bytes, int] | None:
    query = "SELECT id, stamp, cursor, problems, keys, checksum FROM origins WHERE engine = ? AND name = ?"
    return db.execute(query, key).fetchone()  # type: ignore[no-any-return]


def _entry(db: sqlite3.Connection, key: Key) -> Entry | None:
    if (row := _row(db, key)) is None:
        return None
    number, stamp, cursor, problems, keys, checksum = row
    blobs = [
        blob for (blob,) in db.execute("SELECT events FROM batches WHERE origin = ? ORDER BY rowid", [number])
    ]
    if _checksum(checksum, [cursor, problems, *blobs]):
        raise ValueError("wrong checksum")
    names = {name for (name,) in db.execute("SELECT name FROM mentions WHERE origin = ?", [number])}
    return Entry(stamp, cursor, _PROBLEMS.decode(problems), blobs, names, keys)


def _store(db: sqlite3.Connection, updates: Iterable[Update]) -> None:
    for update in updates:
        _swap(db, update)


def _forget(db: sqlite3.Connection, keys: Iterable[Key]) -> None:
    for key in keys:
        if row := _row(db, key):
            _delete(db, row[0])


def _swap(db: sqlite3.Connection, update: Update) -> None:
    row, piece = _row(db, update.key), update.piece
    if (row and row[2]) != update.read_from:
        return
    number, keys, checksum = None, b"", 0
    if row and piece.fresh:
        _delete(db, row[0])
    elif row:
        number, keys, checksum = row[0], row[4], _checksum(row[5], row[2:4])
    problems = msgspec.msgpack.encode(piece.problems)
    checksum = _checksum(checksum, [piece.cursor, problems, *piece.blobs])
    values = [number, *update.key, update.stamp, piece.cursor, problems, keys + piece.keys, checksum]
    number = db.execute("REPLACE INTO origins VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values).lastrowid
    db.executemany("INSERT INTO batches VALUES (?, ?)", [(number, blob) for blob in piece.blobs])
    db.executemany("INSERT OR IGNORE INTO mentions VALUES (?, ?)", [(number, name) for name in piece.names])


def _delete(db: sqlite3.Connection, number: int) -> None:
    for table, column in (("origins", "id"), ("batches", "origin"), ("mentions", "origin")):
        db.execute(f"DELETE FROM {table} WHERE {column} = ?", [number])
