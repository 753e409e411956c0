"""Works round two faults of psutil 7.2. No other module may use its private names."""

import psutil
from psutil import _psposix

from deck.config.machine import is_macos


def start_time(process: psutil.Process) -> float:
    """On macOS, `create_time` adds every correction of the clock since psutil was imported.

    The kernel's own figure is already a time of day there, never changes, and is the one that `ps` shows.
    """
    if is_macos():
        return float(process._proc.create_time(monotonic=True))  # type: ignore[attr-defined]
    return process.create_time()


def controlling_terminal(process: psutil.Process) -> str:
    """psutil lists the terminals once, and so misses every pane that opens later."""
    if found := process.terminal():
        return found
    # A release that has mended this may have no such cache.
    if clear := getattr(getattr(_psposix, "get_terminal_map", None), "cache_clear", None):
        clear()
    return process.terminal() or ""
