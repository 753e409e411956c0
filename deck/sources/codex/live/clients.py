"""Finds the terminal that shows a thread of the daemon. Nothing records it, so only a sole match counts."""

import os
import re
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from deck.model.observations import Terminal
from deck.sources.codex.records import Meta
from deck.sources.live.liveness import SLACK
from deck.sources.live.processes import ProcessTable
from deck.sources.program import Program
from deck.sources.records import parse_time

_HEADLESS = frozenset({
    "exec", "e", "review", "app-server", "mcp", "mcp-server", "login", "queue", "archive", "sandbox", "cloud",
    "logout", "plugin", "remote-control", "exec-server", "update", "doctor", "debug", "delete", "unarchive",
})  # fmt: skip
_THREAD_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Client(NamedTuple):
    terminal: Terminal
    cwd: str
    resumes: str  # the thread that its command line names


def is_interactive(arguments: list[str]) -> bool:
    """What follows `--` is a prompt."""
    return _HEADLESS.isdisjoint(takewhile(lambda word: word != "--", arguments[1:]))


def client_of(processes: ProcessTable, pid: int, engine: Program) -> Client | None:
    terminal, arguments = processes.terminal(pid), processes.arguments(pid)
    if not (terminal and terminal.tty and arguments and os.path.basename(arguments[0]) in engine.programs):
        return None
    named = next(filter(_THREAD_ID.fullmatch, arguments), "") if "resume" in arguments else ""
    return Client(terminal, processes.cwd(pid), named) if is_interactive(arguments) else None


def match(roots: list[Meta], clients: list[Client], engine: Program) -> dict[str, Terminal]:
    """By thread. Keys typed at the wrong terminal do harm, so a doubt gives no answer."""
    chosen: dict[str, Client] = {}
    for root in roots:
        made = parse_time(root.timestamp) or 0.0
        fitting = [client for client in clients if client.resumes == root.id]
        if not fitting and "tui" in (root.originator or ""):
            fitting = [one for one in clients if one.cwd == root.cwd and one.terminal.started - SLACK < made]
        if len(fitting) > 1:
            fitting = [
                one for one in fitting if not one.resumes and made - one.terminal.started < engine.start_up
            ]
        if len(fitting) == 1:
            chosen[root.id] = fitting[0]
    shown = Counter(chosen.values())
    return {thread: client.terminal for thread, client in chosen.items() if shown[client] == 1}
