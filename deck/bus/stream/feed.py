"""The latest news for listeners. A listener is only a position here, so none has a buffer of its own."""

import asyncio
import secrets
import struct
from bisect import bisect_right
from collections import deque
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter

from deck.present.json_version import SCHEMA

KEPT = 64 << 20  # bytes
MESSAGE_SIZE = 256 << 10  # well under what WebSocket clients take by default

_TEXT = 0x81  # the first byte of a whole WebSocket message of text


@dataclass(frozen=True, eq=False, slots=True)
class _Entry:
    """Some events, or one snapshot. Each takes a position."""

    end: int
    items: Sequence[bytes]
    size: int
    is_snapshot: bool


class Feed:
    def __init__(self) -> None:
        self.start = self.end = 0  # the positions before and after all that is kept
        self._server_id = secrets.token_hex(
            4
        )  # so that no cursor from another server is taken for this one's
        self._entries: deque[_Entry] = deque()
        self._size = 0
        self._grew = asyncio.Event()
        self._shared_frames = lru_cache(32)(self._frames)

    def cursor(self, position: int) -> str:
        return f"{self._server_id}-{position}"

    def position(self, cursor: str) -> int | None:
        """None unless everything after the cursor is still here."""
        server_id, _, number = cursor.partition("-")
        if server_id != self._server_id or not (number.isascii() and number.isdigit()) or len(number) > 18:
            return None
        return int(number) if self.start <= int(number) <= self.end else None

    def snapshot(self, fields: bytes) -> bytes:
        """A frame for one listener, which has everything up to the end in it."""
        return self._message(self.end, "snapshot", fields)

    def publish_snapshot(self, fields: bytes) -> None:
        self._publish([fields], len(fields), is_snapshot=True)

    def publish_events(self, events: Sequence[bytes]) -> None:
        start = size = 0
        for end, event in enumerate(events, 1):
            size += len(event)
            if size >= MESSAGE_SIZE or end == len(events):
                self._publish(events[start:end], size, is_snapshot=False)
                start, size = end, 0

    async def after(self, position: int, *, batched: bool) -> AsyncIterator[bytes]:
        """WebSocket frames from there on. It ends only if the reader falls behind what is kept."""
        while position >= self.start:
            if position == self.end:
                await self._grew.wait()
            else:
                entry = self._entries[bisect_right(self._entries, position, key=attrgetter("end"))]
                yield self._shared_frames(entry, position, batched)
                position = entry.end

    def _publish(self, items: Sequence[bytes], size: int, *, is_snapshot: bool) -> None:
        self.end += len(items)
        self._entries.append(_Entry(self.end, items, size, is_snapshot))
        self._size += size
        while self._size > KEPT and len(self._entries) > 1:
            oldest = self._entries.popleft()
            self.start, self._size = oldest.end, self._size - oldest.size
        self._grew.set()
        self._grew.clear()

    def _frames(self, entry: _Entry, position: int, batched: bool) -> bytes:
        items, server_id = entry.items[position - entry.end :], self._server_id.encode()
        if entry.is_snapshot:
            return self._message(entry.end, "snapshot", items[0])
        if batched:
            return self._message(entry.end, "events", b'"events":[%b]' % b",".join(items))
        numbered = enumerate(items, position + 1)
        return b"".join([_frame(b'%b,"cursor":"%b-%d"}' % (one[:-1], server_id, n)) for n, one in numbered])

    def _message(self, position: int, kind: str, fields: bytes) -> bytes:
        head = f'{{"type":"{kind}","schema":{SCHEMA},"cursor":"{self.cursor(position)}",'
        return _frame(b"%b%b}" % (head.encode(), fields))


def _frame(text: bytes) -> bytes:
    """aiohttp would frame and send each message once for each listener, at a system call apiece."""
    if (size := len(text)) < 126:
        return struct.pack("!BB", _TEXT, size) + text
    if size < 1 << 16:
        return struct.pack("!BBH", _TEXT, 126, size) + text
    return struct.pack("!BBQ", _TEXT, 127, size) + text
