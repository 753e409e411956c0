"""Opens another program's SQLite files in ways that create nothing beside them.

Even when it only reads, SQLite makes the -wal and -shm files that a database in WAL mode lacks.
"""

import errno
import fcntl
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from urllib.parse import quote

# The bytes that every SQLite reader locks, as starts and lengths: "pending", then "shared".
_READERS_BYTES = ((0x40000000, 1), (0x40000002, 510))
_WRITE_VERSION, _WAL = 18, b"\2"  # in the header


def connect(path: str, option: str, *, timeout: float = 0) -> sqlite3.Connection:
    address = f"file:{quote(os.fsencode(path))}?mode=ro&{option}"
    return sqlite3.connect(address, timeout=timeout, isolation_level=None, uri=True)


def lock_as_reader(path: str, timeout: float) -> int:
    """Takes the lock of SQLite's first read a moment early, so that the owner cannot delete its log first.

    SQLite takes the lock over, as both are this process's. For the same reason, closing the descriptor that
    is returned ends every lock of this process on the file. Raises TimeoutError if a writer has it.
    """
    descriptor, deadline = os.open(path, os.O_RDONLY), time.monotonic() + timeout
    while True:
        try:
            for start, length in _READERS_BYTES:
                fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, length, start)
            return descriptor
        except OSError as error:
            busy = error.errno in (errno.EAGAIN, errno.EACCES)
            if not busy or time.monotonic() >= deadline:
                os.close(descriptor)
                raise (TimeoutError() if busy else error) from None
        fcntl.lockf(descriptor, fcntl.LOCK_UN)
        time.sleep(0.005)


def is_in_wal_mode(descriptor: int) -> bool:
    return os.pread(descriptor, 1, _WRITE_VERSION) == _WAL


def connect_to_copy(path: str) -> sqlite3.Connection:
    """For a -wal without its -shm. The copy is private, and has no name by the time that this returns."""
    with tempfile.TemporaryDirectory(prefix="deck-") as folder:
        copy = os.path.join(folder, "copy")
        for suffix in ("-wal", ""):  # the main file last, as closing it ends the lock
            shutil.copyfile(path + suffix, copy + suffix)
        with closing(sqlite3.connect(copy, isolation_level=None)) as own:
            own.executescript("PRAGMA synchronous = OFF; PRAGMA wal_checkpoint(TRUNCATE)")
        return connect(copy, "immutable=1")
