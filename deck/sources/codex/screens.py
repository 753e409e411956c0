"""Finds the terminal that shows a thread of the daemon. Nothing records it, so only a sole match counts."""

import os
import re
from collections import Counter
from typing import NamedTuple

from deck.model.observations import Terminal
from deck.sources.codex.holders import NAMES
from deck.sources.codex.records import Meta
from deck.sources.processes import ProcessTable
from deck.sources.records import parse_time

START_UP = 10.0  # a terminal UI makes its first thread within this
SLACK = 2.0

_HEADLESS = frozenset({
    "exec", "e", "review", "app-server", "mcp", "mcp-server", "login", "queue", "archive", "sandbox", "cloud",
})  # fmt: skip
_THREAD_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Screen(NamedTuple):
    terminal: Terminal
    cwd: str
    resumes: str  # the thread that its command line names


def is_interactive(arguments: list[str]) -> bool:
    return _HEADLESS.isdisjoint(arguments[1:])


def screen_of(processes: ProcessTable, pid: int) -> Screen | None:
    terminal, arguments = processes.terminal(pid), processes.arguments(pid)
    if not (terminal and terminal.tty and arguments and os.path.basename(arguments[0]) in NAMES):
        return None
    named = next(filter(_THREAD_ID.fullmatch, arguments), "") if "resume" in arguments else ""
    return Screen(terminal, processes.cwd(pid), named) if is_interactive(arguments) else None


def match(roots: list[Meta], screens: list[Screen]) -> dict[str, Terminal]:
    """By thread. Keys typed at the wrong terminal do harm, so a doubt gives no answer."""
    chosen: dict[str, Screen] = {}
    for root in roots:
        made = parse_time(root.timestamp) or 0.0
        fitting = [screen for screen in screens if screen.resumes == root.id]
        if not fitting and "tui" in (root.originator or ""):
            fitting = [s for s in screens if s.cwd == root.cwd and s.terminal.started - SLACK < made]
        if len(fitting) > 1:
            fitting = [s for s in fitting if not s.resumes and made - s.terminal.started < START_UP]
        if len(fitting) == 1:
            chosen[root.id] = fitting[0]
    shown = Counter(chosen.values())
    return {thread: screen.terminal for thread, screen in chosen.items() if shown[screen] == 1}
