"""The roots that engines' processes were seen to use, kept so that their sessions outlast the process."""

import os
from collections import defaultdict
from contextlib import closing

from deck.config.store import Store, store_path

_MIGRATIONS = [["CREATE TABLE roots (engine TEXT, path TEXT, PRIMARY KEY (engine, path))"]]


def found_roots() -> dict[str, list[str]]:
    """By engine, those that still exist. Raises StoreError."""
    found = defaultdict(list)
    with closing(Store(store_path("roots"), _MIGRATIONS)) as store, store.read() as db:
        for engine, path in db.execute("SELECT engine, path FROM roots ORDER BY path"):
            if os.path.exists(path):
                found[engine].append(path)
    return found


def keep_root(engine: str, path: str) -> None:
    """Raises StoreError."""
    with closing(Store(store_path("roots"), _MIGRATIONS)) as store, store.write() as db:
        db.execute("INSERT OR IGNORE INTO roots VALUES (?, ?)", [engine, path])
