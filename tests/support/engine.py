"""Stands in for Claude Code's program: notes how it was started, and keeps a session open until it is ended.

Files in its home steer it: `fails` makes it exit, `slow` keeps it from opening a session, `stubborn` makes it
ignore SIGTERM, `untrusted` makes it refuse a worktree, and `children` lists commands for it, in JSON.
"""

import json
import os
import signal
import stat
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

from tests.support.claude import Transcript

ROOT = Path(__file__).parents[2]


class Installed:
    """Only an interactive login shell finds it."""

    def __init__(self, home, *names):
        self.home = home
        (home / "engines").mkdir()
        for name in names:
            code = (
                f"import sys; sys.path.insert(0, {str(ROOT)!r}); from tests.support.engine import run; run()"
            )
            (home / "engines" / name).write_text(f"#!{sys.executable}\n{code}\n")
            (home / "engines" / name).chmod(0o700)
        (home / ".profile").write_text(
            "PATH=/usr/bin:/bin; export FROM_LOGIN=yes\ncase $- in *i*) PATH=$HOME/engines:$PATH ;; esac\n"
        )

    @property
    def starts(self):
        log = self.home / "starts.jsonl"
        return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


def run():
    home, arguments = Path.home(), sys.argv[1:]
    if (home / "fails").exists():
        sys.exit("No conversation found")
    if (home / "untrusted").exists() and any(word.startswith("--worktree") for word in arguments):
        sys.exit("Error creating worktree: Workspace trust not yet accepted.")
    if (home / "stubborn").exists():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    commands = json.loads((home / "children").read_text()) if (home / "children").exists() else []
    children = [subprocess.Popen(command, start_new_session=True).pid for command in commands]
    facts = {"arguments": arguments, "cwd": os.getcwd(), "pid": os.getpid(), "children": children}
    if stat.S_ISFIFO(os.fstat(0).st_mode):
        facts["stdin"], sys.stdin = sys.stdin.read(), open("/dev/tty")  # noqa: SIM115
    facts["python_path"] = os.environ.get("PYTHONPATH")
    with (home / "starts.jsonl").open("a") as log:
        log.write(json.dumps({**facts, "login": os.environ.get("FROM_LOGIN")}) + "\n")
    while (home / "slow").exists():
        time.sleep(0.02)
    options = dict(pairwise(arguments))
    if session := options.get("--session-id") or options.get("--resume"):
        talk = Transcript.root(home, session, time.time(), cwd=os.getcwd())
        if "--session-id" in options:
            talk.prompt(facts.get("stdin", "Hello")).reply()
        talk.run_as(os.getpid(), "idle")
    print("engine is up", flush=True)
    sys.stdin.read()
