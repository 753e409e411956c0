"""Reads and changes the ledger's record of each origin."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from deck.history.spend.entries import Entry, tag_of, unpack_entry
from deck.history.spend.segments import AgentRow, Packed, Packer, numbers_in
from deck.model.cost.tariffs import Model
from deck.model.events import pack
from deck.model.problems import Problem

DAMAGED = "its entry in the spend ledger is damaged, so its spend is left out unless it can be read again"

_CONTENTS = "SELECT number, content FROM segments JOIN contents ON segment = id WHERE origin = ?"
_PUT_AGENT = """INSERT INTO agents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (origin, name) DO UPDATE
    SET (parent_tag, placed_at, place, rank, parent, first, last) = (excluded.parent_tag, excluded.placed_at,
        excluded.place, excluded.rank, excluded.parent, excluded.first, excluded.last)"""


class Tail(NamedTuple):
    """As much of an origin as an append changes."""

    number: int
    content: bytes | None  # of its last segment
    agents: list[AgentRow]

    def packer(self) -> Packer | None:
        """None if it is damaged."""
        entry = unpack_entry(self.content) if self.content else Entry()
        return Packer(entry, start=self.number, agents=self.agents) if entry else None


def tail_of(db: sqlite3.Connection, origin: int) -> Tail:
    number, content = db.execute(f"{_CONTENTS} ORDER BY number DESC LIMIT 1", [origin]).fetchone() or (
        0,
        None,
    )
    return Tail(number, content, agents_of(db, origin))


def agents_of(db: sqlite3.Connection, origin: int) -> list[AgentRow]:
    rows = db.execute(f"SELECT {', '.join(AgentRow._fields)} FROM agents WHERE origin = ?", [origin])
    return list(map(AgentRow._make, rows))


def entries_of(db: sqlite3.Connection, origin: int) -> Iterator[Entry]:
    """One for each segment that is not damaged."""
    return filter(None, (unpack_entry(content) for _, content in db.execute(_CONTENTS, [origin])))


def add(db: sqlite3.Connection, origins: Iterable[tuple[int, Packed]]) -> None:
    """For origins that have nothing yet. It is `put` for many at once."""
    (last,) = db.execute("SELECT coalesce(max(id), 0) FROM segments").fetchone()
    segments, contents, agents, models = [], [], [], set[Model]()
    for origin, packed in origins:
        for number, (content, ties) in enumerate(packed.segments, packed.start):
            segments.append((last := last + 1, origin, number, ties))
            contents.append((last, content))
        for row in packed.agents:
            agents.append((origin, tag_of(row.name), row.parent and tag_of(row.parent), *row))
        models |= packed.models
    db.executemany("INSERT INTO segments (id, origin, number, ties) VALUES (?, ?, ?, ?)", segments)
    db.executemany("INSERT INTO contents VALUES (?, ?)", contents)
    db.executemany(_PUT_AGENT, agents)
    db.executemany("INSERT OR IGNORE INTO models VALUES (?, ?, NULL)", models)


def put(db: sqlite3.Connection, origin: int, packed: Packed, *, appended: bool) -> None:
    """Segments are overwritten in place, so that their sums stand until they are summed again."""
    query = "SELECT id FROM segments WHERE origin = ? AND number >= ? ORDER BY number"
    old = [id for (id,) in db.execute(query, [origin, packed.start])]
    for id, (content, ties) in zip(old, packed.segments, strict=False):
        db.execute("UPDATE segments SET ties = ?, unsummed = 1 WHERE id = ?", [ties, id])
        db.execute("UPDATE contents SET content = ? WHERE segment = ?", [content, id])
    _remove_segments(db, old[len(packed.segments) :])
    if not appended:
        dropped = {row.name for row in agents_of(db, origin)} - {row.name for row in packed.agents}
        db.executemany("DELETE FROM agents WHERE origin = ? AND name = ?", [(origin, one) for one in dropped])
    add(db, [(origin, packed._replace(start=packed.start + len(old), segments=packed.segments[len(old) :]))])


def add_nameless(db: sqlite3.Connection, packed: Packed, *, reader: int, read_at: float, gone: bool) -> None:
    """An origin that no file stands for."""
    query = "INSERT INTO origins (reader, read_at, gone) VALUES (?, ?, ?)"
    add(db, [(db.execute(query, [reader, read_at, gone]).lastrowid or 0, packed)])


def remove(db: sqlite3.Connection, origin: int) -> None:
    _remove_segments(db, [id for (id,) in db.execute("SELECT id FROM segments WHERE origin = ?", [origin])])
    db.execute("DELETE FROM agents WHERE origin = ?", [origin])
    db.execute("DELETE FROM origins WHERE id = ?", [origin])


def mark_unsummed(db: sqlite3.Connection, segments: Iterable[int]) -> None:
    db.executemany("UPDATE segments SET unsummed = 1 WHERE id = ?", zip(segments))


def mark_damaged(db: sqlite3.Connection, origin: int) -> None:
    """It is then read again from its start, if it exists."""
    (name,) = db.execute("SELECT name FROM origins WHERE id = ?", [origin]).fetchone()
    change = "UPDATE origins SET stamp = '', cursor = NULL, problems = ? WHERE id = ?"
    db.execute(change, [pack([Problem(name or "", DAMAGED)]), origin])


def drop_sums(db: sqlite3.Connection) -> None:
    for table in ("sums", "names", "places", "summed_by", "moved"):
        db.execute(f"DELETE FROM {table}")
    db.execute("UPDATE origins SET unsummed = 1 WHERE NOT unsummed")
    db.execute("UPDATE segments SET unsummed = 1, rivals = NULL WHERE NOT unsummed OR rivals IS NOT NULL")


def convert_entries(db: sqlite3.Connection) -> None:
    """The first version kept each origin as one entry."""
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'entries'").fetchone():
        for origin, content in db.execute("SELECT origin, entry FROM entries"):
            if entry := unpack_entry(content):
                add(db, [(origin, Packed.of(entry))])
            else:
                mark_damaged(db, origin)
        db.execute("DROP TABLE entries")


def _remove_segments(db: sqlite3.Connection, segments: list[int]) -> None:
    for segment in segments:
        (rivals,) = db.execute("SELECT rivals FROM segments WHERE id = ?", [segment]).fetchone()
        mark_unsummed(db, numbers_in(rivals or b""))
        db.execute("DELETE FROM sums WHERE segment = ?", [segment])
        db.execute("DELETE FROM contents WHERE segment = ?", [segment])
        db.execute("DELETE FROM segments WHERE id = ?", [segment])
