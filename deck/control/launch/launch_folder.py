"""The record of one launch, on the agent's host: a private folder, named by the request's token.

The engine's arguments wait there as files, so neither tmux nor a shell parses them, tmux's limit on a command
does not apply, and only the engine's own process shows them to `ps`. A prompt for its stdin waits there too.
"""

import fcntl
import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from deck.config.paths import data_folder, machine_key, make_private, write_atomically
from deck.control.launch import pipe_stdin
from deck.model.observations import Terminal
from deck.sources.live.liveness import SLACK
from deck.sources.live.processes import ProcessTable

KEPT = 86_400.0  # seconds for which the record of an ended process is kept

# It runs in the pane, after the login shell. Only one run can write `pid`, so a launch starts at most once.
_SCRIPT = r"""here=${0%/*}
unset DECK_LAUNCH
(set -C; echo $$ >"$here/pid") 2>/dev/null || exit
for file in "$here"/word-*; do
    word=$(cat "$file" && echo .) || exit
    set -- "$@" "${word%.}"
done
has_stdin=
[ ! -f "$here/stdin" ] || { exec 9<"$here/stdin"; has_stdin=yes; }
rm -f "$here"/word-* "$here/stdin"
cd "$1" || exit
branch=$2 worktree=$3 inside=$4
shift 4
command -v "$1" >/dev/null || { echo "$1 was not found on the PATH of your login shell"; exit 127; }
if [ -n "$branch" ]; then
    git worktree add --quiet -b "$branch" -- "$worktree" && cd "$worktree" || exit
    [ ! -d "./$inside" ] || cd "./$inside"
fi
: >"$here/ready"
[ -z "$has_stdin" ] || exec PIPE_STDIN "$@" <&9 9<&-
exec "$@"
""".replace("PIPE_STDIN", shlex.join([sys.executable, "-I", "-S", pipe_stdin.__file__]))


def _root() -> Path:
    return make_private(make_private(data_folder()) / f"launches-{machine_key()}")


@contextmanager
def launch_lock() -> Iterator[None]:
    """Held by one launch at a time, whichever deck asked for it."""
    with open(_root() / ".lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


class LaunchFolder:
    def __init__(self, token: str) -> None:
        self.path = _root() / token
        self.script = self.path / "run"

    @classmethod
    def all(cls) -> list["LaunchFolder"]:
        return [cls(name) for name in os.listdir(_root()) if not name.startswith(".")]

    def prepare(self, words: Sequence[str], *, stdin: str, resumes: str) -> None:
        """`words` are the folder; a worktree's branch, path and inner folder; and then the engine's argv."""
        make_private(self.path)
        for number, word in enumerate(words):
            write_atomically(self.path / f"word-{number:03}", os.fsencode(word))
        if stdin:
            write_atomically(self.path / "stdin", stdin.encode())
        write_atomically(self.path / "resumes", resumes.encode())
        write_atomically(self.script, os.fsencode(_SCRIPT))

    @property
    def claimed(self) -> bool:
        """Its script has begun."""
        return (self.path / "pid").exists()

    @property
    def ready(self) -> bool:
        """Its script has handed over to the engine."""
        return (self.path / "ready").exists()

    @property
    def resumes(self) -> str:
        """The id of the agent that it resumes, if any."""
        with suppress(OSError):
            return (self.path / "resumes").read_text()
        return ""

    def process(self, processes: ProcessTable) -> Terminal | None:
        """None unless it lives. A process that started after the claim only has the same pid."""
        with suppress(OSError, ValueError):
            file = self.path / "pid"
            found = processes.terminal(int(file.read_text()))
            return found if found and found.started <= file.stat().st_mtime + SLACK else None
        return None

    def is_expired(self, processes: ProcessTable) -> bool:
        with suppress(OSError):
            return time.time() - self.path.stat().st_mtime > KEPT and not self.process(processes)
        return False

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
