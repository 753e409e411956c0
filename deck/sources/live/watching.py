"""Tells a hook whether a deck is watching this host. Each running collector shares a lock on one file."""

import fcntl
import os
from contextlib import suppress

from deck.config.paths import cache_folder, machine_key, make_private


def _path() -> str:
    return str(cache_folder() / f"watching-{machine_key()}.lock")


def announce_watching() -> None:
    """For as long as this process lives. If it fails, hooks just do not wait for deck."""
    with suppress(OSError):
        make_private(cache_folder())
        fcntl.flock(os.open(_path(), os.O_CREAT | os.O_RDONLY, 0o600), fcntl.LOCK_SH)


def is_watched() -> bool:
    with suppress(OSError), open(_path(), "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
