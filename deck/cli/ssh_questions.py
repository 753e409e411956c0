"""Asks a connection's questions on the terminal, even when stdin and stdout are pipes."""

import asyncio
import os
import select
import termios

from deck.hosts.questions import YES, Ask, Question, Wants


def terminal_ask() -> Ask | None:
    """None if there is nobody to ask."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return _ask if os.tcgetpgrp(terminal.fileno()) == os.getpgrp() else None
    except OSError:
        return None


async def _ask(question: Question) -> str | None:
    with open("/dev/tty", "r+b", buffering=0) as terminal:
        before, modes = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
        if question.wants is Wants.SECRET:
            modes[3] = modes[3] & ~termios.ECHO | termios.ECHONL
        termios.tcsetattr(terminal, termios.TCSAFLUSH, modes)  # what was typed ahead answers nothing
        choices = " [y/N]" if question.wants is Wants.CONSENT else ""
        terminal.write(f"{question.host}: {question.text}{choices} ".encode())
        try:
            # Not the loop's own watch, which on macOS cannot watch /dev/tty.
            while not select.select([terminal], [], [], 0)[0]:
                await asyncio.sleep(0.03)
            line = terminal.read(4096).decode(errors="replace")
        finally:
            termios.tcsetattr(terminal, termios.TCSANOW, before)
    if question.wants is Wants.CONSENT:
        return YES if line.strip().lower() in ("y", YES) else None
    return line.removesuffix("\n") if line else None
