"""OpenCode's text log: the only record on disk of which run has a session, and of a permission prompt."""

import os
import re
from collections import deque
from typing import NamedTuple

from msgspec.json import Decoder

from deck.sources.content.rate_limits import rate_limit_in
from deck.sources.records import decode, parse_time

WINDOW = 2 << 20  # how much of the end is read at first
MOST_ASKS = 64

_LINE = re.compile(rb"^timestamp=(\S+) level=\w+ run=(\w+) message=(.{0,2000})", re.MULTILINE)
_SESSION = re.compile(rb"(?:loop|process|stream [^\"]*?) ?session\.id=(\w+)")
_FAILED = re.compile(rb'"stream error" .*?session\.id=(\w+) small=false .*?error\.error=(.*)')
_ASK = re.compile(rb'asking id=(per_\w+) permission=(\S+)(?: patterns=(".*"))?')
_TEXT, _TEXTS = Decoder(str), Decoder(list[str])
_START_UP = (b"loading ", b'"creating instance"')


class Ask(NamedTuple):
    t: float
    run: str
    id: str
    permission: str
    patterns: list[str]  # commands or paths. Empty if they are too long to read


class Log:
    def __init__(self, path: str) -> None:
        self._path = path
        self._inode, self._offset, self._whole = 0, 0, True
        self.starts: dict[str, float] = {}  # when each run first wrote; 0 if that is out of sight
        self.runs: dict[str, str] = {}  # the last to work on each session
        self.limited: dict[str, float] = {}  # by session: when a rate limit refused its last request
        self.asks: deque[Ask] = deque(maxlen=MOST_ASKS)

    @property
    def position(self) -> tuple[int, int]:
        return self._inode, self._offset

    def catch_up(self) -> None:
        """An unreadable log is no fault. Without it, matches are only inferred."""
        try:
            status = os.stat(self._path)
            if status.st_ino != self._inode or status.st_size < self._offset:
                self._whole, self._inode, self._offset = not self._inode, status.st_ino, 0
            if status.st_size == self._offset:
                return
            if status.st_size - self._offset > WINDOW:
                self._whole, self._offset = False, status.st_size - WINDOW
            with open(self._path, "rb") as file:
                file.seek(self._offset)
                content = file.read(WINDOW)
        except OSError:
            return
        end = content.rfind(b"\n") + 1
        self._offset += end
        for stamp, run, message in _LINE.findall(content, 0, end):
            self._take(stamp, run.decode(), message)

    def _take(self, stamp: bytes, run: str, message: bytes) -> None:
        if run not in self.starts:
            self.starts[run] = _time(stamp) if self._whole or message.startswith(_START_UP) else 0.0
        if session := _SESSION.match(message):
            self.runs[session[1].decode()] = run
            if b"small=true" not in message:  # a title's request goes on beside the turn's
                self.limited.pop(session[1].decode(), None)
        elif failed := _FAILED.match(message):
            if rate_limit_in(failed[2].decode(errors="replace"), _time(stamp)):
                self.limited[failed[1].decode()] = _time(stamp)
        elif ask := _ASK.match(message):
            listed = decode(ask[3] or b"null", _TEXT) or "[]"  # JSON within a JSON string
            patterns = decode(listed.encode(), _TEXTS) or []
            self.asks.append(
                Ask(_time(stamp), run, ask[1].decode(), ask[2].decode(errors="replace"), patterns)
            )


def _time(stamp: bytes) -> float:
    return parse_time(stamp.decode(errors="replace")) or 0.0
