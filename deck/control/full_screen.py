"""Gives the user's whole terminal to a program on any host, until it ends or ctrl+] is typed."""

import asyncio
import os
import re
import signal
import termios
import tty
from contextlib import nullcontext, suppress

from deck.control import tmux
from deck.control.attach_target import AttachTarget
from deck.hosts.transport import CHUNK, Pty, Stream

# As a plain terminal sends ctrl+], and as those with extended keys do.
_LEAVE = re.compile(rb"\x1d|\x1b\[(?:27;5;93~|93(?::\d*)*;(?:5|69|133|197)(?::1)?u)")
# A program that is hung up on leaves its modes set: scroll region, alternate screen, keys, mouse, cursor.
_RESET = (
    b"\x18\x1b[0m\x1b(B\x0f\x1b7\x1b[r\x1b8\x1b[<u\x1b[>4m\x1b>\x1b[?1l\x1b[?1000l\x1b[?1002l\x1b[?1003l"
    b"\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?2026l\x1b[?1047l\x1b[?7h\x1b[0 q\x1b[?25h\x1b[999B\r\n"
)
_SIGNALS = (signal.SIGWINCH, signal.SIGTERM, signal.SIGHUP)
STDIN, STDOUT = 0, 1


class Ended(Exception):
    """deck was told to end, by the signal with this number. The terminal has been restored."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


async def take_over(target: AttachTarget, *, read_only: bool) -> int:
    """Returns the program's exit status, or 0 if the user left. It leaves _SIGNALS at their defaults."""
    async with (
        tmux.keeping_active_pane(target.location.transport, target.pane) if target.pane else nullcontext()
    ):
        return await _take_over(target, read_only=read_only)


async def _take_over(target: AttachTarget, *, read_only: bool) -> int:
    title = f"{target.titles[0]}{', read-only' if read_only else ''}   ctrl+] leaves"
    argv = tmux.full_screen_argv(target.pane, title, read_only=read_only) if target.pane else target.argv
    # The host may know nothing of this terminal's own type.
    stream = await target.location.transport.open(argv, Pty(*os.get_terminal_size(STDOUT)))
    loop, before = asyncio.get_running_loop(), termios.tcgetattr(STDIN)
    showing = asyncio.create_task(_show(stream, b"" if target.pane else f"deck: {title}\r\n".encode()))

    def take_keys() -> None:
        keys = b""
        with suppress(OSError):
            keys = os.read(STDIN, CHUNK)
        typed, *left = _LEAVE.split(keys, maxsplit=1)
        if not read_only:
            stream.write(typed)
        if left or not keys:
            loop.remove_reader(STDIN)
            showing.cancel()

    def take_signal(number: int) -> None:
        if number == signal.SIGWINCH:
            stream.resize(*os.get_terminal_size(STDOUT))
        else:
            endings.append(number)
            showing.cancel()

    endings: list[int] = []
    tty.setraw(STDIN)
    loop.add_reader(STDIN, take_keys)
    for number in _SIGNALS:
        loop.add_signal_handler(number, take_signal, number)
    try:
        await asyncio.wait([showing])
        if endings:
            raise Ended(endings[0])
        return 0 if showing.cancelled() else showing.result()
    finally:
        showing.cancel()
        for number in _SIGNALS:
            loop.remove_signal_handler(number)
        loop.remove_reader(STDIN)
        with suppress(OSError, termios.error):
            _write(_RESET)
            termios.tcsetattr(STDIN, termios.TCSAFLUSH, before)
        await stream.close()


async def _show(stream: Stream, first: bytes) -> int:
    _write(first)
    while data := await stream.read():
        _write(data)
        await asyncio.sleep(0)
    return await stream.wait()


def _write(data: bytes) -> None:
    with open(STDOUT, "wb", closefd=False) as terminal:
        terminal.write(data)
