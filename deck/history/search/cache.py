"""The parsed text of origins, kept in the cache so that each is parsed once."""

import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct

from deck.config.paths import cache_folder, machine_key, make_private
from deck.config.store import StoreError, use_wal

TIMEOUT = 5.0  # seconds to wait for another deck's write
BRIEF_TIMEOUT = 0.05  # for what can be left until later

_SCHEMA = """
CREATE TABLE IF NOT EXISTS origins (
    id INTEGER PRIMARY KEY AUTOINCREMENT, engine TEXT, name TEXT,
    reader INTEGER, stamp TEXT, updated REAL, problem TEXT, UNIQUE (engine, name));
CREATE TABLE IF NOT EXISTS cursors (origin INTEGER PRIMARY KEY, cursor BLOB);
CREATE TABLE IF NOT EXISTS blocks (origin INTEGER, tier INTEGER, entries BLOB, text BLOB);
CREATE TABLE IF NOT EXISTS facts (origin INTEGER, agent TEXT, facts BLOB);
CREATE TABLE IF NOT EXISTS vocabularies (block INTEGER PRIMARY KEY, words BLOB);
CREATE INDEX IF NOT EXISTS origins_by_time ON origins (updated);
CREATE INDEX IF NOT EXISTS blocks_by_origin ON blocks (origin, tier);
CREATE INDEX IF NOT EXISTS facts_by_origin ON facts (origin, agent);
CREATE INDEX IF NOT EXISTS facts_by_agent ON facts (agent);
"""

_VOCABULARIES = "blocks LEFT JOIN vocabularies ON block = blocks.rowid"

OriginKey = tuple[str, str]  # an engine, and a name
MayMatch = Callable[[bytes | None], bool]  # gets a block's vocabulary, if it has one


class Cached(Struct, gc=False):
    id: int
    reader: int  # a digest of the code that parsed it
    stamp: str
    updated: float
    problem: str


class Parsed(Struct, array_like=True):
    """What an origin has gained since `earlier_cursor`, or all that it holds if that is None."""

    key: OriginKey
    reader: int
    stamp: str = ""  # nothing if there is more to read
    updated: float = 0.0
    problem: str = ""
    earlier_cursor: bytes | None = None
    cursor: bytes = b""
    blocks: list[tuple[int, bytes, bytes]] = []  # each one's tier, entries and text
    facts: list[tuple[str, bytes]] = []  # each with its agent


def cache_path() -> Path:
    return cache_folder() / f"search-1-{machine_key()}.sqlite"


class TextCache:
    """Its methods raise sqlite3.Error, and opening it OSError too. With no path it is kept in memory."""

    def __init__(self, path: Path | None, *, timeout: float = TIMEOUT) -> None:
        if path:
            make_private(path.parent)
            if not path.exists():  # closing any descriptor of a database would drop this process's locks
                path.touch(0o600)
        self._db = db = sqlite3.connect(path or ":memory:", timeout=timeout)
        self._timeout = timeout
        for pragma in ("page_size = 16384", "auto_vacuum = FULL") if not self._has_tables() else ():
            db.execute(f"PRAGMA {pragma}")
        use_wal(db, timeout)
        for pragma in ("synchronous = NORMAL", "secure_delete = ON"):
            db.execute(f"PRAGMA {pragma}")
        db.executescript(_SCHEMA)
        self._has_deleted = False
        self._held: dict[int, Parsed] = {}  # by an id below zero
        self._held_facts: dict[str, list[tuple[int, bytes]]] = {}

    def _has_tables(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM sqlite_master").fetchone())

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self.commit()
        self._db.close()

    def origins(self) -> dict[OriginKey, Cached]:
        rows = self._db.execute("SELECT engine, name, id, reader, stamp, updated, problem FROM origins")
        return {row[:2]: Cached(*row[2:]) for row in rows}

    def newest(self, count: int) -> list[tuple[int, str]]:
        """Each with its engine."""
        return self._db.execute(
            "SELECT id, engine FROM origins ORDER BY updated DESC LIMIT ?", [count]
        ).fetchall()

    def cursor_of(self, origin: int) -> bytes | None:
        row = self._db.execute("SELECT cursor FROM cursors WHERE origin = ?", [origin]).fetchone()
        return row[0] if row else None

    def narrowed(self, origins: Sequence[int], tier: int, may_match: MayMatch) -> list[int]:
        """Without those of which no block may match."""
        marks = ",".join("?" * len(origins))
        query = f"SELECT origin, words FROM {_VOCABULARIES} WHERE tier = ? AND origin IN ({marks})"
        found = {origin for origin, words in self._db.execute(query, [tier, *origins]) if may_match(words)}
        return [origin for origin in origins if origin in found or origin in self._held]

    def blocks_of(self, origin: int, tier: int, may_match: MayMatch) -> Iterator[tuple[bytes, bytes]]:
        """The entries and text of each that may match."""
        if held := self._held.get(origin):
            yield from ((entries, text) for its_tier, entries, text in held.blocks if its_tier == tier)
            return
        query = f"SELECT blocks.rowid, words FROM {_VOCABULARIES} WHERE origin = ? AND tier = ?"
        for block, words in self._db.execute(query, [origin, tier]):
            if may_match(words):
                yield from self._db.execute("SELECT entries, text FROM blocks WHERE rowid = ?", [block])

    def blocks_without_vocabulary(self) -> list[int]:
        query = "SELECT rowid FROM blocks WHERE rowid NOT IN (SELECT block FROM vocabularies)"
        return [row[0] for row in self._db.execute(query)]

    def add_vocabulary(self, block: int, make: Callable[[bytes], bytes]) -> None:
        """`make` gets the block's text, which another deck may replace meanwhile."""
        for (text,) in self._db.execute("SELECT text FROM blocks WHERE rowid = ?", [block]).fetchall():
            query = (
                "INSERT OR IGNORE INTO vocabularies SELECT rowid, ? FROM blocks WHERE rowid = ? AND text = ?"
            )
            self._db.execute(query, [make(text), block, text])

    def agents_in(self, origin: int) -> list[str]:
        return [
            row[0] for row in self._db.execute("SELECT DISTINCT agent FROM facts WHERE origin = ?", [origin])
        ]

    def facts_of(self, agent: str) -> list[tuple[int, bytes]]:
        """Each with its origin."""
        rows = self._db.execute("SELECT origin, facts FROM facts WHERE agent = ?", [agent])
        return [*rows, *self._held_facts.get(agent, ())]

    def hold(self, parsed: Parsed) -> int:
        """As `store`, but in memory, for a text that is not whole. It serves a search for phrases."""
        self._held[origin := -1 - len(self._held)] = parsed
        for agent, facts in parsed.facts:
            self._held_facts.setdefault(agent, []).append((origin, facts))
        return origin

    def store(self, parsed: Parsed) -> int:
        """Returns the origin's id. Other decks wait to write until `commit`."""
        db = self._db
        db.execute("INSERT OR IGNORE INTO origins (engine, name, updated) VALUES (?, ?, 0)", parsed.key)
        query = "SELECT id, updated FROM origins WHERE engine = ? AND name = ?"
        origin, updated = db.execute(query, parsed.key).fetchone()
        cursor = self.cursor_of(origin)
        if parsed.earlier_cursor is None and cursor is not None:
            self._delete_contents(origin)
            updated = 0
        elif cursor != parsed.earlier_cursor:  # another deck has read it meanwhile, or forgotten it
            return int(origin)
        db.execute(
            "UPDATE origins SET reader = ?, stamp = ?, updated = ?, problem = ? WHERE id = ?",
            [parsed.reader, parsed.stamp, max(updated, parsed.updated), parsed.problem, origin],
        )
        db.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?)", [origin, parsed.cursor])
        db.executemany("INSERT INTO blocks VALUES (?, ?, ?, ?)", [(origin, *one) for one in parsed.blocks])
        db.executemany("INSERT INTO facts VALUES (?, ?, ?)", [(origin, *one) for one in parsed.facts])
        return int(origin)

    def delete(self, origins: Iterable[int]) -> None:
        for origin in origins:
            self._delete_contents(origin)
            self._db.execute("DELETE FROM origins WHERE id = ?", [origin])

    def _delete_contents(self, origin: int) -> None:
        self._has_deleted = True
        blocks = "SELECT rowid FROM blocks WHERE origin = ?"
        self._db.execute(f"DELETE FROM vocabularies WHERE block IN ({blocks})", [origin])
        for table in ("cursors", "blocks", "facts"):
            self._db.execute(f"DELETE FROM {table} WHERE origin = ?", [origin])

    def commit(self) -> None:
        self._db.commit()
        if self._has_deleted:  # the log still holds the text
            self._has_deleted = False
            self._db.execute(f"PRAGMA busy_timeout = {BRIEF_TIMEOUT * 1000:.0f}")
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            self._db.execute(f"PRAGMA busy_timeout = {self._timeout * 1000:.0f}")


def remove_cache() -> None:
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            os.unlink(f"{cache_path()}{suffix}")


def forget(agents: Collection[str]) -> int:
    """Deletes the text of every origin that mentions one of them. Returns how many of them it knew."""
    if not cache_path().exists():
        return 0
    try:
        with closing(TextCache(cache_path())) as cache:
            origins = [{origin for origin, _ in cache.facts_of(agent)} for agent in agents]
            cache.delete(set[int]().union(*origins))
            cache.commit()
    except (sqlite3.Error, OSError):
        try:
            remove_cache()
        except OSError as error:
            raise StoreError(f"{cache_path()} cannot be deleted: {error.strerror}") from None
        return 0
    return sum(map(bool, origins))


def forget_unlisted(listed: Iterable[OriginKey]) -> None:
    """So that a deleted transcript's text goes even if the user never searches again."""
    if cache_path().exists():
        with (
            suppress(sqlite3.Error, OSError),
            closing(TextCache(cache_path(), timeout=BRIEF_TIMEOUT)) as cache,
        ):
            origins = cache.origins()
            unlisted = origins.keys() - set(listed)  # a search may have found one since they were listed
            cache.delete(origins[key].id for key in unlisted if not os.path.exists(key[1]))
