"""Brings the ledger's record up to date with the origins."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from deck.config.store import Store
from deck.history.spend import cursors, lost, tables
from deck.history.spend.entries import Entry
from deck.history.spend.outcomes import Outcome, Outcomes, add_events, serious_among
from deck.history.spend.segments import Packed, Packer
from deck.history.workers import on_all_cores
from deck.model import events as e
from deck.model.problems import Problem
from deck.sources.records import FUTURE_LIMIT
from deck.sources.source import Listed, Listing, Source, why_unreadable
from deck.sources.storage.code_digest import code_digest, plugin_digest

COMMIT_EVERY = 1.0  # seconds
ORIGINS_PER_COMMIT = 512  # so that writing goes on beside the reading
WORTH_A_CURSOR = 100  # events
RECENT = 86_400.0  # seconds since a write, within which another is likely
UNLISTED = "unlisted"  # the stamp of an origin that exists outside the folders that are read now

Progress = Callable[[int, int], None]

_KNOWN = "id, stamp, reader, gone, cursor"


class Known(NamedTuple):
    """An origin, as the ledger last saw it."""

    id: int
    stamp: str  # empty if it must be read again
    reader: int  # a digest of the code that read it
    gone: bool
    cursor: int | None  # a digest of the one at which its segments end


class Stale(NamedTuple):
    source: Source
    listing: Listing
    reader: int
    known: Known | None
    tail: tables.Tail | None = None  # if reading may go on from there

    @property
    def key(self) -> tuple[str, str]:
        return self.source.engine, self.listing.origin


def update(
    store: Store,
    sources: Mapping[str, Source],
    listed: Iterable[Listed],
    progress: Progress,
    *,
    correct: bool,
    ready: Outcomes | None = None,
) -> None:
    """With `correct`, it also reads again whatever another release has read.

    `ready` is of origins that the caller has read since it listed them.
    """
    with store.read() as db:
        stale, gone = _compare(db, sources, listed, correct=correct)
    ready = ready or {}
    # Another deck may have read more of one that the ledger knows, which must not then look cut short.
    given = [(one, ready[one.key]) for one in stale if one.key in ready and not one.known]
    stale = [one for one in stale if one.key not in ready or one.known]
    if gone or given:
        with store.write() as db:
            for engine, origin, number in gone:
                _mark_gone(db, engine, origin, number)
            _write(db, given)
    pending: list[tuple[Stale, Outcome]] = []
    due = time.monotonic() + COMMIT_EVERY
    for done, outcome in enumerate(on_all_cores(partial(_read, now=time.time()), stale), 1):
        pending.append((stale[done - 1], outcome))
        if done == len(stale) or len(pending) == ORIGINS_PER_COMMIT or time.monotonic() > due:
            with store.write() as db:
                _write(db, pending)
            pending, due = [], time.monotonic() + COMMIT_EVERY
            progress(done, len(stale))
    cursors.drop_old()


def _compare(
    db: sqlite3.Connection, sources: Mapping[str, Source], listed: Iterable[Listed], *, correct: bool
) -> tuple[list[Stale], list[tuple[str, str, int]]]:
    """What must be read, and what has gone."""
    rows = db.execute(f"SELECT engine, name, {_KNOWN} FROM origins WHERE name IS NOT NULL")
    unlisted = {row[:2]: row[2:] for row in rows}
    readers = {engine: reader_digest(source) for engine, source in sources.items()}
    stale, gone = [], []

    def consider(engine: str, listing: Listing, row: tuple[int, str, int, bool, int | None] | None) -> None:
        source, reader = sources[engine], readers[engine]
        if row is None:
            stale.append(Stale(source, listing, reader, None))
        elif row[1] != listing.stamp or (correct and row[2] != reader):
            known = Known(*row)
            tail = tables.tail_of(db, known.id) if known.cursor and known.reader == reader else None
            stale.append(Stale(source, listing, reader, known, tail))

    for key, listing in {(engine, listing.origin): listing for engine, listing in listed}.items():
        consider(key[0], listing, unlisted.pop(key, None))
    for (engine, origin), row in unlisted.items():
        if row[3]:
            continue
        if not (os.path.exists(origin) or os.path.exists(origin.rpartition("#")[0])):
            gone.append((engine, origin, row[0]))
        elif engine in sources:  # only reading tells whether a database still holds it
            consider(engine, Listing(origin, 0, UNLISTED), row)
    return stale, gone


def reader_digest(source: Source) -> int:
    return code_digest("sources") ^ code_digest("model", "history/spend") ^ plugin_digest(source)


def _read(stale: Stale, *, now: float) -> Outcome:
    engine, origin = stale.key
    try:
        cursor = cursors.load(engine, origin, stale.known.cursor or 0) if stale.known and stale.tail else None
        earlier = stale.tail.packer() if cursor and stale.tail else None
        packer, cursor = (earlier, cursor) if earlier else (Packer(Entry()), None)
        more, readings, events, problems = True, 0, 0, list[Problem]()
        while more:
            reading = stale.source.read_spend(origin, cursor)
            if reading.fresh and cursor:
                packer = Packer(Entry())
            add_events(packer, reading.events)
            cursor, more, problems = reading.cursor, reading.more, reading.problems
            readings, events = readings + 1, events + len(reading.events)
        packed, appended = packer.finish(), packer is earlier
    except FileNotFoundError:
        return Outcome(gone=True)
    except Exception as error:  # one fault must not stop the rest
        return Outcome(problems=e.pack([Problem(origin, why_unreadable(stale.source, error))]))
    is_huge = readings > 1 or len(packed.segments) > 1
    is_busy = events >= WORTH_A_CURSOR and stale.listing.modified > now - RECENT
    kept = cursor if appended or is_huge or is_busy else None
    return Outcome(packed, serious_among(problems), appended=appended, cursor=kept)


def _write(db: sqlite3.Connection, outcomes: Iterable[tuple[Stale, Outcome]]) -> None:
    """It leaves out any origin that another deck has read meanwhile."""
    added, now = list[tuple[int, Packed]](), time.time()
    for stale, outcome in outcomes:
        if stale.known:
            _write_known(db, stale, stale.known, outcome, now)
        elif not outcome.gone:
            query = "INSERT OR IGNORE INTO origins (stamp, reader, read_at, problems, engine, name, gone)"
            values = [_stamp(stale, outcome, now), stale.reader, now, outcome.problems, *stale.key]
            inserted = db.execute(f"{query} VALUES (?, ?, ?, ?, ?, ?, 0)", values)
            if inserted.rowcount and outcome.packed:
                added.append((number := inserted.lastrowid or 0, outcome.packed))
                _keep_cursor(db, stale, number, outcome)
    tables.add(db, added)


def _write_known(db: sqlite3.Connection, stale: Stale, known: Known, outcome: Outcome, now: float) -> None:
    query = f"SELECT {_KNOWN} FROM origins WHERE engine = ? AND name = ?"
    if db.execute(query, stale.key).fetchone() != known:
        return
    if outcome.gone:
        _mark_gone(db, *stale.key, known.id)
    elif not outcome.packed:
        db.execute("UPDATE origins SET stamp = '', problems = ? WHERE id = ?", [outcome.problems, known.id])
    else:
        # Another release may rightly find less in a file.
        if not outcome.appended and (known.gone or known.reader == stale.reader):
            lost.keep(db, known.id, outcome.packed, reader=known.reader, was_gone=known.gone)
        change = "stamp = ?, reader = ?, read_at = ?, problems = ?, gone = 0, cursor = NULL, unsummed = 1"
        values = [_stamp(stale, outcome, now), stale.reader, now, outcome.problems, known.id]
        db.execute(f"UPDATE origins SET {change} WHERE id = ?", values)
        tables.put(db, known.id, outcome.packed, appended=outcome.appended)
        _keep_cursor(db, stale, known.id, outcome)


def _stamp(stale: Stale, outcome: Outcome, now: float) -> str:
    # While the clock is far behind, true times look absurd. That must not outlast the fault.
    return stale.listing.stamp if outcome.packed and stale.listing.modified < now + FUTURE_LIMIT else ""


def _keep_cursor(db: sqlite3.Connection, stale: Stale, number: int, outcome: Outcome) -> None:
    if outcome.cursor:
        digest = cursors.save(*stale.key, outcome.cursor)
        db.execute("UPDATE origins SET cursor = ? WHERE id = ?", [digest, number])


def _mark_gone(db: sqlite3.Connection, engine: str, origin: str, number: int) -> None:
    cursors.drop(engine, origin)
    has_spend = db.execute("UPDATE segments SET unsummed = 1 WHERE origin = ?", [number]).rowcount
    if has_spend or any(row.parent for row in tables.agents_of(db, number)):
        change = "gone = 1, stamp = '', problems = NULL, cursor = NULL, unsummed = 1"
        db.execute(f"UPDATE origins SET {change} WHERE id = ?", [number])
    else:
        tables.remove(db, number)
