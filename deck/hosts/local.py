"""Programs on this machine."""

import asyncio
import fcntl
import os
import signal
import subprocess
import termios
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

from deck.hosts.transport import CHUNK, Pty, Stderr, Stream, ending


class Local:
    async def open(self, argv: Sequence[str], pty: Pty | None = None) -> Stream:
        # Through sh, so that a missing program ends as it does on any other host.
        return await spawn(["/bin/sh", "-c", 'exec "$@"', "deck", *argv], pty)

    def close(self) -> None:
        pass


async def spawn(
    argv: Sequence[str], pty: Pty | None, variables: Mapping[str, str] = {}, *, own_stderr: bool = False
) -> "ChildStream":
    """In a session of its own, so that it cannot reach the terminal on which deck draws."""
    pipe, environment = subprocess.PIPE, {**os.environ, **variables}

    def start(**options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(argv, bufsize=0, start_new_session=True, **options)

    if pty is None:
        return await ChildStream.of(start(stdin=pipe, stdout=pipe, stderr=pipe, env=environment))
    ours, theirs = os.openpty()
    try:
        termios.tcsetwinsize(theirs, (pty.rows, pty.columns))
        stale = ("COLUMNS", "LINES", "TMUX", "TMUX_PANE")  # these describe deck's terminal
        child = start(
            stdin=theirs,
            stdout=theirs,
            stderr=pipe if own_stderr else theirs,
            env={name: value for name, value in environment.items() if name not in stale}
            | {"TERM": pty.term},
            preexec_fn=_take_the_terminal,
        )
        child.stdin, child.stdout = os.fdopen(os.dup(ours), "wb", 0), os.fdopen(os.dup(ours), "rb", 0)
    finally:
        os.close(ours)
        os.close(theirs)
    return await ChildStream.of(child)


def _take_the_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):  # ignored, if deck's starter ignored them
        signal.signal(number, signal.SIG_DFL)


class _Output(asyncio.StreamReaderProtocol):
    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(None)  # a pty ends with an error, which would drop what is still unread


class ChildStream:
    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self._child = child
        self._stdout = asyncio.StreamReader()
        self._stdin: asyncio.WriteTransport
        self._stderr: Stderr | None = None
        self._pipes: list[asyncio.BaseTransport] = []
        self._on_pty = bool(child.stdout and child.stdout.isatty())

    @classmethod
    async def of(cls, child: subprocess.Popen[bytes]) -> "ChildStream":
        stream = cls(child)
        try:
            await stream._connect()
        except BaseException:
            await stream.close()
            raise
        return stream

    async def _connect(self) -> None:
        loop, child = asyncio.get_running_loop(), self._child

        async def feed(reader: asyncio.StreamReader, pipe: IO[bytes] | None) -> None:
            self._pipes.append((await loop.connect_read_pipe(lambda: _Output(reader), pipe))[0])

        self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, child.stdin)
        self._pipes.append(self._stdin)
        await feed(self._stdout, child.stdout)
        if child.stderr:
            await feed(stderr := asyncio.StreamReader(), child.stderr)
            self._stderr = Stderr(stderr.read)

    async def read(self) -> bytes:
        return await self._stdout.read(CHUNK)

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def end_input(self) -> None:
        self._stdin.write_eof()

    def resize(self, columns: int, rows: int) -> None:
        if self._child.stdout and not self._child.stdout.closed:
            with suppress(termios.error):
                termios.tcsetwinsize(self._child.stdout, (rows, columns))

    async def wait(self) -> int:
        pause = 0.0005
        while (status := self._child.poll()) is None:
            await asyncio.sleep(pause := min(pause * 2, 0.25))
        return status

    def kill(self) -> None:
        self._child.kill()

    async def close(self) -> str:
        try:
            # As when a window closes. A collector has nothing to save: the index commits whole pieces.
            self._child.send_signal(signal.SIGHUP if self._on_pty else signal.SIGTERM)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wait(), 0.5)
            self._child.kill()
            said = await self._stderr.last_line() if self._stderr else ""
        finally:
            self._child.kill()
            for pipe in self._pipes:
                if isinstance(pipe, asyncio.WriteTransport) and pipe.get_write_buffer_size():
                    pipe.abort()
                pipe.close()
        return said or ending(await self.wait())
