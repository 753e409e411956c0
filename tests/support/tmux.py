"""Real tmux servers on sockets of their own, with stand-ins for agents in their panes."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.claude import Transcript
from tests.support.running import DECK, until

# Prints its second argument, and then keeps every byte that it is typed, and shows it.
_RECORDER = r"""
import os, sys, tty
tty.setraw(0)
with open(sys.argv[1], "ab", buffering=0) as file:
    os.write(1, sys.argv[2].encode() + b"ready\r\n")
    while keys := os.read(0, 65536):
        file.write(keys)
        os.write(1, repr(keys)[2:-1].encode())
"""


def recorder(path, greeting="", *arguments):
    return [sys.executable, "-IS", "-c", _RECORDER, str(path), greeting, *arguments]


class Tmux:
    def __init__(self, environment=None):
        self.folder = Path(tempfile.mkdtemp(prefix="deck-"))  # a socket's path must be short
        self.socket, self._environment = str(self.folder / "socket"), environment
        self.argv = ["tmux", "-u", "-S", self.socket, "-f", "/dev/null"]

    def __call__(self, *words):
        command = [*self.argv, *map(str, words)]
        done = subprocess.run(
            command, capture_output=True, text=True, env=self._environment or dict(os.environ), timeout=30
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.rstrip("\n")

    def start(self, argv, size=(80, 12), how=()):
        """In a new session, or as `how` says. Returns the pane's id."""
        is_session, how = not how, how or ("new-session", "-x", size[0], "-y", size[1])
        start = [*how, "-d", "-P", "-F", "#{pane_id}", f"exec {shlex.join(map(str, argv))}"]
        if is_session:  # tmux 3.2 gives a new session its own size
            start += [";", "resize-window", "-x", size[0], "-y", size[1], ";", "set", "-wu", "window-size"]
        return self(*start)

    def deck(self, *arguments, size=(120, 36), how=()):
        """Its pane stays when it ends, and shows its status."""
        script = '"$@"; echo "ended with $?"; exec cat'
        return self.start(["sh", "-c", script, "sh", *DECK, *arguments], size, how)

    def agent(self, home, argv=None, session="root", status="idle", greeting="", **options):
        """A Claude Code session whose process is in a pane."""
        keys = self.folder / f"{session}.keys"
        pane = self.start(argv or recorder(keys, greeting), **options)
        if argv is None:
            self.shows(pane, "ready")
        talk = Transcript.root(home, session, start=time.time() - 60, cwd=str(home))
        talk.prompt(f"Work on {session}").reply()
        talk.pane, talk.pid, talk.typed = pane, int(self.fact(pane, "pane_pid")), keys.read_bytes
        talk.run_as(talk.pid, status)
        return talk

    def fact(self, pane, name):
        return self("display", "-p", "-t", pane, f"#{{{name}}}")

    def text(self, pane, *options):
        return self("capture-pane", "-p", "-t", pane, *options)

    def shows(self, pane, *texts):
        """Wait until all of them are on the screen together, and return that screen."""

        def showing():
            screen = self.text(pane)
            return all(text in screen for text in texts) and screen

        try:
            return until(showing)
        except AssertionError:
            raise AssertionError(f"{texts!r} never showed:\n{self.text(pane)}") from None

    def keys(self, pane, *keys):
        self("send-keys", "-t", pane, *keys)

    def raw(self, pane, data):
        self.keys(pane, "-H", *data.hex(" ").split())

    def arrangement(self):
        """All that a user would notice, were it to change."""
        layout = "#{session_name} #{session_grouped} #{window_id} #{window_active} #{window_layout} "
        panes = self("list-panes", "-a", "-F", layout + "#{pane_id} #{pane_active} #{window_zoomed_flag}")
        return panes, self("list-buffers"), self("show-environment", "-t", "$0")

    def clients(self):
        return self("list-clients", "-F", "#{client_pid}").split()

    def close(self):
        with suppress(AssertionError, psutil.Error):
            server = psutil.Process(int(self("display", "-p", "#{pid}")))
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        shutil.rmtree(self.folder)
