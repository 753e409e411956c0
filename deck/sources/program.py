"""The part of an `Engine` that says how it runs: its folders, its processes and its command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from deck.sources.footprint import paths_in


class CommandLine(NamedTuple):
    """Leave out what the engine lacks, and give no flag that loosens its permissions."""

    join: tuple[str, ...] = ()  # followed by a job's id: shows a session that runs elsewhere
    resume: tuple[str, ...] = ()  # followed by a session's id: starts a process for it
    headless: tuple[str, ...] = ()  # arguments with which it reads no keys
    interrupt: tuple[bytes, ...] = (b"\x1b",)  # the keys that end its turn: by default, Escape
    server: tuple[str, ...] = ()  # arguments with which it serves many sessions, so deck never signals it
    start: tuple[str, ...] = ()  # opens a new session in the working folder
    fork: tuple[str, ...] = ()  # followed by a session's id: opens a copy of it
    no_fork: str = ""  # words with which a release that lacks `fork` refuses it. That has a `/fork` command
    # These follow the command, with their value in place of `{}`. The value may start with a dash.
    new_id: tuple[str, ...] = ()  # gives a new session or a fork this UUID as its id
    name: tuple[str, ...] = ()  # names a new session or a fork
    worktree: tuple[str, ...] = ()  # works in a new worktree of this name. Without it, deck makes one
    no_worktree: str = ""  # words with which it refuses to make one, where deck then does
    prompt: tuple[str, ...] = ()  # the first prompt, after which it stays open. It comes last
    # In place of `prompt`, which `ps` shows to other users: it reads that from stdin, and keys from /dev/tty.
    prompt_on_stdin: bool = False
    prompt_on_resume: bool = True  # whether a prompt also works after `resume` and `fork`
    is_slow: bool = False  # to open a session, so deck waits longer for one that is sure to come


NO_COMMAND_LINE = CommandLine()


@dataclass(frozen=True, kw_only=True)
class Program:
    name: str
    # Each may start with `~`, and hold a `$VARIABLE`. All are read, as a shell may lack a variable.
    roots: Sequence[str] = ()
    programs: Sequence[str] = ()  # the names of its processes
    start_up: float = 15.0  # the most seconds from the start of its process to its first record
    command_line: CommandLine = NO_COMMAND_LINE

    def roots_in(self, home: str, environment: Mapping[str, str]) -> list[str]:
        """Without those whose variable is not set."""
        return paths_in(self.roots, home, environment)
