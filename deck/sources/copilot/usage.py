"""The table of requests in `session-store.db`. It is the fullest record of tokens, and survives a rewind."""

import sqlite3
from collections import Counter
from typing import Any

from msgspec import ValidationError, convert

from deck.model.events import Event, Rank, Response, key_of
from deck.model.status import Status
from deck.sources.copilot.records import Usage, copilot_id
from deck.sources.parser import Output
from deck.sources.recorder import recorder_for
from deck.sources.records import parse_time, string
from deck.sources.source import Listing, Reading
from deck.sources.storage.database import Database, tables_in

STORE, TABLE = "session-store.db", "assistant_usage_events"
ROW_DELAY = 5.0  # the most seconds between a request's row and its events in the log

_FIELDS = ("model", "inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_REQUESTS = f"""
    SELECT id, created_at, agent_id, initiator, model, input_tokens, output_tokens, cache_read_tokens,
        cache_write_tokens
    FROM {TABLE} WHERE session_id = ? ORDER BY id"""
_SESSIONS = f"""
    SELECT session_id, max(id), created_at FROM {TABLE}
    WHERE id > ? AND typeof(session_id) = 'text' AND length(CAST(session_id AS BLOB)) < 1000
    GROUP BY +session_id"""


def is_partial(event: Event) -> bool:
    """What an older release's log says of tokens is input alone or output alone, and matches no row."""
    return type(event) is Response and not (event.tokens.context and event.tokens.output)


class UsageStore:
    """An origin is `session-store.db#SESSION`. No other table can be read."""

    def __init__(self, path: str) -> None:
        self.path, self.database = path, Database(path, [TABLE])
        self._version = self._last_row = 0

    def sessions(self, *, changed_only: bool = False) -> list[Listing]:
        try:
            version = self.database.version()
            if changed_only and version == self._version:
                return []
            rows = self._select(_SESSIONS, self._last_row if changed_only else 0)
        except FileNotFoundError:
            return []
        self._version = version
        self._last_row = max((last for _, last, _ in rows), default=self._last_row if changed_only else 0)
        return [Listing(f"{self.path}#{id}", parse_time(t) or 0.0, str(last)) for id, last, t in rows]

    def covers_from(self, session: str) -> float | None:
        """The time from which the table has the session's requests."""
        rows = self._select(
            f"SELECT created_at FROM {TABLE} WHERE session_id = ? ORDER BY id LIMIT 1", session
        )
        return (parse_time(rows[0][0]) or 0.0) - ROW_DELAY if rows else None

    def read(self, session: str, cursor: bytes | None) -> Reading:
        if not (rows := self._select(_REQUESTS, session)):
            raise FileNotFoundError(session)
        done = int(cursor) if cursor and any(row[0] == int(cursor) for row in rows) else 0
        out, repeats, payers = Output({}), Counter[int](), set[str]()
        for out.line, (id, stamp, child, initiator, *values) in enumerate(rows, 1):
            try:
                usage = convert(dict(zip(_FIELDS, values, strict=True)), Usage)
            except ValidationError:
                out.fault("a request of an unexpected shape, skipped")
                continue
            payer = copilot_id(string(child) or session)
            key = usage.key(payer)
            repeats[key] += 1
            if id > done:
                recorder = recorder_for(payer, out)
                if payer not in payers:  # a rewind may have taken all else, and any record outranks this
                    recorder.status(Status.DONE, "only its tokens are recorded", certain=False)
                    if string(child):
                        recorder.link(copilot_id(session), Rank.GUESSED)
                recorder.time(stamp)
                key = key if repeats[key] == 1 else key_of(f"{key} {repeats[key]}")
                recorder.spend(key, usage.model or "", usage.tokens(), aside=initiator == "compaction")
            payers.add(payer)
        return Reading(out.events, b"%d" % rows[-1][0], fresh=not done, problems=out.problems(self.path))

    def _select(self, query: str, value: str | int) -> list[Any]:
        def select(connection: sqlite3.Connection) -> list[Any]:
            return connection.execute(query, [value]).fetchall() if TABLE in tables_in(connection) else []

        return self.database.read(select)
