"""The latest messages for listeners. A listener is only a position here, so none has a buffer of its own."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncIterator, Sequence

from deck.model.contract import SCHEMA

KEPT = 64 << 20  # bytes
MESSAGE_SIZE = 256 << 10  # well under what WebSocket clients take by default


class Feed:
    def __init__(self) -> None:
        self.end = 0  # the position after the latest message
        self._life = secrets.token_hex(4)  # so that no cursor from another server is taken for this one's
        self._messages: deque[bytes] = deque()
        self._size = 0
        self._grew = asyncio.Event()

    def cursor(self, position: int) -> str:
        return f"{self._life}-{position}"

    def position(self, cursor: str) -> int | None:
        """None unless everything after the cursor is still here."""
        life, _, number = cursor.partition("-")
        if life != self._life or not (number.isascii() and number.isdigit()) or len(number) > 18:
            return None
        return int(number) if self.end - len(self._messages) <= int(number) <= self.end else None

    def message(self, position: int, kind: str, fields: bytes) -> bytes:
        head = f'{{"type":"{kind}","schema":{SCHEMA},"cursor":"{self.cursor(position)}",'
        return b"%b%b}" % (head.encode(), fields)

    def publish(self, kind: str, fields: bytes) -> None:
        self.end += 1
        self._messages.append(message := self.message(self.end, kind, fields))
        self._size += len(message)
        while self._size > KEPT and len(self._messages) > 1:
            self._size -= len(self._messages.popleft())
        self._grew.set()
        self._grew.clear()

    def publish_events(self, events: Sequence[bytes]) -> None:
        start = size = 0
        for end, event in enumerate(events, 1):
            size += len(event)
            if size >= MESSAGE_SIZE or end == len(events):
                self.publish("events", b'"events":[%b]' % b",".join(events[start:end]))
                start, size = end, 0

    async def after(self, position: int) -> AsyncIterator[bytes]:
        """Every message from there on. It ends only if the reader falls behind what is kept."""
        while self.end - position <= len(self._messages):
            if position == self.end:
                await self._grew.wait()
            else:
                position += 1
                yield self._messages[position - 1 - self.end]
