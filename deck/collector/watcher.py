"""Tells which paths changed, as soon as the system does."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass

STEP_MS = 12  # the watcher wakes this often, and waits one more step for a burst to end


@dataclass
class Changed:
    paths: set[str]


@dataclass
class Watching:
    """The watch is in place, or with an error, is not."""

    error: str = ""


class Watcher:
    """`folders` says of each whether its subfolders are watched too."""

    def __init__(self, folders: Mapping[str, bool], tell: Callable[[Changed | Watching], None]) -> None:
        self.folders, self._tell = folders, tell
        self._stop = threading.Event()
        self._failed = False
        for deep in set(folders.values()):
            threading.Thread(target=self._watch, args=[deep], daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def _watch(self, deep: bool) -> None:
        import watchfiles

        announced, folders = False, [folder for folder in self.folders if self.folders[folder] == deep]
        try:
            for changes in watchfiles.watch(
                *folders, watch_filter=None, debounce=1, step=STEP_MS, stop_event=self._stop,
                rust_timeout=1000, yield_on_timeout=True, force_polling=False, recursive=deep,
            ):  # fmt: skip
                if not (announced or self._failed):
                    announced = True
                    self._tell(Watching())
                if changes:
                    self._tell(Changed({path for _, path in changes}))
        except Exception as error:
            self._failed = True
            self._tell(Watching(str(error) or type(error).__name__))
