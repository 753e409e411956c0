"""Reads panes from the tmux server that a process runs under."""

import os
import time
from typing import TYPE_CHECKING, NamedTuple

from deck.model.observations import Terminal

if TYPE_CHECKING:
    import psutil

TIMEOUT = 0.5  # seconds to wait for tmux
CAPTURE_EVERY = 1.0


class Pane(NamedTuple):
    title: str
    text: str


def _ask_tmux(program: str, socket: str, *words: str, timeout: float = TIMEOUT) -> str | None:
    """What it prints, or None if it fails."""
    import subprocess

    command, quiet = [program or "tmux", "-S", socket, *words], subprocess.DEVNULL
    try:
        said = subprocess.check_output(command, stdin=quiet, stderr=quiet, timeout=timeout)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return said.decode(errors="replace")


def pane_text(terminal: Terminal) -> str | None:
    pane = read_pane(terminal)
    return pane.text if pane else None


def read_pane(terminal: Terminal, timeout: float = TIMEOUT) -> Pane | None:
    """None if the process is in no pane that can be read."""
    if not (terminal.tmux_socket and terminal.tmux_pane and terminal.tty):
        return None
    pane = ("-p", "-t", terminal.tmux_pane)
    words = ("display", *pane, "#{pane_tty} #{pane_title}", ";", "capture-pane", *pane)
    said = _ask_tmux(terminal.tmux_program, terminal.tmux_socket, *words, timeout=timeout) or ""
    heading, _, text = said.partition("\n")
    tty, _, title = heading.partition(" ")
    # A process elsewhere may have inherited the pane's name.
    return Pane(title, text) if tty == terminal.tty else None


class PaneCache:
    """Processes are looked at on every write, and a capture costs a process of its own."""

    def __init__(self) -> None:
        self._captures: dict[Terminal, tuple[float, str | None]] = {}

    def text(self, terminal: Terminal) -> str | None:
        now = time.monotonic()
        self._captures = {key: one for key, one in self._captures.items() if now - one[0] < CAPTURE_EVERY}
        if terminal not in self._captures:
            self._captures[terminal] = now, pane_text(terminal)
        return self._captures[terminal][1]


def variables_for(server: "psutil.Process", tty: str) -> dict[str, str]:
    """What a pane's environment would say. Empty if this is no tmux server, or has no such pane."""
    if not server.name().startswith("tmux") or server.uids().real != os.getuid():
        return {}
    addresses = (one.laddr for one in server.net_connections("unix"))
    socket = next((path for path in map(str, addresses) if os.path.isabs(path)), "")
    # Its own program, as a client of another version may not be understood.
    said = socket and _ask_tmux(server.exe(), socket, "list-panes", "-a", "-F", "#{pane_tty} #{pane_id}")
    panes = dict(line.split(" ", 1) for line in (said or "").splitlines())
    return {"TMUX": f"{socket},{server.pid},0", "TMUX_PANE": panes[tty]} if tty in panes else {}
