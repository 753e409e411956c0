"""The files beside a session's log: its name in `workspace.yaml`, and its plan in `session.db`."""

import os
import sqlite3
from contextlib import closing
from typing import Any

from deck.model.events import Rank
from deck.sources.content.titles import title_of
from deck.sources.content.work import MOST_PLAN_ITEMS
from deck.sources.copilot.records import copilot_id
from deck.sources.files import read_yaml
from deck.sources.parser import Output
from deck.sources.recorder import recorder_for
from deck.sources.records import dig, parse_time, string
from deck.sources.source import Reading
from deck.sources.storage.database import Database, tables_in

WORKSPACE, TODOS = "workspace.yaml", "session.db"
_MOST_BYTES = 1 << 16


def name_in(path: str) -> tuple[str, bool]:
    """The session's name, and whether the user chose it. Empty if the file is half-written."""
    fields = read_yaml(path, limit=_MOST_BYTES)
    return string(dig(fields, "name") or dig(fields, "summary")), dig(fields, "user_named") == "true"


def read_sidecar(path: str) -> Reading:
    folder, name = os.path.split(path)
    recorder = recorder_for(copilot_id(os.path.basename(folder)), out := Output({}))
    if name == WORKSPACE:
        title, chosen = name_in(path)
        recorder.label(title if chosen else title_of(title).text, Rank.CHOSEN if chosen else Rank.STATED)
    else:
        with closing(Database(path, ["todos"])) as database:
            todos = database.read(_todos)
        if todos:
            recorder.advance(max(parse_time(updated) or 0.0 for _, _, updated in todos))
            recorder.plan((string(title), string(status)) for title, status, _ in todos)
    return Reading(out.events, b"", fresh=True)


def _todos(connection: sqlite3.Connection) -> list[Any]:
    query = f"SELECT title, status, updated_at FROM todos ORDER BY rowid LIMIT {MOST_PLAN_ITEMS}"
    return connection.execute(query).fetchall() if "todos" in tables_in(connection) else []
