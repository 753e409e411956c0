"""Dialogs that leave no record: read from a process's tmux pane, or else inferred."""

import os
import re
import time
from collections.abc import Collection, Iterator
from typing import ClassVar, NamedTuple

from deck.model.events import agent_id
from deck.model.observations import Observation, Presence, Terminal
from deck.model.status import PromptKind
from deck.model.text import PATH_LIMIT, brief
from deck.sources.footprint import Footprint
from deck.sources.live.processes import ProcessTable
from deck.sources.live.protocols import LiveSource

TIMEOUT = 0.5  # seconds to wait for tmux
CAPTURE_EVERY = 1.0
LIST_EVERY = 2.0
STARTING = 5.0  # seconds after which a process that has no session is taken to be held up

_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")


class Pane(NamedTuple):
    title: str
    text: str


def ask_tmux(program: str, socket: str, *words: str, timeout: float = TIMEOUT) -> str | None:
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


def read_pane(terminal: Terminal) -> Pane | None:
    """None if the process is in no pane that can be read."""
    if not (terminal.tmux_socket and terminal.tmux_pane and terminal.tty):
        return None
    pane = ("-p", "-t", terminal.tmux_pane)
    words = ("display", *pane, "#{pane_tty} #{pane_title}", ";", "capture-pane", *pane)
    said = ask_tmux(terminal.tmux_program, terminal.tmux_socket, *words) or ""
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


class TrustDialogs:
    """Finds an engine's processes that ask whether to trust their folder. They have no session yet."""

    words: ClassVar[re.Pattern[str]]  # match the dialog's screen, and no conversation

    def __init__(self, source: LiveSource) -> None:
        self._source, self._engine, self._panes = source, source.description, PaneCache()
        self._pids: list[int] = []
        self._expires = 0.0
        self._cleared: set[Terminal] = set()  # past the dialog, which comes only at the start

    def folder(self, arguments: list[str], cwd: str) -> str:
        """Where the process is to work."""
        return cwd

    def would_ask(self, root: str, home: str, cwd: str, terminal: Terminal) -> bool:
        """Whether the engine's settings show that it asks about this folder."""
        return False

    def observe(self, processes: ProcessTable, found: Collection[Observation]) -> Iterator[Observation]:
        """`found` is what has been observed of the engine's sessions."""
        if time.monotonic() >= self._expires or self._source.wake is None:
            installed = any(map(os.path.isdir, self._source.roots))
            self._pids = processes.named(*self._engine.programs) if installed else []
            self._expires = time.monotonic() + LIST_EVERY
        terminals = sorted(filter(None, map(processes.terminal, self._pids)), key=lambda one: one.started)
        self._cleared.intersection_update(terminals)
        taken = {seen.terminal.tty for seen in found if seen.terminal}
        # A launcher shares its terminal with the program that it starts.
        for tty, terminal in {terminal.tty: terminal for terminal in terminals}.items():
            if not tty or tty in taken:
                continue
            if terminal not in self._cleared and (seen := self._look(terminal, processes)):
                yield seen

    def _look(self, terminal: Terminal, processes: ProcessTable) -> Observation | None:
        pid, age = terminal.pid, time.time() - terminal.started
        arguments = processes.arguments(pid)
        cwd = self.folder(arguments, processes.cwd(pid))
        environment = processes.variables(pid, Footprint(self._engine.roots).variables)
        home = environment.get("HOME", "")
        root = os.path.realpath(self._engine.roots_in(home, environment)[0]) if home else ""
        headless = not set(self._engine.command_line.headless).isdisjoint(arguments[1:])
        if headless or root not in map(os.path.realpath, self._source.roots):
            asking, screen = False, None
        elif (screen := self._panes.text(terminal)) is not None:
            asking = bool(self.words.search(screen))
        else:
            subcommand = any(map(_SUBCOMMAND.fullmatch, arguments[1:3]))
            asking = age > STARTING and not subcommand and self.would_ask(root, home, cwd, terminal)
        if not asking:
            if age > self._engine.start_up:
                self._cleared.add(terminal)
            return None
        why = (
            "trust prompt"
            if screen
            else "trust prompt, probably: it has no session, in a folder not yet trusted"
        )
        return Observation(
            agent_id(self._engine.name, f"process-{pid}"), Presence.BLOCKED, why, certain=bool(screen),
            started=terminal.started, since=terminal.started, terminal=terminal, cwd=brief(cwd, PATH_LIMIT),
            prompt=brief(cwd), prompt_kind=PromptKind.TRUST,
        )  # fmt: skip
