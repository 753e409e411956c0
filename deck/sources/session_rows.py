"""Which rows of an engine's database make up one session. The archive keeps those, and no others."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple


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
