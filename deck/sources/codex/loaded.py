"""A glance at the two ends of a loaded thread's rollout, to know what is worth asking about."""

import os
import re
import time
from dataclasses import dataclass
from glob import escape, glob

from deck.sources.codex.records import RECORD, TIME_ORDERED, Meta, meta_in
from deck.sources.files import opening_lines
from deck.sources.records import decode
from deck.sources.source import SourceError

_DAY = 86_400
_TAIL = 1 << 17
_MARK = re.compile(rb'"type": ?"(task_started|task_complete|turn_aborted|\w+_call_output)"')


@dataclass
class Loaded:
    id: str
    path: str = ""
    meta: Meta | None = None
    size: int = 0
    written: float = 0.0
    in_turn: bool = False
    escalating: bool = False  # an open call asks to run outside the sandbox

    @property
    def is_root(self) -> bool:
        return not (self.meta and (self.meta.parent or self.meta.chore))

    def glance(self) -> bool:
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


def filed_under_its_day(root: str, thread: str) -> str:
    """A thread's id holds the time of its making, and its folder is that day in some time zone."""
    if not TIME_ORDERED.match(thread):
        return ""
    made = int(thread[:8] + thread[9:13], 16) / 1000
    days = (time.strftime("%Y/%m/%d", time.gmtime(made + shift * _DAY)) for shift in (0, -1, 1))
    patterns = (f"{escape(root)}/sessions/{day}/rollout-*-{escape(thread)}.jsonl" for day in days)
    return next((path for pattern in patterns for path in glob(pattern)), "")


def _asks_to_escalate(records: bytes) -> bool:
    return any(b'"call_id"' in line and b"require_escalated" in line for line in records.split(b"\n")[1:])
