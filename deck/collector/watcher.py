"""Tells which paths changed, as soon as the system does."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf

STEP_MS = 12  # the watcher wakes this often, and waits one more step for a burst to end
CALM_AFTER, CALM_STEP_MS = 60.0, 40  # seconds with no change. Waking is most of what idling costs


@dataclass
class Changed:
    paths: set[str]


@dataclass
class WatchStatus:
    """The file watch has started, or has failed with `error`."""

    error: str = ""


class Watcher:
    """`folders` says of each whether its subfolders are watched too."""

    def __init__(self, folders: Mapping[str, bool], tell: Callable[[Changed | WatchStatus], None]) -> None:
        self.folders, self._tell = folders, tell
        self._stop = threading.Event()
        self._failed = False
        for deep in set(folders.values()):
            threading.Thread(target=self._watch, args=[deep], daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def _watch(self, deep: bool) -> None:
        from watchfiles._rust_notify import RustNotify  # documented, and unlike `watch` it can change step

        # macOS tells of real paths whatever it was given, so every system is given those.
        real = {folder: os.path.realpath(folder) for folder in self.folders if self.folders[folder] == deep}
        try:
            with RustNotify(sorted(set(real.values())), False, False, 0, deep, False) as notify:
                if not self._failed:
                    self._tell(WatchStatus())
                last_activity = -inf
                while not self._stop.is_set():
                    step = CALM_STEP_MS if time.monotonic() > last_activity + CALM_AFTER else STEP_MS
                    if isinstance(changes := notify.watch(1, step, 1000, self._stop), set):
                        last_activity = time.monotonic()
                        self._tell(Changed(as_named({path for _, path in changes}, real)))
        except Exception as error:
            self._failed = True
            self._tell(WatchStatus(str(error) or type(error).__name__))


def as_named(paths: set[str], real: Mapping[str, str]) -> set[str]:
    """Rewrites real paths to start with the watched folder's own name. `real` maps folders to real paths."""
    return {
        folder + path.removeprefix(target)
        for folder, target in real.items()
        for path in paths
        if (path + os.sep).startswith(target + os.sep)
    }
