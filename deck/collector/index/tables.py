"""The index's tables, and what is read from and written to them. Damage shows as a ValueError."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_digest

from deck.collector.index.chunks import Chunk
from deck.collector.index.manifest import Manifest
from deck.model.events import Profile, pack
from deck.model.limits import LimitReading
from deck.model.packing.compression import compress, decompress
from deck.model.problems import Problem

OriginKey = tuple[str, str]  # an engine and an origin

# What is read of every origin is kept apart from the bulk. A chunk's number is never used again.
SCHEMA = """
CREATE TABLE IF NOT EXISTS origins (
    id INTEGER PRIMARY KEY, engine TEXT, name TEXT, stamp TEXT, problems BLOB, chunks INTEGER,
    summary INTEGER, UNIQUE (engine, name));
CREATE INDEX IF NOT EXISTS origins_by_summary ON origins (summary);
CREATE TABLE IF NOT EXISTS summaries (id INTEGER PRIMARY KEY, summaries BLOB, profiles BLOB);
CREATE TABLE IF NOT EXISTS claims (origin INTEGER, keys BLOB);
CREATE INDEX IF NOT EXISTS claims_by_origin ON claims (origin);
CREATE TABLE IF NOT EXISTS cursors (origin INTEGER PRIMARY KEY, cursor BLOB);
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, origin INTEGER, keys BLOB, manifest BLOB);
CREATE INDEX IF NOT EXISTS chunks_by_origin ON chunks (origin);
CREATE TABLE IF NOT EXISTS batches (chunk INTEGER PRIMARY KEY, blobs BLOB);
CREATE TABLE IF NOT EXISTS mentions (origin INTEGER, name TEXT, PRIMARY KEY (origin, name)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS mentions_by_name ON mentions (name);
CREATE TABLE IF NOT EXISTS limits (origin INTEGER, latest REAL, readings BLOB);
"""
_PROBLEMS = msgspec.msgpack.Decoder(list[Problem])
_LIMITS = msgspec.msgpack.Decoder(list[LimitReading])
_BLOBS = msgspec.msgpack.Decoder(list[bytes])
_MANIFEST = msgspec.msgpack.Decoder(Manifest)


class ChunkGoneError(Exception):
    """Another deck has read the origin anew, or the index was damaged."""


class StoredOrigin(NamedTuple):
    stamp: str
    cursor: bytes
    problems: list[Problem]
    blobs: Iterator[bytes]  # read from the index as they are taken, so it may raise ChunkGoneError
    names: set[str]
    keys: bytes
    profiles: list[Profile]  # those that say where an agent ran


class Update(NamedTuple):
    key: OriginKey
    stamp: str  # empty while more remains to be read
    read_from: bytes | None  # the cursor. If another deck has moved it since, the update is dropped
    chunk: Chunk


class Overview(NamedTuple):
    manifests: list[tuple[OriginKey, Manifest]]
    problems: dict[OriginKey, list[Problem]]
    finished: set[OriginKey]  # the origins that have been read to their end


def seal(content: bytes) -> bytes:
    """SQLite does not notice damage inside a blob."""
    return content + xxh3_64_digest(content)


def unseal(sealed: bytes) -> bytes:
    content = sealed[:-8]
    if xxh3_64_digest(content) != sealed[-8:]:
        raise ValueError("wrong checksum")
    return content


def blobs_of(db: sqlite3.Connection, chunk: int) -> list[bytes] | None:
    row = db.execute("SELECT blobs FROM batches WHERE chunk = ?", [chunk]).fetchone()
    return _BLOBS.decode(decompress(unseal(row[0]))) if row else None


def _number(db: sqlite3.Connection, key: OriginKey) -> int | None:
    row = db.execute("SELECT id FROM origins WHERE engine = ? AND name = ?", key).fetchone()
    return row[0] if row else None


def cursor_of(db: sqlite3.Connection, key: OriginKey) -> bytes | None:
    query = "SELECT cursor FROM origins JOIN cursors ON id = origin WHERE engine = ? AND name = ?"
    row = db.execute(query, key).fetchone()
    return unseal(row[0]) if row else None


def entry_of(
    db: sqlite3.Connection, key: OriginKey, load: Callable[[int], list[bytes]]
) -> StoredOrigin | None:
    query = "SELECT id, stamp, problems, chunks FROM origins WHERE engine = ? AND name = ?"
    if (row := db.execute(query, key).fetchone()) is None:
        return None
    number, stamp, problems, count = row
    query = "SELECT id, keys, manifest FROM chunks JOIN batches ON id = chunk WHERE origin = ? ORDER BY id"
    keys, profiles, chunks = [], [], []
    for chunk, held, manifest in db.execute(query, [number]):
        profiles += _MANIFEST.decode(unseal(manifest)).profiles
        keys.append(held)
        chunks.append(chunk)
    if len(keys) != count or (cursor := cursor_of(db, key)) is None:
        raise ValueError("a row is missing")
    names = {name for (name,) in db.execute("SELECT name FROM mentions WHERE origin = ?", [number])}
    blobs = (blob for chunk in chunks for blob in load(chunk))
    return StoredOrigin(stamp, cursor, _problems(problems), blobs, names, b"".join(keys), profiles)


def _problems(sealed: bytes | None) -> list[Problem]:
    return _PROBLEMS.decode(unseal(sealed)) if sealed else []


def overview(db: sqlite3.Connection) -> Overview:
    keys, problems, finished, expected = {}, {}, set(), 0
    query = "SELECT id, engine, name, stamp = '', problems, chunks FROM origins"
    for number, engine, name, more, sealed, count in db.execute(query):
        key = keys[number] = engine, name
        expected += count
        if sealed:
            problems[key] = _problems(sealed)
        if not more:
            finished.add(key)
    rows = db.execute("SELECT origin, manifest FROM chunks")
    manifests = [(keys[origin], _MANIFEST.decode(unseal(manifest))) for origin, manifest in rows]
    if len(manifests) != expected:
        raise ValueError("a row is missing")
    return Overview(manifests, problems, finished)


def limits(db: sqlite3.Connection, since: float) -> list[tuple[OriginKey, list[LimitReading]]]:
    query = "SELECT engine, name, readings FROM limits JOIN origins ON id = origin WHERE latest >= ?"
    rows = db.execute(query, [since])
    return [((engine, name), _LIMITS.decode(unseal(sealed))) for engine, name, sealed in rows]


def store(db: sqlite3.Connection, updates: Iterable[Update]) -> None:
    for update in updates:
        if cursor_of(db, update.key) == update.read_from:
            _append(db, update)


def _append(db: sqlite3.Connection, update: Update) -> None:
    """Touches nothing that grows with the origin."""
    chunk = update.chunk
    if chunk.fresh and update.read_from is not None:
        forget(db, [update.key])
    problems = seal(pack(chunk.problems)) if chunk.problems else None
    number = _number(db, update.key) if update.read_from is not None and not chunk.fresh else None
    values = [update.stamp, problems, bool(chunk.blobs)]
    if number is None:
        query = "INSERT INTO origins (stamp, problems, chunks, engine, name) VALUES (?, ?, ?, ?, ?)"
        number = db.execute(query, [*values, *update.key]).lastrowid
    else:
        query = "UPDATE origins SET stamp = ?, problems = ?, chunks = chunks + ? WHERE id = ?"
        db.execute(query, [*values, number])
        _drop_summary_of(db, number)
    db.execute("REPLACE INTO cursors VALUES (?, ?)", [number, seal(chunk.cursor)])
    if chunk.limits:
        row = [number, chunk.limits[-1].t, seal(pack(chunk.limits))]
        db.execute("INSERT INTO limits VALUES (?, ?, ?)", row)
    if chunk.blobs:
        added = db.execute(
            "INSERT INTO chunks VALUES (NULL, ?, ?, ?)", [number, chunk.keys, seal(chunk.manifest)]
        )
        db.execute("INSERT INTO batches VALUES (?, ?)", [added.lastrowid, seal(compress(pack(chunk.blobs)))])
        db.execute("INSERT INTO claims VALUES (?, ?)", [number, chunk.claims])
        db.executemany("INSERT OR IGNORE INTO mentions VALUES (?, ?)", [(number, n) for n in chunk.names])


def drop_summary(db: sqlite3.Connection, summary: int) -> None:
    db.execute("DELETE FROM summaries WHERE id = ?", [summary])
    db.execute("UPDATE origins SET summary = NULL WHERE summary = ?", [summary])


def _drop_summary_of(db: sqlite3.Connection, origin: int) -> None:
    (summary,) = db.execute("SELECT summary FROM origins WHERE id = ?", [origin]).fetchone()
    if summary is not None:
        drop_summary(db, summary)


def forget(db: sqlite3.Connection, keys: Iterable[OriginKey]) -> None:
    for key in keys:
        if (number := _number(db, key)) is not None:
            db.execute(
                "DELETE FROM batches WHERE chunk IN (SELECT id FROM chunks WHERE origin = ?)", [number]
            )
            _drop_summary_of(db, number)
            for table in ("chunks", "claims", "cursors", "limits", "mentions"):
                db.execute(f"DELETE FROM {table} WHERE origin = ?", [number])
            db.execute("DELETE FROM origins WHERE id = ?", [number])
