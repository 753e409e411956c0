"""The ledger's tables, and the changes to those that hold the entries."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from deck.history.spend.entries import Entry, pack_entry, unpack_entry
from deck.model.cost.tariffs import Model

# `origins`, `entries` and `models` are the record. The rest is worked out from them.
# A batch is the origins that share responses or a family, and so are summed together.
MIGRATIONS = [
    [
        """CREATE TABLE origins (
            id INTEGER PRIMARY KEY, engine TEXT, name TEXT, stamp TEXT, reader INTEGER, read_at REAL,
            gone INTEGER, problems BLOB, batch INTEGER DEFAULT 0, unsummed INTEGER DEFAULT 1,
            UNIQUE (engine, name))""",
        "CREATE INDEX origins_by_batch ON origins (batch)",
        "CREATE INDEX origins_unsummed ON origins (batch) WHERE unsummed",
        "CREATE INDEX origins_with_problems ON origins (id) WHERE problems IS NOT NULL",
        "CREATE TABLE entries (origin INTEGER PRIMARY KEY, ties BLOB, entry BLOB)",
        "CREATE TABLE models (provider TEXT, model TEXT, tariff BLOB, PRIMARY KEY (provider, model))",
        """CREATE TABLE sums (
            span INTEGER, batch INTEGER, number INTEGER, first REAL, last REAL,
            responses INTEGER, input REAL, output REAL, cache_read REAL, cache_write REAL, unsplit REAL,
            cost REAL, recorded_cost REAL, unpriced_tokens REAL,
            gone_responses INTEGER, gone_tokens REAL, gone_cost REAL,
            place INTEGER, model INTEGER, engine INTEGER, session INTEGER, agent INTEGER,
            id INTEGER, copied INTEGER, extras TEXT,
            PRIMARY KEY (span, batch, number)) WITHOUT ROWID""",
        "CREATE INDEX sums_by_batch ON sums (batch)",
        "CREATE INDEX sums_gone ON sums (span) WHERE gone_responses",
        "CREATE INDEX sums_unusual ON sums (span) WHERE unsplit OR recorded_cost OR unpriced_tokens",
        "CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT)",
        "CREATE TABLE places (id INTEGER PRIMARY KEY, place BLOB)",
        "CREATE TABLE summed_by (code INTEGER)",
    ]
]


class Known(NamedTuple):
    """An origin, as the ledger last saw it."""

    id: int
    stamp: str  # empty if it must be read again
    reader: int  # a digest of the code that read it
    gone: bool


class Packed(NamedTuple):
    entry: bytes
    ties: bytes
    models: set[Model]

    @classmethod
    def of(cls, entry: Entry) -> "Packed":
        return cls(pack_entry(entry), entry.ties(), entry.models())


def entry_of(db: sqlite3.Connection, origin: int) -> Entry | None:
    row = db.execute("SELECT entry FROM entries WHERE origin = ?", [origin]).fetchone()
    return unpack_entry(row[0]) if row else None


def put_entry(db: sqlite3.Connection, origin: int, packed: Packed) -> None:
    db.execute("REPLACE INTO entries VALUES (?, ?, ?)", [origin, packed.ties, packed.entry])
    if packed.models:
        db.executemany("INSERT OR IGNORE INTO models VALUES (?, ?, NULL)", packed.models)


def add_nameless(db: sqlite3.Connection, entry: Entry, *, reader: int, read_at: float, gone: bool) -> None:
    """An entry that no file stands for."""
    query = "INSERT INTO origins (reader, read_at, gone) VALUES (?, ?, ?)"
    put_entry(db, db.execute(query, [reader, read_at, gone]).lastrowid or 0, Packed.of(entry))


def remove(db: sqlite3.Connection, origins: Iterable[int]) -> None:
    for origin in origins:
        for (batch,) in db.execute("SELECT batch FROM origins WHERE id = ? AND batch", [origin]).fetchall():
            db.execute("DELETE FROM sums WHERE batch = ?", [batch])
            db.execute("UPDATE origins SET batch = 0, unsummed = 1 WHERE batch = ?", [batch])
        db.execute("DELETE FROM entries WHERE origin = ?", [origin])
        db.execute("DELETE FROM origins WHERE id = ?", [origin])


def drop_sums(db: sqlite3.Connection) -> None:
    for table in ("sums", "names", "places", "summed_by"):
        db.execute(f"DELETE FROM {table}")
    db.execute("UPDATE origins SET batch = 0, unsummed = 1 WHERE batch OR NOT unsummed")
