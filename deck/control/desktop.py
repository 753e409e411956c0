"""Notifications and the clipboard, by way of the user's terminal, so that they cross SSH."""

import os
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress

from deck.control import tmux
from deck.control.attach_target import own_pane
from deck.control.display import pasted
from deck.hosts.local import Local
from deck.model.problems import UserError
from deck.model.text import brief

_SCREEN_PIECE = 200  # GNU screen drops a longer string than 256 bytes, or 768 in later releases


def sequence(style: str, term: str, text: str) -> str:
    """For a terminal of this type. If that is tmux or GNU screen, it is asked to pass the sequence on."""
    if style == "auto":
        style = "osc99" if "kitty" in term else "osc777" if term.startswith(("rxvt", "foot")) else "osc9"
    # The text never comes first: some terminals take a number there for a command.
    head = {"osc9": "9;deck: ", "osc99": "99;;deck: ", "osc777": "777;notify;deck;"}[style]
    plain = f"\x1b]{head}{brief(text, 200).replace(';', ',')}\x07"
    if term.startswith("tmux"):
        return "\x1bPtmux;" + plain.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    return _through_screen(plain) if term.startswith("screen") else plain


def _through_screen(plain: str) -> str:
    """tmux may call itself screen too. It ignores this wrapper, whereas screen would print tmux's."""
    # screen keeps only the low byte of each character, which could make a control character of it.
    narrow = plain.encode("ascii", errors="replace").decode()
    starts = range(0, len(narrow), _SCREEN_PIECE)
    return "".join(f"\x1bP{narrow[start : start + _SCREEN_PIECE]}\x1b\\" for start in starts)


async def notify(style: str, text: str, write: Callable[[str], None]) -> None:
    """`write` reaches deck's own terminal.

    tmux passes a sequence on only if it has been set to, and not from a hidden pane, which is just when it
    matters. So the terminals that are attached to deck's session are written to directly.
    """
    (server, pane), reached = own_pane(), False
    with suppress(UserError, OSError):
        for tty, term in await tmux.list_clients(Local(), server, pane) if server.socket and pane else ():
            with suppress(OSError), open(tty, "wb", 0, opener=_without_waiting) as terminal:
                reached |= bool(terminal.write(sequence(style, term, text).encode()))
    if not reached:
        term = "screen" if "STY" in os.environ else os.environ.get("TERM", "")
        write(sequence(style, "tmux" if server.socket else term, text))


async def copy(text: str, write: Callable[[str], None]) -> None:
    """By OSC 52. Control characters are left out, since the text may be pasted into a terminal."""
    (server, pane), content = own_pane(), pasted(text)
    if server.socket and pane:
        # By default tmux drops the sequence when a program sends it, but sends it itself for a buffer.
        with suppress(UserError, OSError):
            clients = await tmux.list_clients(Local(), server, pane)
            client = ["-t", clients[0][0]] if clients else []
            await tmux.ask(Local(), server, "load-buffer", "-w", *client, "-", stdin=content.decode())
            return
    plain = f"\x1b]52;c;{b64encode(content).decode()}\x07"
    write(_through_screen(plain) if "STY" in os.environ else plain)


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
