"""OpenCode's processes, and what their command lines say of the sessions that they may hold."""

import os
import time
from itertools import pairwise
from typing import NamedTuple

from deck.model.observations import Terminal
from deck.sources.processes import ProcessTable

NAMES = ("opencode", ".opencode", ".opencode-wrapped", "opencode.exe", "opencode-cli")
START_UP = 60.0  # the longest that a process is believed to take to open its store and its log

_SERVERS = ("serve", "web", "acp")
_WITHOUT_SESSIONS = (
    "attach", "auth", "providers", "agent", "mcp", "models", "stats", "export", "import", "session", "db",
    "upgrade", "uninstall", "debug", "completion", "plugin",
)  # fmt: skip


class Process(NamedTuple):
    terminal: Terminal
    cwd: str
    files: frozenset[str]  # empty if the system does not say
    serves: bool  # sessions in any folder, and many at once
    prompts: bool  # `opencode run` answers every permission prompt itself
    resumed: str  # the session on its command line

    @property
    def started(self) -> float:
        return self.terminal.started

    @property
    def has_database(self) -> bool:
        return any(file.endswith("-wal") for file in self.files)


class Processes:
    """Inspects each process only until it has opened its store."""

    def __init__(self) -> None:
        self._known: dict[Terminal, Process | None] = {}

    def living(self, table: ProcessTable) -> list[Process]:
        known, self._known, now = self._known, {}, time.time()
        for terminal in filter(None, map(table.terminal, table.named(*NAMES))):
            process = known.get(terminal)
            starting = now < terminal.started + START_UP and not (process and process.has_database)
            self._known[terminal] = (
                _inspect(terminal, table) if terminal not in known or starting else process
            )
        return list(filter(None, self._known.values()))


def _inspect(terminal: Terminal, table: ProcessTable) -> Process | None:
    program, *words = table.arguments(terminal.pid) or [""]
    commands = (
        word for before, word in pairwise(["", *words]) if word[:1] != "-" and before != "--log-level"
    )
    command = next(commands, "")
    halves = [half for word in words for half in word.split("=", 1)]
    options = dict(pairwise(halves))
    # Named only in an argument, it is npm's launcher or any command about a folder of that name.
    if os.path.basename(program) not in NAMES or command in _WITHOUT_SESSIONS or "--attach" in options:
        return None
    resumed = "" if "--fork" in halves else options.get("--session") or options.get("-s", "")
    serves = command in _SERVERS or "--port" in options
    files = frozenset(table.open_files(terminal.pid))
    return Process(terminal, table.cwd(terminal.pid), files, serves, command != "run", resumed)
