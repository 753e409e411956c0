"""The SQLite store. It also holds credentials, so SQLite is told to refuse all but `TABLES`."""

import time
from collections.abc import Callable, Iterator
from sqlite3 import Connection
from typing import Any, TypeVar

from deck.model.events import key_of
from deck.sources.database import SOUND_ID, Database, tables_in
from deck.sources.opencode.records import MESSAGE, PART, Message, Part, Session, Times
from deck.sources.opencode.store import WARM, Rows, Store, StoredSession
from deck.sources.records import decode, parse_time
from deck.sources.source import Listing, SourceError

T = TypeVar("T")

REQUIRED = ("session", "message", "part")
TABLES = (*REQUIRED, "event")
QUICKLY_LISTED = 500  # sessions. More are all listed again only every so often, as the marks seldom miss any
LISTING_EVERY, COOLING = 600.0, 60.0
MOST_NEW_ROWS = 5000  # beyond this, listing every session is quicker than finding whose they are

_SESSION_COLUMN = {"session": "id", "message": "session_id", "part": "session_id", "event": "aggregate_id"}
_NEWEST_STEP = """SELECT {} FROM message WHERE session_id = s.id AND instr(data, '"assistant"')
    ORDER BY time_created DESC, id DESC LIMIT 1"""
_STEP_STATE = "CASE WHEN instr(data, '\"completed\"') THEN 'closed' ELSE 'open' END"
_ROW_STAMP = f"""printf('%s %d %d %d %d',
    ({_NEWEST_STEP.format(_STEP_STATE)}),
    (SELECT count(*) FROM message WHERE session_id = s.id),
    (SELECT count(*) FROM part WHERE session_id = s.id),
    ({_NEWEST_STEP.format("time_updated + length(data)")}),
    (SELECT sum(time_updated) FROM part WHERE message_id = ({_NEWEST_STEP.format("id")})))"""
_BEGINS = (
    "EXISTS (SELECT 1 FROM event WHERE aggregate_id = s.id AND seq = 0 AND type LIKE 'session.created.%')"
)
# A release that keeps no log may have resumed the session. The newest message is found among the last events.
_KEEPS_UP = """coalesce((
    SELECT seq >= 0 FROM event WHERE aggregate_id = s.id AND instr(data, coalesce(
        (SELECT id FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1), ''))
    ORDER BY seq DESC LIMIT 1), 0)"""
_LOGGED = f"({_BEGINS} AND {_KEEPS_UP})"
_LAST_EVENT = "(SELECT quote(id) FROM event WHERE aggregate_id = s.id ORDER BY seq DESC LIMIT 1)"
_LIST = f"""SELECT id, CAST(parent_id AS TEXT), CAST(directory AS TEXT), time_updated, {{}} FROM session AS s
    WHERE {SOUND_ID}"""
_LIST_WITH_LOG = _LIST.format(f"CASE WHEN {_LOGGED} THEN 'log ' || {_LAST_EVENT} ELSE {_ROW_STAMP} END")
_LIST_WITHOUT_LOG = _LIST.format(_ROW_STAMP)

Marks = dict[str, tuple[int, str]]  # the rowid and id of each table's last row


class SqliteStore(Store):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.database = Database(path, TABLES)
        self._version = self._thorough_version = -1
        self._marks: Marks = {}
        self._warm: set[str] = set()  # sessions with no log whose rows may yet change in place
        self._next_listing = 0.0

    def recognised(self) -> bool:
        return self.database.read(lambda db: tables_in(db).issuperset(REQUIRED))

    def refresh(self, *, thorough: bool = False) -> None:
        now = time.time()
        thorough = thorough and (len(self.entries) <= QUICKLY_LISTED or now >= self._next_listing)
        try:
            version = self.database.version()
            if version == (self._thorough_version if thorough else self._version):
                return
            found, self._marks, whole = self.database.read(lambda db: self._list(db, thorough))
        except FileNotFoundError:
            version, found, self._marks, whole = -1, [], {}, True
        # `time_updated` does not follow parts, so a change seen while watching takes the file's time.
        changed_at = self.database.modified if self.listed else 0.0
        for name, parent, directory, time_updated, stamp in found:
            updated = parse_time(time_updated) or 0.0
            modified = max(updated or self.database.modified, changed_at)
            listing = Listing(f"{self.path}#{name}", modified, f"{time_updated} {stamp}")
            self._note(name, StoredSession(listing, parent or "", directory or "", updated))
            patience = WARM if stamp.startswith("open") else COOLING * self.listed
            warm = not stamp.startswith("log") and now < self.entries[name].listing.modified + patience
            (self._warm.add if warm else self._warm.discard)(name)
        self._version, self.listed = version, True
        if whole:
            self._drop(self.entries.keys() - {row[0] for row in found})
            self._warm.intersection_update(self.entries)
            self._thorough_version, self._next_listing = version, now + LISTING_EVERY

    def read(self, session: str, work: Callable[[Rows], T]) -> T:
        return self.database.read(lambda db: work(_SessionRows(db, session)))

    def rest(self) -> None:
        self.database.close()

    def _list(self, db: Connection, thorough: bool) -> tuple[list[Any], Marks, bool]:
        """The sessions that may have changed, the new marks, and whether those are all the sessions."""
        tables = tables_in(db)
        if not tables:  # it is being created
            return [], {}, True
        if not tables.issuperset(REQUIRED):
            raise SourceError("holds no sessions in a form that deck knows. Try a newer deck")
        query = _LIST_WITH_LOG if "event" in tables else _LIST_WITHOUT_LOG
        marks = {
            table: db.execute(f"SELECT rowid, id FROM {table} ORDER BY rowid DESC LIMIT 1").fetchone()
            or (0, "")
            for table in TABLES
            if table in tables
        }
        changed = None if thorough else self._written_to(db, marks)
        if changed is not None:
            asked = changed | self._warm
            found = [row for name in asked for row in db.execute(f"{query} AND id = ?", [name])]
            expected = len(self.entries) + sum(row[0] not in self.entries for row in found)
            if db.execute(f"SELECT count(*) FROM session WHERE {SOUND_ID}").fetchone()[0] == expected:
                return found, marks, False
        return db.execute(query).fetchall(), marks, True

    def _written_to(self, db: Connection, marks: Marks) -> set[str] | None:
        """The sessions with new rows. None if rowids cannot tell, as they are reused after a deletion."""
        if marks.keys() != self._marks.keys():
            return None
        sessions: set[str] = set()
        for table, (rowid, name) in self._marks.items():
            if marks[table] == (rowid, name):
                continue
            query = (
                f"SELECT id, {_SESSION_COLUMN[table]} FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT ?"
            )
            rows = db.execute(query, [rowid, MOST_NEW_ROWS]).fetchall()
            if len(rows) in (0, MOST_NEW_ROWS) or (rowid and rows[0][0] != name):
                return None
            sessions.update(session for _, session in rows)
        return sessions


class _SessionRows(Rows):
    def __init__(self, db: Connection, session: str) -> None:
        self._db, self._id = db, session

    def session(self) -> Session:
        query = """SELECT CAST(parent_id AS TEXT), CAST(directory AS TEXT), CAST(title AS TEXT),
            CAST(version AS TEXT), CAST(time_created AS REAL) FROM session WHERE id = ?"""
        row = self._db.execute(query, [self._id]).fetchone()
        if row is None:
            raise FileNotFoundError(self._id)
        parent, directory, title, version, created = row
        return Session(self._id, parent, directory or "", title or "", version or "", time=Times(created))

    def logged(self) -> bool:
        query = f"SELECT {_LOGGED} FROM session AS s WHERE id = ?"
        return "event" in tables_in(self._db) and bool(self._db.execute(query, [self._id]).fetchone()[0])

    def changes(self, first: int, limit: int) -> Iterator[tuple[int, str, str, bytes]]:
        query = """SELECT seq, quote(id), CAST(type AS TEXT), CAST(ifnull(data, '') AS BLOB) FROM event
            WHERE aggregate_id = ? AND seq BETWEEN ? AND 1e15 AND type NOTNULL ORDER BY seq LIMIT ?"""
        return self._db.execute(query, [self._id, first, limit])

    def message_ids(self, last: int = -1) -> list[str]:
        query = f"""SELECT id FROM message WHERE session_id = ? AND {SOUND_ID}
            ORDER BY time_created DESC, id DESC LIMIT ?"""
        return [name for (name,) in self._db.execute(query, [self._id, last])][::-1]

    def message(self, name: str) -> Message | None:
        (content,) = self._db.execute(
            "SELECT CAST(data AS BLOB) FROM message WHERE id = ?", [name]
        ).fetchone()
        if message := decode(content or b"", MESSAGE):
            message.id = name
        return message

    def parts(self, message: str) -> list[Part | None]:
        parts = []
        query = f"SELECT id, CAST(data AS BLOB) FROM part WHERE {SOUND_ID} AND message_id = ? ORDER BY id"
        for name, content in self._db.execute(query, [message]):
            if part := decode(content or b"", PART):
                part.id, part.message = name, message
            parts.append(part)
        return parts

    def messages_holding(self, keys: set[int]) -> set[str]:
        query = f"SELECT id, message_id FROM part WHERE session_id = ? AND {SOUND_ID}"
        holders = {message for name, message in self._db.execute(query, [self._id]) if key_of(name) in keys}
        return holders.intersection(self.message_ids())
