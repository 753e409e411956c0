"""Tells which paths changed, as soon as the system does."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

STEP_MS = 20  # the watcher wakes this often, and waits one more step for a burst to end


@dataclass
class Changed:
    paths: set[str]


@dataclass
class Watching:
    """The watch is in place, or with an error, is not."""

    error: str = ""


class Watcher:
    def __init__(self, folders: Sequence[str], tell: Callable[[Changed | Watching], None]) -> None:
        self.folders, self._tell = folders, tell
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        if folders:
            self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def _watch(self) -> None:
        import watchfiles

        announced = False
        try:
            for changes in watchfiles.watch(
                *self.folders, watch_filter=None, debounce=1, step=STEP_MS, stop_event=self._stop,
                rust_timeout=1000, yield_on_timeout=True, force_polling=False,
            ):  # fmt: skip
                if not announced:
                    announced = True
                    self._tell(Watching())
                if changes:
                    self._tell(Changed({path for _, path in changes}))
        except Exception as error:
            self._tell(Watching(str(error) or type(error).__name__))
