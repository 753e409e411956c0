"""Moves one session's rows from an engine's database into a database of their own, and back."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from urllib.parse import quote

from deck.model.problems import UserError
from deck.sources.session_rows import RowSet, SessionRows, Use
from deck.sources.storage.database import Database, read_kept, tables_in

TIMEOUT = 10.0  # seconds to wait for the engine's own write


def extract(database: Database, session: SessionRows) -> bytes:
    """A database with the engine's own tables, and only these rows. Raises FileNotFoundError if none is."""

    def work(source: sqlite3.Connection) -> bytes:
        with closing(sqlite3.connect(":memory:")) as copy:
            query = "SELECT tbl_name, sql FROM sqlite_master WHERE type IN ('table', 'index') AND sql NOTNULL"
            wanted = {rows.table for rows in session.rows}
            for table, statement in source.execute(f"{query} ORDER BY type DESC").fetchall():
                if table in wanted:
                    copy.execute(statement)
            with copy:
                counts = [
                    (rows.use, _insert(source, copy, rows, session.session, keep_existing=True))
                    for rows in _present(source, session)
                ]
            if not any(count for use, count in counts if use is Use.OWN):
                raise FileNotFoundError(session.session)
            return copy.serialize()

    return database.read(work)


def put_back(origin: str, session: SessionRows) -> None:
    """In one transaction, which fails if any of the session's own rows is there already."""

    def work(copy: sqlite3.Connection) -> None:
        address = f"file:{quote(session.path)}?mode=rw"
        try:
            with closing(sqlite3.connect(address, uri=True, timeout=TIMEOUT)) as target, target:
                target.execute("BEGIN IMMEDIATE")
                for rows in _present(copy, session):
                    if rows.use is not Use.CONTEXT:
                        _insert(copy, target, rows, session.session, keep_existing=rows.use is Use.SHARED)
        except sqlite3.Error as error:
            raise UserError(f"{session.path} did not take its rows, and is unchanged: {error}") from None

    read_kept(origin, work)


def _present(db: sqlite3.Connection, session: SessionRows) -> Iterator[RowSet]:
    """Without those that name a table or a column that this release of the engine lacks."""
    tables = tables_in(db)
    for rows in session.rows:
        if rows.table in tables:
            try:
                db.execute(f"SELECT 1 FROM {rows.table} WHERE {rows.where} LIMIT 0", [session.session])
            except sqlite3.OperationalError as error:
                if rows.use is Use.OWN or not str(error).startswith("no such"):
                    raise
            else:
                yield rows


def _insert(
    source: sqlite3.Connection, target: sqlite3.Connection, rows: RowSet, session: str, *, keep_existing: bool
) -> int:
    names = [column[1].replace('"', '""') for column in source.execute(f"PRAGMA table_info({rows.table})")]
    columns, marks = ", ".join(f'"{name}"' for name in names), ", ".join("?" * len(names))
    (schema,) = source.execute("SELECT sql FROM sqlite_master WHERE name = ?", [rows.table]).fetchone()
    order = "" if "WITHOUT ROWID" in schema.upper() else "ORDER BY rowid"
    found = source.execute(
        f"SELECT {columns} FROM {rows.table} WHERE {rows.where} {order}", [session]
    ).fetchall()
    if found:
        on_conflict = "IGNORE" if keep_existing else "ABORT"
        target.executemany(f"INSERT OR {on_conflict} INTO {rows.table} ({columns}) VALUES ({marks})", found)
    return len(found)
