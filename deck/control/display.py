"""What fills the terminal pane, and takes its typing."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Protocol

from deck.hosts.transport import Pty, Stream, Transport, ending

PASTE_LIMIT = 1 << 20
BRACKETED_PASTE = 2004

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def pasted(text: str) -> bytes:
    """Without control characters, one of which could end the paste and have the rest run as keys."""
    return _CONTROLS.sub("", re.sub("\r\n?", "\n", text)).encode()


class Display(Protocol):
    """A terminal emulator."""

    reply: Callable[[bytes], None]  # gets its answers to the program's queries
    back: int  # lines scrolled back

    def feed(self, data: bytes) -> None: ...

    def resize(self, columns: int, rows: int) -> None: ...

    def mode(self, number: int) -> bool: ...


class TerminalBackend(ABC):
    home_and_end_as_tmux = False

    def __init__(self, display: Display, changed: Callable[[], None]) -> None:
        self.display, self.changed = display, changed
        self.ready = False  # it has shown something, and takes typing
        self.obstacle = ""  # why typing would not arrive

    @abstractmethod
    async def run(self) -> str:
        """Until it ends, or is cancelled. Returns why it ended."""

    @abstractmethod
    def type(self, keys: bytes) -> None: ...

    @abstractmethod
    def paste(self, text: bytes) -> None: ...

    def fit(self, columns: int, rows: int) -> None:  # noqa: B027 (only a program of deck's own can be resized)
        """There is this much room."""

    @property
    def back(self) -> int:
        return self.display.back

    def scroll_back(self, lines: int) -> None:
        """To that many lines above the present, or as far as there are any."""
        self.display.back = lines
        self.changed()


class Program(TerminalBackend):
    """Runs on a pty of deck's own, and ends when the pane closes."""

    def __init__(
        self, display: Display, changed: Callable[[], None], transport: Transport, argv: Sequence[str]
    ) -> None:
        super().__init__(display, changed)
        self._transport, self._argv, self._size = transport, argv, (80, 24)
        self._stream: Stream | None = None

    async def run(self) -> str:
        stream = self._stream = await self._transport.open(self._argv, Pty(*(size := self._size)))
        try:
            if size != self._size:
                stream.resize(*self._size)
            self.display.reply, self.ready = stream.write, True
            self.changed()
            while data := await stream.read():
                self.display.feed(data)
                self.changed()
                await asyncio.sleep(0)
            return ending(await stream.wait())
        finally:
            self._stream, self.display.reply = None, lambda data: None
            await stream.close()

    def type(self, keys: bytes) -> None:
        if self._stream:
            self._stream.write(keys)

    def paste(self, text: bytes) -> None:
        text = text.replace(b"\n", b"\r")
        self.type(b"\x1b[200~%b\x1b[201~" % text if self.display.mode(BRACKETED_PASTE) else text)

    def fit(self, columns: int, rows: int) -> None:
        self._size = columns, rows
        self.display.resize(columns, rows)
        if self._stream:
            self._stream.resize(columns, rows)
