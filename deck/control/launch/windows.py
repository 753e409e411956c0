"""Opens a window in deck's own tmux session, on this machine."""

import os
import pwd
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from deck.config.interpreter import python_variables
from deck.control.launch.launches import SESSION
from deck.control.tmux import OLDEST, joined
from deck.model.problems import UserError
from deck.model.text import brief
from deck.sources.live.processes import tmux_program

COLUMNS, ROWS = 120, 40  # until someone attaches
_SCREEN_SETTINGS = ("ESCDELAY", "TEXTUAL_FPS")
_DEAD_NOTE = re.compile(r"^Pane is dead.*", re.MULTILINE)


def login_shell() -> str:
    with suppress(KeyError):
        return os.environ.get("SHELL") or pwd.getpwuid(os.getuid()).pw_shell or "/bin/sh"
    return "/bin/sh"


def _tmux(*commands: Sequence[str]) -> str:
    """On the server that deck runs in, or else the user's default one, which this starts if need be."""
    program = tmux_program(os.environ.get("TMUX", "")) or shutil.which("tmux")
    if not program:
        raise UserError("tmux is not installed there. deck needs {}.{} or later".format(*OLDEST))
    # A new server passes its environment on to all of the user's panes.
    own = (*_SCREEN_SETTINGS, *python_variables())
    try:
        done = subprocess.run(
            [program, "-u", *joined(*commands)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
            cwd="/",
            env={name: value for name, value in os.environ.items() if name not in own},
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise UserError("tmux did not answer") from None
    if done.returncode:
        raise UserError(f"tmux: {brief(done.stderr.decode(errors='replace'), 300)}")
    return done.stdout.decode(errors="replace")


class Window(NamedTuple):
    pane: str

    @classmethod
    def open(cls, title: str, argv: Sequence[str]) -> "Window":
        """It stays when its program ends, until `release`. `argv` has several words, so no shell reads it."""
        name = re.sub(r"[^\w -]+", " ", title).strip()[:24]  # tmux expands formats in a name
        # `cat` holds the place, so that the option which keeps the pane is set before the program can end.
        window = ["-d", "-P", "-F", "#{pane_id}", "-n", name or "agent", "--", "cat", "-"]
        try:
            said = _tmux(["new-window", "-t", f"={SESSION}:", *window])
        except UserError:
            said = _tmux(
                ["new-session", "-s", SESSION, "-x", str(COLUMNS), "-y", str(ROWS), *window],
                ["set", "-t", f"={SESSION}:", "destroy-unattached", "off"],
            )
        if not (found := re.search(r"^%\d+$", said, re.MULTILINE)):
            raise UserError(f"tmux opened no window: {brief(said)}")
        opened = cls(found[0])
        opened.run(argv)
        return opened

    def run(self, argv: Sequence[str]) -> None:
        """In place of what it runs now."""
        _tmux(
            ["set", "-p", "-t", self.pane, "remain-on-exit", "on"],
            ["respawn-pane", "-k", "-t", self.pane, "--", *argv],
        )

    @property
    def name(self) -> str:
        return brief(self._format("#{session_name}:#{window_index}"))

    @property
    def has_ended(self) -> bool:
        with suppress(UserError):
            return self._format("#{pane_dead}") != "0"
        return True

    def last_output(self) -> str:
        with suppress(UserError):
            text = _DEAD_NOTE.sub("", _tmux(["capture-pane", "-p", "-J", "-S", "-50", "-t", self.pane]))
            paragraph = re.split(r"\n\s*\n", text.strip())[-1]
            return brief(" ".join(paragraph.split())[-300:], 300)
        return ""

    def release(self) -> None:
        """From now on it closes with its program, unless the user's own options say otherwise."""
        with suppress(UserError):
            _tmux(["set", "-p", "-u", "-t", self.pane, "remain-on-exit"])

    def close(self) -> None:
        with suppress(UserError):
            _tmux(["kill-pane", "-t", self.pane])

    def _format(self, text: str) -> str:
        return _tmux(["display", "-p", "-t", self.pane, text]).strip()
