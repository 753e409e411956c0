"""The spool's files: appended to under a lock, rotated by day and size, and deleted only on request."""

import fcntl
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from deck.config.paths import data_folder, machine_name, make_private
from deck.model.problems import UserError

FILE_LIMIT = 16 << 20
LOCK_TIMEOUT = 10.0

_LONG_INTERVAL = re.compile(rb'"interval":(\d{4,10})[.,}]')
_NAME = re.compile(r".+-\d{8}-\d{4,}\.jsonl")


class SpoolError(UserError):
    """None of the events was stored."""


def spool_folder() -> Path:
    return data_folder() / "spool"


def spool_files() -> list[Path]:
    """Of every machine that shares this home."""
    return sorted(path for path in spool_folder().glob("*.jsonl") if _NAME.fullmatch(path.name))


def append(lines: Sequence[bytes]) -> Path:
    """Store all of the lines, or raise SpoolError. They are synced to disk once it returns."""
    with _locked() as folder:
        path, data = _current(folder), b"".join(lines)
        _record_due_time(path, data)
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            if not os.fstat(descriptor).st_size:  # a new file, perhaps in new folders
                _sync_folders(folder, folder.parent, folder.parent.parent)
            _write(descriptor, data)
        finally:
            os.close(descriptor)
    return path


def prune(before: float) -> list[Path]:
    """Delete the files that were last written before then, bar any that a job is still due by."""
    with _locked():
        old = [path for path in spool_files() if path.stat().st_mtime < before and due_by(path) < time.time()]
        for path in old:
            path.unlink()
            _due_file(path).unlink(missing_ok=True)
    return old


def due_by(path: Path) -> float:
    """When the latest heartbeat that the file announces is overdue. Until then the file is needed."""
    try:
        return float(_due_file(path).read_bytes())
    except (OSError, ValueError):
        return 0.0


def _due_file(path: Path) -> Path:
    return path.with_suffix(".due")


def _record_due_time(path: Path, data: bytes) -> None:
    if longest := max(map(int, _LONG_INTERVAL.findall(data)), default=0):
        from deck.model.families.verdict import HEARTBEAT_GRACE

        due = time.time() + longest * HEARTBEAT_GRACE
        if due > due_by(path):
            with open(os.open(_due_file(path), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(b"%016.0f\n" % due)  # of one width, so that it is replaced in place
                file.flush()
                os.fsync(file)
            _sync_folders(path.parent)


def prepare() -> Path:
    make_private(data_folder())
    return make_private(spool_folder())


@contextmanager
def _locked() -> Iterator[Path]:
    try:
        folder = prepare()
        lock = os.open(folder / f"{machine_name()}.lock", os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            _take(lock)
            yield folder
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # closing would not do, if another thread has forked
            os.close(lock)
    except OSError as error:
        raise SpoolError(f"{spool_folder()}: cannot be written: {error.strerror or error}") from None


def _take(lock: int) -> None:
    """Polls, so that a suspended emitter cannot hang all the others."""
    deadline = time.monotonic() + LOCK_TIMEOUT
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.001)
    raise TimeoutError(f"another process has held its lock for {LOCK_TIMEOUT:g}s")


def _current(folder: Path) -> Path:
    stem, number = f"{machine_name()}-{time.strftime('%Y%m%d', time.gmtime())}", 0
    while True:
        path = folder / f"{stem}-{number:04}.jsonl"
        if not path.exists() or path.stat().st_size < FILE_LIMIT:
            return path
        number += 1


def _sync_folders(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):  # not every file system can
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _write(descriptor: int, data: bytes) -> None:
    size = os.fstat(descriptor).st_size
    if size and os.pread(descriptor, 1, size - 1) != b"\n":
        data = b"\n" + data  # a writer was killed mid-line
    rest = memoryview(data)
    try:
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        os.fsync(descriptor)
    except OSError:
        os.ftruncate(descriptor, size)
        raise
