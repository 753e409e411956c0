"""Which process has each thread loaded. deck never takes a lock: Codex would then refuse the thread."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from glob import escape, glob
from typing import NamedTuple

from deck.sources.codex.records import RECORD, TIME_ORDERED, Meta, meta_in, thread_named_by
from deck.sources.files import opening_lines
from deck.sources.live.processes import ProcessTable
from deck.sources.records import decode
from deck.sources.source import SourceError

LOCKS = "thread-writer-locks"

_SETTLING = 2.0  # a folder's time is too coarse to show a second change within this
_KEPT = 10.0  # the longest that a list of processes, or of their files, is believed
_DAY = 86_400
_TAIL = 1 << 17
_MARK = re.compile(rb'"type": ?"(task_started|task_complete|turn_aborted|\w+_call_output)"')


class Lock(NamedTuple):
    thread: str
    made: float


class Holder(NamedTuple):
    pid: int
    locked: bool  # else it only has the thread's files open


class Holders:
    """For one Codex home."""

    def __init__(self, root: str, programs: Sequence[str]) -> None:
        self.root, self._programs = os.path.realpath(root), programs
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
            self._named = now, processes.named(*self._programs)
        return [pid for pid in self._named[1] if processes.terminal(pid)]

    def forget(self) -> None:
        """Drops the cached processes and open files, because a new file shows that one has started."""
        self._named = None
        self._open.clear()


@dataclass
class LoadedThread:
    """What a rollout's first and last lines say. It decides whether to ask the daemon or the pane."""

    id: str
    path: str = ""
    meta: Meta | None = None
    size: int = 0
    written: float = 0.0
    in_turn: bool = False
    escalating: bool = False  # an open call asks to run outside the sandbox

    @property
    def is_root(self) -> bool:
        return not (self.meta and (self.meta.parent or self.meta.system_task))

    def refresh(self) -> bool:
        """True if the rollout has grown."""
        try:
            if not self.path or (size := (status := os.stat(self.path)).st_size) == self.size:
                return False
            self.meta = self.meta or meta_in(decode(opening_lines(self.path, 1)[0], RECORD))
            with open(self.path, "rb") as file:
                file.seek(max(size - _TAIL, 0))
                tail = file.read(_TAIL)
        except (OSError, SourceError):
            self.path, self.size = "", 0
            return False
        marks = list(_MARK.finditer(tail))
        self.in_turn = marks[-1][1] not in (b"task_complete", b"turn_aborted") if marks else size > _TAIL
        self.escalating = self.in_turn and _asks_to_escalate(tail[marks[-1].end() if marks else 0 :])
        self.size, self.written = size, status.st_mtime
        return True


def find_rollout_by_date(root: str, thread: str) -> str:
    """A thread's id holds the time of its making, and its folder is that day in some time zone."""
    if not TIME_ORDERED.match(thread):
        return ""
    made = int(thread[:8] + thread[9:13], 16) / 1000
    days = (time.strftime("%Y/%m/%d", time.gmtime(made + shift * _DAY)) for shift in (0, -1, 1))
    patterns = (f"{escape(root)}/sessions/{day}/rollout-*-{escape(thread)}.jsonl" for day in days)
    return next((path for pattern in patterns for path in glob(pattern)), "")


def _asks_to_escalate(records: bytes) -> bool:
    return any(b'"call_id"' in line and b"require_escalated" in line for line in records.split(b"\n")[1:])
