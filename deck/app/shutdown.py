"""Ends the app on a signal, even when its terminal has gone or has stopped reading."""

import asyncio
import io
import os
import signal
import sys
import threading
from typing import Any

from textual.app import App

GRACE = 3.0  # seconds for an orderly exit, which restores the terminal


def exit_on_signals(app: App[Any]) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, app.exit, None, 128 + number)
        # The loop still hears the signal. This handler also runs while a write holds the loop up.
        signal.signal(number, _start_deadline)


def _start_deadline(number: int, frame: object) -> None:
    deadline = threading.Timer(GRACE, os._exit, [128 + number])
    deadline.daemon = True
    deadline.start()


class _TerminalOutput(io.FileIO):
    _hung_up = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            if not self._hung_up:
                self._hung_up = True
                os.kill(os.getpid(), signal.SIGHUP)
            return len(data)


def hang_up_on_write_errors() -> None:
    """A failed write would end Textual's writer thread, and the app would wait for that thread for ever."""
    output = io.BufferedWriter(_TerminalOutput(sys.stderr.fileno(), "w", closefd=False))
    vars(sys)["__stderr__"] = io.TextIOWrapper(output, sys.stderr.encoding, sys.stderr.errors)
