"""Which process has each thread loaded. deck never takes a lock: Codex would then refuse the thread."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from deck.sources.codex.records import thread_named_by
from deck.sources.processes import ProcessTable

LOCKS = "thread-writer-locks"
NAMES = (
    "codex", "codex-x86_64-unknown-linux-musl", "codex-aarch64-unknown-linux-musl",
    "codex-x86_64-apple-darwin", "codex-aarch64-apple-darwin",
)  # fmt: skip

_SETTLING = 2.0  # a folder's time is too coarse to show a second change within this
_KEPT = 10.0  # the longest that a list of processes, or of their files, is believed


class Lock(NamedTuple):
    thread: str
    made: float


class Holder(NamedTuple):
    pid: int
    locked: bool  # else it only has the thread's files open


class Holders:
    """For one Codex home."""

    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self.uses_locks = False
        self.locks: dict[tuple[int, int], Lock] = {}  # by device and inode, newest first
        self.made: dict[str, float] = {}
        self._listed: float | None = None
        self._open: dict[int, tuple[float, list[str]]] = {}
        self._named: tuple[float, list[int]] | None = None

    def list_locks(self) -> None:
        folder = os.path.join(self.root, LOCKS)
        try:
            modified = os.stat(folder).st_mtime
            if modified == self._listed:
                return
            names = os.listdir(folder)
        except OSError:
            self.uses_locks, self.locks, self.made, self._listed = False, {}, {}, None
            return
        locks = {}
        for name in names:
            if name.endswith(".lock") and not name.startswith("."):
                with suppress(OSError):
                    status = os.stat(os.path.join(folder, name))
                    locks[status.st_dev, status.st_ino] = Lock(name.removesuffix(".lock"), status.st_mtime)
        if locks != self.locks:
            self.forget()
        self.uses_locks, self.locks = True, dict(sorted(locks.items(), key=lambda pair: -pair[1].made))
        self.made = dict(self.locks.values())
        self._listed = modified if time.time() - modified > _SETTLING else None

    def find(
        self, processes: ProcessTable, locked: dict[tuple[int, int], int], running: list[int]
    ) -> dict[str, Holder]:
        """By thread. Open files stand in where the system lists no locks, or that Codex takes none."""
        found = {
            self.locks[file].thread: Holder(pid, True) for file, pid in locked.items() if file in self.locks
        }
        locking = {holder.pid for holder in found.values()}
        self._open = {pid: known for pid, known in self._open.items() if pid in running or pid in locking}
        for pid in running:
            for path in () if pid in locking else self.open_files(processes, pid):
                folder, name = os.path.split(path)
                is_lock = folder.endswith(LOCKS) and not name.startswith(".")
                if thread := name.removesuffix(".lock") if is_lock else thread_named_by(path):
                    found.setdefault(thread, Holder(pid, False))
        return found

    def open_files(self, processes: ProcessTable, pid: int) -> list[str]:
        """Its locks and rollouts in this home. Listing them is slow, so the answer is kept for a while."""
        now = time.monotonic()
        if pid not in self._open or now - self._open[pid][0] > _KEPT:
            homes = tuple(
                os.path.realpath(os.path.join(self.root, name)) + os.sep for name in (LOCKS, "sessions")
            )
            self._open[pid] = now, [path for path in processes.open_files(pid) if path.startswith(homes)]
        return self._open[pid][1]

    def running(self, processes: ProcessTable) -> list[int]:
        """Codex's processes. An exit shows at once, and a start that touches no file only after a while."""
        now = time.monotonic()
        if self._named is None or now - self._named[0] > _KEPT:
            self._named = now, processes.named(*NAMES)
        return [pid for pid in self._named[1] if processes.terminal(pid)]

    def forget(self) -> None:
        """A file shows that something has started."""
        self._named = None
        self._open.clear()
