"""Numbers by key, in a temporary file, so that millions of them take little memory."""

import sqlite3
from collections.abc import Collection
from functools import cached_property

import msgspec

_SETTINGS = """
PRAGMA journal_mode = OFF; PRAGMA cache_size = -4000;
CREATE TABLE owners (key INTEGER PRIMARY KEY, owner INTEGER);
BEGIN;
"""


class KeyTable:
    """SQLite makes the file only when its cache is full, for this user alone, and unlinks it at once."""

    def __init__(self) -> None:
        self._owners: set[int] = set()
        self._is_lost = False

    def add(self, keys: Collection[int], owner: int) -> None:
        self._owners.add(owner)
        self._run("REPLACE INTO owners SELECT value, ? FROM json_each(?)", owner, keys=keys)

    def owners_of(self, keys: Collection[int]) -> set[int]:
        """If keys have been lost, as on a full disk, any owner may have had these."""
        rows = self._run("SELECT owner FROM json_each(?) JOIN owners ON owners.key = value", keys=keys)
        return set(self._owners) if self._is_lost else {owner for (owner,) in rows}

    def _run(self, query: str, *values: int, keys: Collection[int]) -> list[tuple[int]]:
        try:
            return self._db.execute(query, [*values, msgspec.json.encode(keys).decode()]).fetchall()
        except sqlite3.Error:
            self._is_lost = True
            return []

    @cached_property
    def _db(self) -> sqlite3.Connection:
        db = sqlite3.connect("", isolation_level=None)
        db.executescript(_SETTINGS)
        return db
