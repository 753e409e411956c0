"""The subagents' rows in Cline's database. Only they say which agent made a child, and how it ended."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from deck.model.events import key_of
from deck.sources.cline.manifest import record_ending
from deck.sources.cline.records import cline_id
from deck.sources.parser import Output
from deck.sources.recorder import recorder_for
from deck.sources.records import parse_time, string
from deck.sources.session_rows import RowSet
from deck.sources.source import Listing, Reading
from deck.sources.storage.database import CachedQuery, Database, read_kept

DATABASE = "sessions.db"
SESSION_ROWS = (RowSet("sessions", "is_subagent AND parent_session_id = ?1"),)


class Row(NamedTuple):
    session_id: str
    parent_session_id: str  # the root, however deep the child is
    agent_id: str
    parent_agent_id: str
    status: str
    started_at: str
    ended_at: str


class Children:
    """An origin is `sessions.db#ROOT`, for each root that has children."""

    def __init__(self, path: str) -> None:
        self._path, self._database = path, Database(path, ["sessions"])
        self._families = CachedQuery(self._database, _families_in, missing=dict[str, list[Row]]())

    def listings(self) -> Iterator[Listing]:
        for root, rows in self._current().items():
            modified = max(parse_time(row.ended_at or row.started_at) or 0.0 for row in rows)
            yield Listing(f"{self._path}#{root}", modified, str(key_of(repr(rows))))

    def read(self, root: str) -> Reading:
        rows = self._current().get(root) or read_kept(f"{self._path}#{root}", _families_in).get(root, [])
        sessions, out = {row.agent_id: row.session_id for row in rows if row.agent_id}, Output({})
        for row in rows:
            recorder = recorder_for(cline_id(row.session_id), out)
            recorder.advance(row.started_at)
            recorder.link(cline_id(sessions.get(row.parent_agent_id, root)))
            record_ending(recorder, row.status, row.ended_at)
        return Reading(out.events, b"", fresh=True)

    def _current(self) -> dict[str, list[Row]]:
        with closing(self._database):
            return self._families.result()


def _families_in(connection: sqlite3.Connection) -> dict[str, list[Row]]:
    families = defaultdict(list)
    query = f"SELECT {', '.join(Row._fields)} FROM sessions WHERE is_subagent ORDER BY session_id"
    for values in connection.execute(query):
        row = Row(*map(string, values))
        if row.session_id and row.parent_session_id.isprintable() and 0 < len(row.parent_session_id) < 200:
            families[row.parent_session_id].append(row)
    return dict(families)
