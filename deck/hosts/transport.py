"""How bytes reach a collector. The local one is a child process."""

import asyncio
import subprocess
import sys
from contextlib import suppress
from typing import Protocol

LAST_WORDS = 2000


class Stream(Protocol):
    """A running collector's stdin and stdout."""

    async def read(self) -> bytes:
        """Whatever has arrived; empty at the end."""

    def write(self, data: bytes) -> None: ...

    async def close(self) -> str:
        """End it, and say what it said of its own end."""


def start_collector(first_order: bytes) -> subprocess.Popen[bytes]:
    """Needs no event loop, so the collector can get to work while the screen is still being imported."""
    pipe = subprocess.PIPE
    # -P keeps a folder named `deck` in the working folder from being imported in deck's place.
    command = [sys.executable, "-P", "-m", "deck", "collect"]
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
    with suppress(BrokenPipeError):
        assert child.stdin
        child.stdin.write(first_order)
    return child


class ChildStream:
    def __init__(
        self,
        child: subprocess.Popen[bytes],
        stdin: asyncio.WriteTransport,
        stdout: asyncio.StreamReader,
        stderr: asyncio.StreamReader,
        pipes: list[asyncio.BaseTransport],
    ) -> None:
        self._child, self._stdin, self._stdout, self._pipes = child, stdin, stdout, pipes
        self._last_words = asyncio.create_task(_tail_of(stderr))

    @classmethod
    async def of(cls, child: subprocess.Popen[bytes]) -> "ChildStream":
        loop, stdout, stderr = asyncio.get_running_loop(), asyncio.StreamReader(), asyncio.StreamReader()
        stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, child.stdin)
        out, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stdout), child.stdout)
        err, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stderr), child.stderr)
        return cls(child, stdin, stdout, stderr, [stdin, out, err])

    async def read(self) -> bytes:
        return await self._stdout.read(1 << 16)

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    async def close(self) -> str:
        self._child.kill()  # it has nothing to save: the index commits whole pieces or nothing
        try:
            said = await asyncio.wait_for(self._last_words, 1)
        except TimeoutError:
            said = ""
        finally:
            for pipe in self._pipes:
                pipe.close()
            status = self._child.wait()
        return said or (
            f"it was ended by signal {-status}" if status < 0 else f"it exited with status {status}"
        )


async def _tail_of(stderr: asyncio.StreamReader) -> str:
    kept = b""
    while data := await stderr.read(1 << 16):
        kept = (kept + data)[-LAST_WORDS:]
    return kept.decode(errors="replace").strip().rpartition("\n")[2]
