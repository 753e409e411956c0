"""The tables of OpenCode 1: a row for each session, message and part, and a log of their versions."""

from collections.abc import Iterator
from sqlite3 import Connection

from deck.model.events import key_of
from deck.sources.opencode.records import MESSAGE, PART, Message, Part, Session, Times
from deck.sources.opencode.store import Rows
from deck.sources.records import decode
from deck.sources.storage.database import SOUND_ID

REQUIRED = ("session", "message", "part")
TABLES = (*REQUIRED, "event", "project")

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
LIST_WITH_LOG = _LIST.format(f"CASE WHEN {_LOGGED} THEN 'log ' || {_LAST_EVENT} ELSE {_ROW_STAMP} END")
LIST_WITHOUT_LOG = _LIST.format(_ROW_STAMP)


def session_in(db: Connection, table: str, name: str, tables: set[str]) -> Session:
    """Both versions' tables of sessions have these columns."""
    query = f"""SELECT CAST(parent_id AS TEXT), CAST(directory AS TEXT), CAST(title AS TEXT),
        CAST(version AS TEXT), CAST(time_created AS REAL), CAST(time_updated AS REAL)
        FROM {table} WHERE id = ?"""
    row = db.execute(query, [name]).fetchone()
    if row is None:
        raise FileNotFoundError(name)
    parent, directory, title, version, created, updated = row
    session = Session(name, parent, directory or "", title or "", version or "", time=Times(created, updated))
    if table == "session_v2":  # version 1 gained this column late, and names a child's type in its title
        query = "SELECT CAST(agent AS TEXT) FROM session_v2 WHERE id = ?"
        (session.agent,) = db.execute(query, [name]).fetchone()
    if "project" in tables:  # folders outside any repository share one, with no `vcs`
        query = f"""SELECT CAST(worktree AS TEXT) FROM project
            WHERE id = (SELECT project_id FROM {table} WHERE id = ?) AND vcs NOTNULL AND id != 'global'"""
        session.repository = (db.execute(query, [name]).fetchone() or [""])[0] or ""
    return session


class RowsV1(Rows):
    def __init__(self, db: Connection, session: str, tables: set[str]) -> None:
        self._db, self._id, self._tables = db, session, tables

    def session(self) -> Session:
        return session_in(self._db, "session", self._id, self._tables)

    def logged(self) -> bool:
        query = f"SELECT {_LOGGED} FROM session AS s WHERE id = ?"
        return "event" in self._tables and bool(self._db.execute(query, [self._id]).fetchone()[0])

    def changes(self, first: int, limit: int) -> Iterator[tuple[int, str, str, bytes]]:
        query = """SELECT seq, quote(id), CAST(type AS TEXT), CAST(ifnull(data, '') AS BLOB) FROM event
            WHERE aggregate_id = ? AND seq BETWEEN ? AND 1e15 AND type NOTNULL ORDER BY seq LIMIT ?"""
        return self._db.execute(query, [self._id, first, limit])

    def message_ids(self, last: int = -1) -> list[str]:
        return [name for _, name in self.timed_ids(last)]

    def timed_ids(self, last: int = -1) -> list[tuple[float, str]]:
        query = f"""SELECT ifnull(CAST(time_created AS REAL), 0), id FROM message
            WHERE session_id = ? AND {SOUND_ID} ORDER BY time_created DESC, id DESC LIMIT ?"""
        return self._db.execute(query, [self._id, last]).fetchall()[::-1]

    def has(self, message: str) -> bool:
        return self._db.execute("SELECT 1 FROM message WHERE id = ?", [message]).fetchone() is not None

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
