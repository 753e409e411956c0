"""Trust dialogs, which leave no record. They are read from a process's tmux pane, or else inferred."""

import os
import re
import time
from collections.abc import Collection, Iterator
from typing import ClassVar

from deck.model.events import agent_id
from deck.model.observations import Observation, Presence, Terminal
from deck.model.status import PromptKind
from deck.model.text import PATH_LIMIT, brief
from deck.sources.footprint import Footprint
from deck.sources.live.processes import ProcessTable
from deck.sources.live.protocols import LiveSource
from deck.sources.live.tmux import PaneCache

LIST_EVERY = 2.0
STARTING = 5.0  # seconds after which a process that has no session is taken to be held up

_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")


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
        if headless or root not in self._source.real_roots():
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
