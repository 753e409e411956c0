"""Brings the ledger's entries up to date with the origins."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from deck.config.store import Store
from deck.history.spend import cursors, tables
from deck.history.spend.entries import Entry, unpack_entry
from deck.history.spend.outcomes import Outcome, Outcomes, add_events, outcome_of
from deck.history.spend.tables import Known
from deck.history.workers import on_all_cores
from deck.model import events as e
from deck.model.problems import Problem
from deck.model.store.claims import winners
from deck.sources.records import FUTURE_LIMIT
from deck.sources.source import Listed, Listing, Source, why_unreadable
from deck.sources.storage.code_digest import code_digest, plugin_digest

COMMIT_EVERY = 1.0  # seconds
WORTH_A_CURSOR = 100  # responses
UNLISTED = "unlisted"  # the stamp of an origin that exists outside the folders that are read now

Progress = Callable[[int, int], None]


class Stale(NamedTuple):
    source: Source
    listing: Listing
    reader: int
    known: Known | None
    earlier: bytes = b""  # its entry, if reading may go on from there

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
            for one, outcome in given:
                _write(db, one, outcome)
    pending: list[tuple[Stale, Outcome]] = []
    due = time.monotonic() + COMMIT_EVERY
    for done, outcome in enumerate(on_all_cores(partial(_read, now=time.time()), stale), 1):
        pending.append((stale[done - 1], outcome))
        if done == len(stale) or time.monotonic() > due:
            with store.write() as db:
                for one, its_outcome in pending:
                    _write(db, one, its_outcome)
            pending, due = [], time.monotonic() + COMMIT_EVERY
            progress(done, len(stale))
    cursors.drop_old()


def _compare(
    db: sqlite3.Connection, sources: Mapping[str, Source], listed: Iterable[Listed], *, correct: bool
) -> tuple[list[Stale], list[tuple[str, str, int]]]:
    """What must be read, and what has gone."""
    rows = db.execute("SELECT engine, name, id, stamp, reader, gone FROM origins WHERE name IS NOT NULL")
    unlisted = {row[:2]: row[2:] for row in rows}
    readers = {engine: reader_digest(source) for engine, source in sources.items()}
    stale, gone = [], []

    def consider(engine: str, listing: Listing, row: tuple[int, str, int, bool] | None) -> None:
        source, reader = sources[engine], readers[engine]
        if row is None:
            stale.append(Stale(source, listing, reader, None))
        elif row[1] != listing.stamp or (correct and row[2] != reader):
            known = Known(*row)
            query = "SELECT entry FROM entries WHERE origin = ?"
            earlier = db.execute(query, [known.id]).fetchone() if known.reader == reader else None
            stale.append(Stale(source, listing, reader, known, earlier[0] if earlier else b""))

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
    cursor = cursors.load(engine, origin, stale.earlier) if stale.earlier else None
    try:
        entry = unpack_entry(stale.earlier) if cursor else None
        entry, cursor, appended = (entry, cursor, True) if entry else (Entry(), None, False)
        more, pieces, problems = True, 0, list[Problem]()
        while more:
            reading = stale.source.read_spend(origin, cursor)
            if reading.fresh:
                entry, appended = Entry(), False
            add_events(entry, reading.events)
            cursor, more, problems, pieces = reading.cursor, reading.more, reading.problems, pieces + 1
        outcome = outcome_of(entry, problems, appended=appended)
    except FileNotFoundError:
        return Outcome(gone=True)
    except Exception as error:  # one fault must not stop the rest
        return Outcome(problems=e.pack([Problem(origin, why_unreadable(stale.source, error))]))
    is_long = appended or pieces > 1 or len(entry.claims) >= WORTH_A_CURSOR
    if outcome.packed and cursor and is_long and stale.listing.modified > now - cursors.KEPT_FOR:
        cursors.save(engine, origin, outcome.packed.entry, cursor)
    return outcome


def _write(db: sqlite3.Connection, stale: Stale, outcome: Outcome) -> None:
    engine, origin, known, now = stale.source.engine, stale.listing.origin, stale.known, time.time()
    query = "SELECT id, stamp, reader, gone FROM origins WHERE engine = ? AND name = ?"
    if db.execute(query, [engine, origin]).fetchone() != known:
        return  # another deck has read it meanwhile
    if outcome.gone:
        if known:
            _mark_gone(db, engine, origin, known.id)
        return
    if known and not outcome.packed:
        db.execute("UPDATE origins SET stamp = '', problems = ? WHERE id = ?", [outcome.problems, known.id])
        return
    # While the clock is far behind, true times look absurd. That must not outlast the fault.
    is_final = outcome.packed and stale.listing.modified < now + FUTURE_LIMIT
    values = [stale.listing.stamp if is_final else "", stale.reader, now, outcome.problems]
    if known:
        if outcome.packed and not outcome.appended:
            _keep_what_it_lost(db, known, stale.reader, unpack_entry(outcome.packed.entry) or Entry())
        change = "stamp = ?, reader = ?, read_at = ?, problems = ?, gone = 0, unsummed = 1"
        db.execute(f"UPDATE origins SET {change} WHERE id = ?", [*values, number := known.id])
    else:
        query = "INSERT INTO origins (stamp, reader, read_at, problems, engine, name, gone)"
        number = db.execute(f"{query} VALUES (?, ?, ?, ?, ?, ?, 0)", [*values, engine, origin]).lastrowid or 0
    if outcome.packed:
        tables.put_entry(db, number, outcome.packed)


def _keep_what_it_lost(db: sqlite3.Connection, known: Known, reader: int, new: Entry) -> None:
    """A new reading replaces the old, unless the origin was deleted, cut short or begun anew."""
    old = tables.entry_of(db, known.id) or Entry()
    keys = {response.key or response for response in new.responses}
    lost = [response for response in old.responses if (response.key or response) not in keys]
    totals = set(new.totals)
    lost_totals = [total for total in old.totals if total not in totals]
    if not (lost or lost_totals):
        return
    begun_anew = min(map(e.time_of, new.claims), default=float("inf")) > max(map(e.time_of, old.claims))
    if known.gone or (known.reader == reader and (begun_anew or _tokens(new) < _tokens(old))):
        entry = Entry(lost, lost_totals, old.places, old.parents)
        tables.add_nameless(db, entry, reader=known.reader, read_at=0, gone=True)


def _tokens(entry: Entry) -> int:
    return sum(response.tokens.total for response in winners(entry.claims))


def _mark_gone(db: sqlite3.Connection, engine: str, origin: str, number: int) -> None:
    cursors.drop(engine, origin)
    entry = tables.entry_of(db, number)
    if entry and (entry.claims or entry.parents):
        change = "gone = 1, stamp = '', problems = NULL, unsummed = 1"
        db.execute(f"UPDATE origins SET {change} WHERE id = ?", [number])
    else:
        tables.remove(db, [number])
