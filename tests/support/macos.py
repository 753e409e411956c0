"""Puts macOS's behaviour into a Python process on Linux.

- deck finds no /proc, nor does a shell script that it runs.
- psutil's list of terminals was made before any pane opened.
- The clock has been corrected since psutil was imported, which moves `create_time`.
- The file watch reports real paths, and nothing of a write to a file that is still open.
"""

import builtins
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from psutil import _pslinux, _psposix
from watchfiles import _rust_notify

DRIFT = 7.0
MODIFIED = 2
STARTUP = """\
import sys
sys.path.append({root!r})
from tests.support.macos import simulate
sys.path.pop()
simulate(setattr)
"""


def simulate_here_and_in_children(monkeypatch, folder):
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(STARTUP.format(root=str(Path(__file__).parents[2])))
    monkeypatch.setenv("PYTHONPATH", str(folder))
    simulate(monkeypatch.setattr)


def simulate(patch):
    uname = os.uname
    patch(os, "uname", lambda: os.uname_result(("Darwin", *uname()[1:])) if _deck_asks() else uname())
    for module, name in ((builtins, "open"), (os, "readlink"), (os.path, "exists")):
        patch(module, name, _without_proc(getattr(module, name)))
    patch(subprocess.Popen, "__init__", _scripts_without_proc(subprocess.Popen.__init__))
    patch(_pslinux.Process, "create_time", _drifting(_pslinux.Process.create_time))
    patch(_psposix, "get_terminal_map", _StaleTerminals(_psposix.get_terminal_map.__wrapped__))
    patch(_rust_notify, "RustNotify", _like_fsevents(_rust_notify.RustNotify))


def _deck_asks():
    return sys._getframe(2).f_globals.get("__name__", "").startswith("deck.")


def _without_proc(function):
    def hidden(path, *arguments, **options):
        if isinstance(path, str) and path.startswith("/proc/") and _deck_asks():
            path = f"/no{path}"
        return function(path, *arguments, **options)

    return hidden


def _scripts_without_proc(start):
    def hidden(self, args, *arguments, **options):
        if isinstance(args, list | tuple):
            args = [word.replace("/proc/", "/no/proc/") if isinstance(word, str) else word for word in args]
        start(self, args, *arguments, **options)

    return hidden


def _drifting(create_time):
    boot = psutil.boot_time()
    return lambda self, monotonic=False: boot + create_time(self, monotonic=True) + DRIFT * (not monotonic)


class _StaleTerminals:
    def __init__(self, list_terminals):
        self._list, self._terminals = list_terminals, {}

    def __call__(self):
        if self._terminals is None:
            self._terminals = self._list()
        return self._terminals

    def cache_clear(self):
        self._terminals = None


def _like_fsevents(inotify):
    class FSEvents:
        def __init__(self, *arguments):
            self._notify, self._unclosed = inotify(*arguments), set()

        def __enter__(self):
            return self

        def __exit__(self, *error):
            self._notify.close()

        def watch(self, debounce, step, timeout, stop):
            found = self._notify.watch(debounce, step, min(timeout, 100), stop)
            changes = (
                {(kind, os.path.realpath(path)) for kind, path in found} if isinstance(found, set) else set()
            )
            changes |= self._unclosed
            self._unclosed = {(kind, path) for kind, path in changes if kind == MODIFIED and _is_open(path)}
            return changes - self._unclosed or "timeout"

    return FSEvents


def _is_open(path):
    """In the test's own process, which plays the engines, and is the collector or an ancestor of it."""
    process = psutil.Process()
    for one in (process, *process.parents()[:1]):
        with suppress(psutil.Error):
            if any(file.path == path and file.mode != "r" for file in one.open_files()):
                return True
    return False
