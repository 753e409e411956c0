"""A small, private, versioned SQLite store in deck's data folder, shared by every deck on this machine.

Unlike the index it holds what cannot be rebuilt, so a damaged file is reported and never replaced.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar

from deck.config.paths import data_folder, machine_key, make_private
from deck.model.problems import UserError

TIMEOUT = 5.0  # seconds to wait for another deck's write

Migration = Sequence[str]  # the SQL statements that take a store from one version to the next


class StoreError(UserError):
    """The transaction changed nothing. The next one opens the store again."""


def store_path(name: str) -> Path:
    """One file a machine, because a write-ahead log cannot be shared over a network."""
    return data_folder() / f"{name}-{machine_key()}.sqlite"


class Store:
    """Its version is the number of `migrations`. Once one is released, append another and never edit it.

    Without `sync`, a commit does not wait for the disk. A power cut may then undo it, but damages nothing.
    """

    def __init__(
        self, path: Path, migrations: Sequence[Migration], *, timeout: float = TIMEOUT, sync: bool = True
    ) -> None:
        self.path, self._migrations, self._timeout, self._sync = path, migrations, timeout, sync
        self._db: sqlite3.Connection | None = None
        self._empty: sqlite3.Connection | None = None  # stands in for a file that does not exist
        self._lock = threading.RLock()

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. A store that was never written reads as empty, and no file is made for it."""
        if self._db or os.path.exists(self.path):
            with self._transaction("BEGIN") as db:
                yield db
        else:
            with self._lock:
                if self._empty is None:  # it is kept, since the screen reads some stores every second
                    self._empty = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                    self._migrate(self._empty)
                yield self._empty

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """Commits all of the block's changes, or none."""
        with self._transaction("BEGIN IMMEDIATE") as db:
            yield db

    def forget(self, table: str, agents: Collection[str]) -> None:
        """Deletes their rows by the column `agent`, and empties the log, which would still hold them."""
        if os.path.exists(self.path):
            with self.write() as db:
                db.executemany(f"DELETE FROM {table} WHERE agent = ?", [(agent,) for agent in agents])
            with self._lock, suppress(sqlite3.Error):
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            for db in filter(None, (self._db, self._empty)):
                db.close()
            self._db = self._empty = None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                if not os.path.exists(self.path):  # the user may delete it while deck runs
                    self.close()
                with self._db or self._open() as db:
                    db.execute(begin)
                    self._version(db)  # a newer deck may have migrated it since it was opened
                    yield db
            except StoreError:
                self.close()
                raise
            except (sqlite3.Error, OSError) as error:
                self.close()
                raise StoreError(f"{self.path} cannot be used: {error}") from error

    def _open(self) -> sqlite3.Connection:
        make_private(self.path.parent)
        if not self.path.exists():  # closing any descriptor of a database would drop this process's locks
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        self._db = db = sqlite3.connect(
            self.path, timeout=self._timeout, isolation_level=None, check_same_thread=False
        )
        outdated = self._version(db) < len(self._migrations)
        use_wal(db, self._timeout)
        db.execute("PRAGMA secure_delete = ON")
        if not self._sync:
            db.execute("PRAGMA synchronous = NORMAL")
        if outdated:
            self._migrate(db)
        return db

    def _migrate(self, db: sqlite3.Connection) -> None:
        with db:
            db.execute("BEGIN IMMEDIATE")
            for migration in self._migrations[self._version(db) :]:
                for statement in migration:
                    db.execute(statement)
            self._convert(db)
            db.execute(f"PRAGMA user_version = {len(self._migrations)}")

    def _convert(self, db: sqlite3.Connection) -> None:
        """Ends a migration with what SQL cannot do. The tables have their latest form by then."""

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(self._migrations):
            raise StoreError(
                f"{self.path} was written by a newer deck: it is version {version}, and this deck reads up to"
                f" {len(self._migrations)}. Upgrade deck to use it."
            )
        return version


class AgentStore:
    """A store whose `tables` have a column `agent`, so that `deck forget` can delete from it."""

    tables: ClassVar[tuple[str, ...]]
    _store: Store

    def forget(self, agents: Collection[str]) -> None:
        for table in self.tables:
            self._store.forget(table, agents)

    def close(self) -> None:
        self._store.close()


def use_wal(db: sqlite3.Connection, timeout: float) -> None:
    """SQLite does not always wait for the lock that this takes, when two decks start together."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
