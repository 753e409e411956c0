"""The SQLite store. It also holds credentials, so SQLite is told to refuse all but `TABLES`."""

import re
import time
from collections.abc import Callable, Iterator
from sqlite3 import Connection
from typing import Any, NamedTuple, TypeVar

from deck.sources.opencode import rows_v1 as v1
from deck.sources.opencode import rows_v2 as v2
from deck.sources.opencode.store import WARM, Rows, Store, StoredSession
from deck.sources.records import parse_time
from deck.sources.source import Listing, SourceError
from deck.sources.storage.database import SOUND_ID, Database, tables_in

T = TypeVar("T")

TABLES = (*v1.TABLES, *v2.TABLES)
QUICKLY_LISTED = 500  # sessions. More are all listed again only every so often, as `LastRows` misses few
LISTING_EVERY, COOLING = 600.0, 60.0
MOST_NEW_ROWS = 5000  # beyond this, listing every session is quicker than finding whose they are

_SESSION_COLUMN = {"session": "id", "message": "session_id", "part": "session_id", "event": "aggregate_id"}
_LATER_SESSIONS = re.compile(r"session_v(?!2$)\d+")

LastRows = dict[str, tuple[int, str]]  # the rowid and id of each table's last row


class ListedSession(NamedTuple):
    """A session, as one version's table lists it or both do."""

    parent: str | None
    directory: str | None
    updated: float
    stamp: str
    in_place: str = ""  # "open" or "closed" if its rows may change with no sign but their own content
    version: int = 1
    claimed: float = 0.0


class SessionList(NamedTuple):
    found: dict[str, ListedSession]  # the sessions that may have changed
    whole: bool  # and those are all the sessions
    last_rows: LastRows
    sequences: dict[str, str]  # of each session of version 2
    newer: bool = False  # a later release keeps sessions here too


class SqliteStore(Store):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.database = Database(path, TABLES)
        self._version = self._thorough_version = -1
        self._last_rows: LastRows = {}
        self._sequences: dict[str, str] = {}
        self._warm: set[str] = set()  # sessions with no log whose rows may yet change in place
        self._next_listing = 0.0

    def recognised(self) -> bool:
        return self.database.read(lambda db: any(_versions_in(tables_in(db))))

    def refresh(self, *, thorough: bool = False) -> None:
        now = time.time()
        thorough = thorough and (len(self.entries) <= QUICKLY_LISTED or now >= self._next_listing)
        try:
            version = self.database.version()
            if version == (self._thorough_version if thorough else self._version):
                return
            catalogue = self.database.read(lambda db: self._list(db, thorough))
        except FileNotFoundError:
            version, catalogue = -1, SessionList({}, True, {}, {})
        self._last_rows, self._sequences = catalogue.last_rows, catalogue.sequences
        self.has_v2 = bool(catalogue.sequences)
        self.problem = "also holds sessions in a newer form. Try a newer deck" if catalogue.newer else ""
        # `time_updated` does not follow parts, so a change seen while watching takes the file's time.
        changed_at = self.database.modified if self.listed else 0.0
        for name, one in catalogue.found.items():
            modified = max(one.updated or self.database.modified, changed_at)
            listing = Listing(f"{self.path}#{name}", modified, one.stamp)
            parent, directory = one.parent or "", one.directory or ""
            self._put(name, StoredSession(listing, parent, directory, one.updated, one.version, one.claimed))
            warm_for = WARM if one.in_place == "open" else COOLING if self.listed else 0.0
            if one.in_place and now < self.entries[name].listing.modified + warm_for:
                self._warm.add(name)
            else:
                self._warm.discard(name)
        self._version, self.listed = version, True
        if catalogue.whole:
            self._drop(self.entries.keys() - catalogue.found.keys())
            self._warm.intersection_update(self.entries)
            self._thorough_version, self._next_listing = version, now + LISTING_EVERY

    def read(self, session: str, work: Callable[[Rows], T]) -> T:
        return self.database.read(lambda db: work(rows_of(db, session)))

    def rest(self) -> None:
        self.database.close()

    def _list(self, db: Connection, thorough: bool) -> SessionList:
        tables = tables_in(db)
        if not tables:  # it is being created
            return SessionList({}, True, {}, {})
        has_v1, has_v2 = _versions_in(tables)
        if not (has_v1 or has_v2):
            raise SourceError("holds no sessions in a form that deck knows. Try a newer deck")
        newer = any(map(_LATER_SESSIONS.fullmatch, tables))
        last_rows = {
            table: db.execute(f"SELECT rowid, id FROM {table} ORDER BY rowid DESC LIMIT 1").fetchone()
            or (0, "")
            for table in _SESSION_COLUMN
            if has_v1 and table in tables
        }
        sequences = dict(db.execute(v2.listing(tables))) if has_v2 else {}
        deleted = self._sequences.keys() - sequences.keys()
        changed = None if thorough or deleted else self._written_to(db, last_rows)
        if changed is not None:
            changed.update(name for name, _ in sequences.items() - self._sequences.items())
            found = _sessions(db, tables, changed | self._warm)
            copies = "AND id NOT IN (SELECT id FROM session_v2)" if has_v2 else ""
            query = f"SELECT count(*) FROM session WHERE {SOUND_ID} {copies}"
            count = len(sequences) + (db.execute(query).fetchone()[0] if has_v1 else 0)
            if count == len(self.entries) + sum(name not in self.entries for name in found):
                return SessionList(found, False, last_rows, sequences, newer)
        return SessionList(_sessions(db, tables, None), True, last_rows, sequences, newer)

    def _written_to(self, db: Connection, last_rows: LastRows) -> set[str] | None:
        """The sessions with new rows. None if rowids cannot tell, as they are reused after a deletion."""
        if last_rows.keys() != self._last_rows.keys():
            return None
        sessions: set[str] = set()
        for table, (rowid, name) in self._last_rows.items():
            if last_rows[table] == (rowid, name):
                continue
            query = (
                f"SELECT id, {_SESSION_COLUMN[table]} FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT ?"
            )
            rows = db.execute(query, [rowid, MOST_NEW_ROWS]).fetchall()
            if len(rows) in (0, MOST_NEW_ROWS) or (rowid and rows[0][0] != name):
                return None
            sessions.update(session for _, session in rows)
        return sessions


def _versions_in(tables: set[str]) -> tuple[bool, bool]:
    return tables.issuperset(v1.REQUIRED), tables.issuperset(v2.REQUIRED)


def _sessions(db: Connection, tables: set[str], names: set[str] | None) -> dict[str, ListedSession]:
    """Those named, or all."""

    def listed(query: str) -> Iterator[Any]:
        if names is None:
            return db.execute(query)
        return (row for name in names for row in db.execute(f"{query} AND id = ?", [name]))

    has_v1, has_v2 = _versions_in(tables)
    query = v1.LIST_WITH_LOG if "event" in tables else v1.LIST_WITHOUT_LOG
    found = {}
    for name, parent, directory, updated, stamp in listed(query) if has_v1 else ():
        in_place = "" if stamp.startswith("log") else "open" if stamp.startswith("open") else "closed"
        found[name] = ListedSession(
            parent, directory, parse_time(updated) or 0.0, f"{updated} {stamp}", in_place
        )
    rows = listed(v2.listing(tables, v2.LISTED)) if has_v2 else ()
    for name, sequence, parent, directory, updated, busy, claimed in rows:
        older = found.get(name) or ListedSession(parent, directory, 0.0, "")
        t, stamp = parse_time(updated) or 0.0, f"{older.stamp} v2 {updated} {sequence} {claimed}"
        if older.stamp and (not busy or older.updated > t):  # a mere copy, or version 1 went on with it
            found[name] = older._replace(stamp=stamp)
        else:
            found[name] = ListedSession(
                parent, directory, t, stamp, older.in_place, 2, parse_time(claimed) or 0.0
            )
    return found


def rows_of(db: Connection, session: str) -> Rows:
    tables = tables_in(db)
    in_v1, in_v2 = (
        known and db.execute(f"SELECT 1 FROM {table} WHERE id = ?", [session]).fetchone()
        for known, table in zip(_versions_in(tables), ("session", "session_v2"), strict=True)
    )
    older = v1.RowsV1(db, session, tables) if in_v1 else None
    if in_v2:
        return v2.RowsV2(db, session, tables, older)
    if older is None:
        raise FileNotFoundError(session)
    return older
