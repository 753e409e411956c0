"""OpenCode 2's tables. An upgraded store keeps those of version 1, and either release may still write."""

from heapq import merge
from operator import itemgetter
from sqlite3 import Connection

from msgspec.structs import replace

from deck.model.events import key_of
from deck.sources.opencode.records import QUEUED, Message, Part, Session
from deck.sources.opencode.records_v2 import ITEM, ROW, translate
from deck.sources.opencode.rows_v1 import RowsV1, session_in
from deck.sources.opencode.store import Rows
from deck.sources.records import decode
from deck.sources.storage.database import SOUND_ID

REQUIRED = ("session_v2", "session_message")
TABLES = (*REQUIRED, "event_sequence", "session_inbox", "session_part")

# A session's number rises with every change to it, which nothing in its own row does.
_SEQUENCE = "(SELECT quote(seq) FROM event_sequence WHERE aggregate_id = s.id)"
_ROW_STAMP = """(SELECT printf('%d %d', count(*), total(time_updated)) FROM session_message
    WHERE session_id = s.id)"""

LISTED = "CAST(parent_id AS TEXT), CAST(directory AS TEXT), time_updated, time_busy, time_suspended"

Translated = tuple[Message | None, list[Part | None]]


def listing(tables: set[str], columns: str = "") -> str:
    """A query for each session's id, a stamp that changes with it, and more `columns`."""
    stamp = _SEQUENCE if "event_sequence" in tables else _ROW_STAMP
    return f"SELECT id, {stamp}{columns and ', '}{columns} FROM session_v2 AS s WHERE {SOUND_ID}"


class RowsV2(Rows):
    """The upgrade copies messages under the same ids, and loses some of their usage. So originals win."""

    def __init__(self, db: Connection, session: str, tables: set[str], older: RowsV1 | None) -> None:
        self._db, self._id, self._tables, self._older = db, session, tables, older
        self._translated: dict[str, Translated] = {}

    def session(self) -> Session:
        sessions = [session_in(self._db, "session_v2", self._id, self._tables)]
        sessions += [self._older.session()] if self._older else []
        return max(sessions, key=lambda session: session.time.updated or 0)

    def message_ids(self, last: int = -1) -> list[str]:
        copies = "AND id NOT IN (SELECT id FROM message WHERE session_id = ?1)" if self._older else ""
        query = f"""SELECT ifnull(CAST(time_created AS REAL), 0), id FROM session_message
            WHERE session_id = ?1 AND {SOUND_ID} {copies} ORDER BY seq DESC LIMIT ?2"""
        own = self._db.execute(query, [self._id, last]).fetchall()[::-1]
        older = self._older.timed_ids(last) if self._older else []
        names = [name for _, name in merge(older, own, key=itemgetter(0))] + self._inbox()
        return names[-last:] if last > 0 else names

    def message(self, name: str) -> Message | None:
        if self._older and self._older.has(name):
            return self._older.message(name)
        return self._read(name)[0]

    def parts(self, message: str) -> list[Part | None]:
        if self._older and self._older.has(message):
            return self._older.parts(message)
        parts = self._read(message)[1]
        del self._translated[message]  # parts are read last, and hold whole outputs
        return parts

    def messages_holding(self, keys: set[int]) -> set[str]:
        own = {name for name in self.message_ids() if key_of(name) in keys}
        return own | self._older.messages_holding(keys) if self._older else own

    def _inbox(self) -> list[str]:
        """Prompts that are sent and not yet delivered."""
        if "session_inbox" not in self._tables:
            return []
        query = f"""SELECT id FROM session_inbox AS i WHERE session_id = ? AND type = 'user' AND {SOUND_ID}
            AND NOT EXISTS (SELECT 1 FROM session_message WHERE id = i.id) ORDER BY enqueued_seq"""
        return [name for (name,) in self._db.execute(query, [self._id])]

    def _read(self, name: str) -> Translated:
        if name not in self._translated:
            self._translated[name] = self._translate(name)
        return self._translated[name]

    def _translate(self, name: str) -> Translated:
        delivered = """SELECT CAST(type AS TEXT), CAST(time_created AS REAL), CAST(time_updated AS REAL),
            CAST(data AS BLOB) FROM session_message WHERE id = ?"""
        queued = f"""SELECT '{QUEUED}', CAST(time_created AS REAL), NULL, CAST(payload AS BLOB)
            FROM session_inbox WHERE id = ?"""
        kind, created, updated, content = (
            self._db.execute(delivered, [name]).fetchone() or self._db.execute(queued, [name]).fetchone()
        )
        row = decode(content or b"", ROW)
        if row is None:
            return None, []
        row.time.created = row.time.created or created
        items = []
        if kind == "assistant" and "session_part" in self._tables:  # its rows stand in for `content`
            query = "SELECT CAST(data AS BLOB) FROM session_part WHERE message_id = ? ORDER BY ordinal"
            items = [decode(data or b"", ITEM) for (data,) in self._db.execute(query, [name])]
        if items:
            row = replace(row, content=list(filter(None, items)))
        message, parts = translate(name, kind or "", row, updated)
        return message, [*parts, *[None] * items.count(None)]
