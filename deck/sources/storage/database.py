"""Reads another program's SQLite store while that program writes it, and leaves it as it was."""

import os
import sqlite3
import stat
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from typing import Generic, NamedTuple, TypeVar
from weakref import WeakSet

from deck.sources.source import SourceError
from deck.sources.storage.archive import find_copy
from deck.sources.storage.compression import open_content
from deck.sources.storage.database_files import connect, connect_to_copy, is_in_wal_mode, lock_as_reader

T = TypeVar("T")

TIMEOUT = 0.25  # seconds to wait for a writer's lock
SETTLING = 1.0  # a commit can become visible this long after the last write to its file
LONG_AGO = 60.0
BURST = 32  # readings without a `close`, after which the connection is kept between them
ATTEMPTS = 3
SOUND_ID = "typeof(id) = 'text' AND length(CAST(id AS BLOB)) < 1000"  # a column takes any value

_HARMLESS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_TRANSACTION,
    sqlite3.SQLITE_RECURSIVE,
)
_CATALOGUES = ("sqlite_master", "sqlite_schema")
_ADVICE = {
    "SQLITE_BUSY": "is locked by another program. deck will try again",
    "SQLITE_NOTADB": "is not a SQLite database",
    "SQLITE_CORRUPT": "is damaged. Restore it from a backup, or try the `.recover` command of sqlite3",
    "SQLITE_CANTOPEN": "cannot be opened. Check that you may read it, and its -wal and -shm files",
}


class _File(NamedTuple):
    inode: int
    size: int
    modified_ns: int


class _Files(NamedTuple):
    main: _File
    log: _File | None  # the write-ahead log or rollback journal, if it holds anything
    wal: bool  # the log is a write-ahead log
    shared: bool  # the -shm file exists

    @property
    def needs_copy(self) -> bool:
        return self.wal and not self.shared

    @property
    def identity(self) -> tuple[object, ...]:
        """A connection serves for as long as this stays the same."""
        return (self.main.inode, self.log.inode) if self.log and self.wal and self.shared else self


class _Unopened(Exception):
    """A failure of the system, under the name that SQLite would have given it."""

    def __init__(self, error: OSError) -> None:
        super().__init__(error.strerror)
        names = {TimeoutError: "SQLITE_BUSY", PermissionError: "SQLITE_CANTOPEN"}
        self.sqlite_errorname = names.get(type(error), "")


class Database:
    """Only `tables` can be read: SQLite itself refuses any other, and every write."""

    def __init__(self, path: str, tables: Collection[str]) -> None:
        self.path = os.path.realpath(path)  # SQLite keeps its side files beside the real one
        self._tables = frozenset([*tables, *_CATALOGUES])
        self._connection: sqlite3.Connection | None = None
        self._opened_on: _Files | None = None
        self._lock: int | None = None  # a descriptor
        self._readings, self._timeout = 0, TIMEOUT
        self._seen: _Files | None = None
        self._version, self._settles = 0, 0.0
        _DATABASES.add(self)

    @property
    def modified(self) -> float:
        """When the store was last written, as of the last `version`."""
        files = (self._seen.main, self._seen.log) if self._seen else ()
        return max((file.modified_ns for file in files if file), default=0) / 1e9

    def version(self) -> int:
        """Rises whenever the content may have changed. It only looks at the files' sizes and times."""
        files, now = self._files(), time.monotonic()
        if files != self._seen:
            self._seen, self._version = files, self._version + 1
            self._settles = 0.0 if self.modified < time.time() - LONG_AGO else now + SETTLING
        elif self._settles:
            self._version += 1
            self._settles = self._settles if now < self._settles else 0.0
        return self._version

    def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` on one snapshot. It may be run again, and must fetch all that it returns.

        Raises FileNotFoundError if the store is gone, and SourceError if it cannot be read now.
        """
        self._readings += 1
        try:
            for _ in range(ATTEMPTS):
                files = self._files()
                try:
                    connection, files = self._connect(files)
                    with connection:
                        connection.execute("BEGIN")
                        result = work(connection)
                except (sqlite3.Error, _Unopened) as error:
                    self._disconnect()
                    if self._files() == files:
                        raise self._explain(error) from None
                    continue
                # Without a log it was read with no lock, so a writer may have torn the reading.
                if files.log or self._files().main == files.main:
                    self._timeout = TIMEOUT
                    return result
            raise SourceError("changes too fast to be read. deck will try again")
        finally:
            files_then = self._opened_on
            blocks_writers = files_then is not None and files_then.log and not files_then.wal
            if self._readings < BURST or blocks_writers:
                self._rest()

    def close(self) -> None:
        """Call it when idle: while a connection is open, the owner cannot tidy its log away on exit."""
        self._readings = 0
        self._rest()

    def _rest(self) -> None:
        """A connection to a private copy stays open: it blocks no writer, and copying is slow."""
        if not (self._opened_on and self._opened_on.needs_copy):
            self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            with suppress(sqlite3.Error):
                self._connection.close()
        if self._lock is not None:
            os.close(self._lock)
        self._connection = self._opened_on = self._lock = None

    def _files(self) -> _Files:
        try:
            main = _look_at(self.path)
            wal = _log_at(f"{self.path}-wal")
            log = wal or _log_at(f"{self.path}-journal")
        except OSError as error:
            raise SourceError(f"cannot be read: {error.strerror}") from None
        if main is None:
            self._disconnect()
            raise FileNotFoundError(self.path)
        if not main.size:  # SQLite would delete the log of an empty database
            wal = log = None
        return _Files(main, log, wal=wal is not None, shared=os.path.exists(f"{self.path}-shm"))

    def _connect(self, files: _Files) -> tuple[sqlite3.Connection, _Files]:
        """Also returns the files as they were when it opened them."""
        if self._connection and self._opened_on and self._opened_on.identity == files.identity:
            return self._connection, files
        for database in _DATABASES:  # the locks of one process on one file are not kept apart
            if database.path == self.path:
                database._disconnect()
        try:
            connection, files = self._open(files)
        except OSError as error:
            raise _Unopened(error) from None
        self._connection, self._opened_on = connection, files
        if files.log and not files.wal:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # which only keeps the reader's lock
        connection.text_factory = lambda raw: raw.decode(errors="replace")
        connection.set_authorizer(self._authorize)
        return connection, files

    def _open(self, files: _Files) -> tuple[sqlite3.Connection, _Files]:
        if files.log:
            self._lock = lock_as_reader(self.path, self._timeout)
            files = self._files()
            if files.needs_copy:
                copy = connect_to_copy(self.path)
                self._disconnect()
                if self._files() != files:
                    copy.close()
                    raise sqlite3.OperationalError("it changed while it was copied")
                return copy, files
            if files.wal or (files.log and not is_in_wal_mode(self._lock)):
                return connect(self.path, "readonly_shm=1", timeout=self._timeout), files
            self._disconnect()
        return connect(self.path, "immutable=1"), files._replace(log=None)

    def _authorize(self, action: int, subject: str | None, *_: str | None) -> int:
        allowed = (
            action in _HARMLESS
            or (action == sqlite3.SQLITE_READ and subject in self._tables)
            or (action == sqlite3.SQLITE_PRAGMA and subject == "table_info")
        )
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    def _explain(self, error: Exception) -> SourceError:
        name = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        if name == "SQLITE_BUSY":
            self._timeout = 0  # or each of its origins would wait in turn
        return SourceError(_ADVICE.get(name, f"cannot be read: {error}"))


class CachedQuery(Generic[T]):
    """Runs again only when the database may have changed. One that is gone gives `missing`."""

    def __init__(self, database: Database, work: Callable[[sqlite3.Connection], T], missing: T) -> None:
        self._database, self._work, self._missing = database, work, missing
        self._version, self._result = 0, missing

    def result(self) -> T:
        """Raises SourceError."""
        try:
            if (version := self._database.version()) != self._version:
                self._result, self._version = self._database.read(self._work), version
        except FileNotFoundError:
            self._result, self._version = self._missing, 0
        return self._result


class ByPath(dict[str, T]):
    """A source's stores, each made when its path is first asked for."""

    def __init__(self, make: Callable[[str], T]) -> None:
        self._make = make

    def __missing__(self, path: str) -> T:
        return self.setdefault(path, self._make(path))


def read_kept(origin: str, work: Callable[[sqlite3.Connection], T]) -> T:
    """Runs `work` on the session's copy, which is unpacked in memory. Raises FileNotFoundError."""
    with open_content(find_copy(origin)) as (file, _), closing(sqlite3.connect(":memory:")) as db:
        try:
            db.deserialize(file.read())
            return work(db)
        except sqlite3.Error as error:
            raise SourceError(f"its copy in the archive cannot be read: {error}") from None


def main_file_of(path: str) -> str:
    """A write to a database often shows only in one of the files beside it."""
    return path.removesuffix("-wal").removesuffix("-shm").removesuffix("-journal")


def tables_in(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def columns_of(connection: sqlite3.Connection, table: str) -> set[str]:
    """`table` must be the source's own constant. Empty if there is no such table."""
    return {row[1] for row in connection.execute(f"PRAGMA table_info({table})")}


def _look_at(path: str) -> _File | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not stat.S_ISREG(status.st_mode):
        raise SourceError("not a regular file")
    return _File(status.st_ino, status.st_size, status.st_mtime_ns)


def _log_at(path: str) -> _File | None:
    log = _look_at(path)
    return log if log and log.size else None


def _close_all() -> None:
    for database in _DATABASES:
        database.close()
        database._disconnect()


_DATABASES: WeakSet[Database] = WeakSet()
os.register_at_fork(before=_close_all)  # a connection must not cross a fork
