"""Runs a program on a host, and gives its stream. This machine and both kinds of SSH look the same."""

import asyncio
import subprocess
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

from deck.config.interpreter import module_argv
from deck.model.problems import UserError
from deck.model.text import brief

CHUNK = 1 << 16
STDERR_KEPT = 2000
OUTPUT_LIMIT = 16 << 20


class Pty(NamedTuple):
    columns: int
    rows: int
    term: str = "xterm-256color"


class Stream(Protocol):
    """A running program's stdin and stdout, or its terminal. Whoever opens one closes it."""

    async def read(self) -> bytes:
        """Whatever has arrived; empty at the end. A program that is not read from is held up."""

    def write(self, data: bytes) -> None:
        """Never waits, and does nothing once the program has ended."""

    def end_input(self) -> None:
        """Close its stdin. Not for a pty."""

    def resize(self, columns: int, rows: int) -> None:
        """Only for a pty."""

    async def wait(self) -> int:
        """Its exit status, once it has ended. Negative for a signal, and 255 if SSH failed."""

    async def close(self) -> str:
        """Ends the program. Returns the last line of its stderr, or else its exit status in words."""


class Transport(Protocol):
    """An argv arrives word for word: no shell reads it. What a login shell prints is left out."""

    async def open(self, argv: Sequence[str], pty: Pty | None = None) -> Stream:
        """Raises UserError if the host cannot be reached. A missing program ends with status 127."""

    def close(self) -> None:
        """Hang up. A later `open` connects again."""


class RunResult(NamedTuple):
    status: int
    output: bytes
    exit_message: str


async def run(
    transport: Transport, argv: Sequence[str], stdin: bytes = b"", timeout: float = 30
) -> RunResult:
    """Run a program to its end."""
    stream, output = await transport.open(argv), bytearray()
    try:
        async with asyncio.timeout(timeout):
            stream.write(stdin)
            stream.end_input()
            while data := await stream.read():
                output += data
                if len(output) > OUTPUT_LIMIT:
                    raise UserError(f"{argv[0]} printed more than {OUTPUT_LIMIT >> 20} MiB")
            status = await stream.wait()
    except TimeoutError:
        raise UserError(f"{argv[0]} did not end within {timeout:g}s") from None
    finally:
        exit_message = await stream.close()
    return RunResult(status, bytes(output), exit_message)


def start_collector(first_order: bytes) -> subprocess.Popen[bytes]:
    """Needs no event loop, so the collector can get to work while the screen is still being imported."""
    pipe = subprocess.PIPE
    command = module_argv("deck", "collect")
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
    with suppress(BrokenPipeError):
        assert child.stdin
        child.stdin.write(first_order)
    return child


class Stderr:
    """Drains a program's stderr, and keeps the end of it."""

    def __init__(self, read: Callable[[int], Awaitable[bytes]]) -> None:
        self._kept = b""
        self._draining = asyncio.create_task(self._drain(read))

    async def _drain(self, read: Callable[[int], Awaitable[bytes]]) -> None:
        while data := await read(CHUNK):
            self._kept = (self._kept + data)[-STDERR_KEPT:]
            await asyncio.sleep(0.01)  # so that a flood holds up only its sender

    async def last_line(self) -> str:
        try:
            await asyncio.wait([self._draining], timeout=0.5)
        finally:
            self._draining.cancel()
        return brief(self._kept.decode(errors="replace").strip().rpartition("\n")[2], 300)


def ending(status: int) -> str:
    return f"it was ended by signal {-status}" if status < 0 else f"it exited with status {status}"
