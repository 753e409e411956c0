"""Finds the segments that hold copies of one response. The one with the lowest id counts it for them all.

That segment's rivals are all the others. Each of the others has it alone as a rival for that response.
"""

import sqlite3
from array import array
from collections import defaultdict

from deck.history.spend import tables
from deck.history.spend.segments import in_rounds, numbers_in


def unsummed_rounds(db: sqlite3.Connection) -> list[list[int]]:
    return list(in_rounds(db.execute("SELECT id, length(ties) FROM segments WHERE unsummed ORDER BY id")))


def update_rivals(db: sqlite3.Connection) -> None:
    """Of the unsummed segments. Whoever was or is a rival of one becomes unsummed too."""
    changed, affected = set[int](), set[int]()
    for (rivals,) in db.execute("SELECT rivals FROM segments WHERE unsummed AND rivals IS NOT NULL"):
        affected.update(numbers_in(rivals))
    for lot in unsummed_rounds(db):
        changed.update(lot)
        affected |= _find(db, lot)
    if affected := affected - changed:
        tables.mark_unsummed(db, affected)
        sizes = db.execute("SELECT id, length(ties) FROM segments WHERE unsummed ORDER BY id").fetchall()
        for lot in in_rounds(size for size in sizes if size[0] in affected):
            _find(db, lot)


def _find(db: sqlite3.Connection, lot: list[int]) -> set[int]:
    """Stores the rivals of these, and returns them all."""
    own, counters, rivals = set(lot), dict[int, int](), defaultdict[int, set[int]](set)
    shared = _shared_ties(db, lot)
    for segment, ties in db.execute("SELECT id, ties FROM segments ORDER BY id") if shared else ():
        holders = {counters.setdefault(tie, segment) for tie in shared.intersection(numbers_in(ties))}
        for counter in holders - {segment}:
            rivals[counter].add(segment)
            rivals[segment].add(counter)
    found = {segment: array("Q", sorted(rivals[segment])) for segment in own & rivals.keys()}
    query = "SELECT id FROM segments WHERE unsummed AND rivals IS NOT NULL"
    changes: dict[int, bytes | None] = {id: None for (id,) in db.execute(query) if id in own}
    changes.update({segment: others.tobytes() for segment, others in found.items()})
    db.executemany("UPDATE segments SET rivals = ? WHERE id = ?", zip(changes.values(), changes, strict=True))
    return set[int]().union(*found.values())


def _shared_ties(db: sqlite3.Connection, lot: list[int]) -> set[int]:
    """Those of theirs that are in more than one segment."""
    own, held, shared = set(lot), set[int](), set[int]()
    query = "SELECT id, ties FROM segments WHERE unsummed AND id BETWEEN ? AND ?"
    for segment, packed in db.execute(query, [lot[0], lot[-1]]):
        if segment in own:
            shared |= held.intersection(ties := list(numbers_in(packed)))
            held.update(ties)
    for segment, packed in db.execute("SELECT id, ties FROM segments"):
        if segment not in own:
            shared |= held.intersection(numbers_in(packed))
    return shared
