"""Which rows of an engine's database make up one session. The archive keeps those, and no others."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from deck.sources.source import SourceError
from deck.sources.storage.archive import find_copy
from deck.sources.storage.compression import open_content

T = TypeVar("T")


class Use(Enum):
    OWN = auto()
    SHARED = auto()  # it may outlast the session, so it is restored only if it is missing
    CONTEXT = auto()  # another session's, which reading needs. It is never restored


class RowSet(NamedTuple):
    table: str
    where: str  # SQL, in which ?1 is the session
    use: Use = Use.OWN


class SessionRows(NamedTuple):
    path: str  # of the database
    session: str
    rows: Sequence[RowSet]  # rows that others refer to come first. A table that a store lacks is skipped


def read_kept(origin: str, work: Callable[[sqlite3.Connection], T]) -> T:
    """Runs `work` on the session's copy, which is unpacked in memory. Raises FileNotFoundError."""
    with open_content(find_copy(origin)) as (file, _), closing(sqlite3.connect(":memory:")) as db:
        try:
            db.deserialize(file.read())
            return work(db)
        except sqlite3.Error as error:
            raise SourceError(f"its copy in the archive cannot be read: {error}") from None
