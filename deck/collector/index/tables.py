"""The index's tables, and what is read from and written to them. Damage shows as a ValueError."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_digest

from deck.collector.index.chunks import Piece
from deck.collector.index.duplicates import Contests, Tallied
from deck.collector.index.tally import Tally
from deck.model.events import pack
from deck.model.problems import Problem
from deck.model.store.compression import expand, shrink

Key = tuple[str, str]  # an engine and an origin

# What is read of every origin is kept apart from the bulk. A piece's number is never used again.
SCHEMA = """
CREATE TABLE IF NOT EXISTS origins (
    id INTEGER PRIMARY KEY, engine TEXT, name TEXT, stamp TEXT, problems BLOB, pieces INTEGER,
    UNIQUE (engine, name));
CREATE TABLE IF NOT EXISTS cursors (origin INTEGER PRIMARY KEY, cursor BLOB);
CREATE TABLE IF NOT EXISTS pieces (
    id INTEGER PRIMARY KEY AUTOINCREMENT, origin INTEGER, keys BLOB, tally BLOB);
CREATE INDEX IF NOT EXISTS pieces_by_origin ON pieces (origin);
CREATE TABLE IF NOT EXISTS batches (piece INTEGER PRIMARY KEY, blobs BLOB);
CREATE TABLE IF NOT EXISTS mentions (origin INTEGER, name TEXT, PRIMARY KEY (origin, name)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS mentions_by_name ON mentions (name);
CREATE TABLE IF NOT EXISTS contests (id INTEGER PRIMARY KEY, found BLOB);
"""
_PROBLEMS = msgspec.msgpack.Decoder(list[Problem])
_BLOBS = msgspec.msgpack.Decoder(list[bytes])
_CONTESTS = msgspec.msgpack.Decoder(Contests)
_TALLY = msgspec.msgpack.Decoder(Tally)


class Entry(NamedTuple):
    stamp: str
    cursor: bytes
    problems: list[Problem]
    blobs: Iterator[bytes]  # expanded as they are taken
    names: set[str]
    keys: bytes


class Update(NamedTuple):
    key: Key
    stamp: str  # empty while more remains to be read
    read_from: bytes | None  # the cursor. If another deck has moved it since, the update is dropped
    piece: Piece


class Overview(NamedTuple):
    pieces: list[Tallied]
    problems: dict[Key, list[Problem]]
    finished: set[Key]  # the origins that have been read to their end
    contests: Contests  # as last noted


def _seal(content: bytes) -> bytes:
    """SQLite does not notice damage inside a blob."""
    return content + xxh3_64_digest(content)


def _unseal(sealed: bytes) -> bytes:
    content = sealed[:-8]
    if xxh3_64_digest(content) != sealed[-8:]:
        raise ValueError("wrong checksum")
    return content


def _expand(shrunk: bytes) -> list[bytes]:
    return _BLOBS.decode(expand(shrunk))


def _number(db: sqlite3.Connection, key: Key) -> int | None:
    row = db.execute("SELECT id FROM origins WHERE engine = ? AND name = ?", key).fetchone()
    return row[0] if row else None


def cursor_of(db: sqlite3.Connection, key: Key) -> bytes | None:
    query = "SELECT cursor FROM origins JOIN cursors ON id = origin WHERE engine = ? AND name = ?"
    row = db.execute(query, key).fetchone()
    return _unseal(row[0]) if row else None


def entry_of(db: sqlite3.Connection, key: Key) -> Entry | None:
    query = "SELECT id, stamp, problems, pieces FROM origins WHERE engine = ? AND name = ?"
    if (row := db.execute(query, key).fetchone()) is None:
        return None
    number, stamp, problems, count = row
    query = "SELECT keys, blobs FROM pieces JOIN batches ON id = piece WHERE origin = ? ORDER BY id"
    keys, shrunk = [], []
    for held, sealed in db.execute(query, [number]):
        keys.append(held)
        shrunk.append(_unseal(sealed))
    if len(keys) != count or (cursor := cursor_of(db, key)) is None:
        raise ValueError("a row is missing")
    names = {name for (name,) in db.execute("SELECT name FROM mentions WHERE origin = ?", [number])}
    blobs = (blob for piece in shrunk for blob in _expand(piece))
    return Entry(stamp, cursor, _problems(problems), blobs, names, b"".join(keys))


def _problems(sealed: bytes | None) -> list[Problem]:
    return _PROBLEMS.decode(_unseal(sealed)) if sealed else []


def overview(db: sqlite3.Connection) -> Overview:
    keys, problems, finished, expected = {}, {}, set(), 0
    query = "SELECT id, engine, name, stamp = '', problems, pieces FROM origins"
    for number, engine, name, more, sealed, count in db.execute(query):
        key = keys[number] = engine, name
        expected += count
        if sealed:
            problems[key] = _problems(sealed)
        if not more:
            finished.add(key)
    rows = db.execute("SELECT id, origin, tally FROM pieces")
    tallied = [Tallied(piece, keys[origin], _TALLY.decode(_unseal(tally))) for piece, origin, tally in rows]
    if len(tallied) != expected:
        raise ValueError("a row is missing")
    noted = db.execute("SELECT found FROM contests").fetchone()
    return Overview(tallied, problems, finished, _CONTESTS.decode(_unseal(noted[0])) if noted else Contests())


def note_contests(db: sqlite3.Connection, contests: Contests) -> None:
    db.execute("REPLACE INTO contests VALUES (1, ?)", [_seal(pack(contests))])


def blobs_of(db: sqlite3.Connection, piece: int) -> list[bytes] | None:
    row = db.execute("SELECT blobs FROM batches WHERE piece = ?", [piece]).fetchone()
    return _expand(_unseal(row[0])) if row else None


def store(db: sqlite3.Connection, updates: Iterable[Update]) -> None:
    for update in updates:
        if cursor_of(db, update.key) == update.read_from:
            _append(db, update)


def _append(db: sqlite3.Connection, update: Update) -> None:
    """Touches nothing that grows with the origin."""
    piece = update.piece
    if piece.fresh and update.read_from is not None:
        forget(db, [update.key])
    problems = _seal(pack(piece.problems)) if piece.problems else None
    number = _number(db, update.key) if update.read_from is not None and not piece.fresh else None
    values = [update.stamp, problems, bool(piece.blobs)]
    if number is None:
        query = "INSERT INTO origins (stamp, problems, pieces, engine, name) VALUES (?, ?, ?, ?, ?)"
        number = db.execute(query, [*values, *update.key]).lastrowid
    else:
        query = "UPDATE origins SET stamp = ?, problems = ?, pieces = pieces + ? WHERE id = ?"
        db.execute(query, [*values, number])
    db.execute("REPLACE INTO cursors VALUES (?, ?)", [number, _seal(piece.cursor)])
    if piece.blobs:
        added = db.execute(
            "INSERT INTO pieces VALUES (NULL, ?, ?, ?)", [number, piece.keys, _seal(piece.tally)]
        )
        db.execute("INSERT INTO batches VALUES (?, ?)", [added.lastrowid, _seal(shrink(pack(piece.blobs)))])
        db.executemany("INSERT OR IGNORE INTO mentions VALUES (?, ?)", [(number, n) for n in piece.names])


def forget(db: sqlite3.Connection, keys: Iterable[Key]) -> None:
    for key in keys:
        if (number := _number(db, key)) is not None:
            db.execute(
                "DELETE FROM batches WHERE piece IN (SELECT id FROM pieces WHERE origin = ?)", [number]
            )
            for table in ("pieces", "cursors", "mentions"):
                db.execute(f"DELETE FROM {table} WHERE origin = ?", [number])
            db.execute("DELETE FROM origins WHERE id = ?", [number])
            db.execute("DELETE FROM contests")
