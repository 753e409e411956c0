"""Stores what the user has seen, of the inbox and of changed files, for every deck on this machine."""

from collections.abc import Mapping
from typing import NamedTuple

from deck.config.store import AgentStore, Store, store_path
from deck.present.inbox import SeenMark, SeenMarks

FIRST_RUN_SPAN = 86_400.0  # seconds of work with which the inbox starts
LONGEST_REACH = 7 * 86_400.0 - 600  # by itself, the inbox looks no further back for unseen work

_MIGRATIONS = [
    [
        "CREATE TABLE inbox (start REAL NOT NULL, cleared_until REAL NOT NULL)",
        """CREATE TABLE marks (
            serial INTEGER PRIMARY KEY AUTOINCREMENT, agent TEXT NOT NULL UNIQUE,
            item TEXT NOT NULL, until REAL NOT NULL, seen INTEGER NOT NULL)""",
        """CREATE TABLE files (
            agent TEXT NOT NULL, path TEXT NOT NULL, t REAL NOT NULL,
            PRIMARY KEY (agent, path)) WITHOUT ROWID""",
    ]
]


class MarkChanges(NamedTuple):
    start: float | None  # None before the first run
    marks: dict[str, SeenMark]


class SeenStore(AgentStore):
    """Every method may raise StoreError."""

    tables = ("files", "marks")

    def __init__(self) -> None:
        self._store = Store(store_path("seen"), _MIGRATIONS)
        self._position: tuple[float | None, int] = (None, 0)  # the store's start, and the last serial read

    def begin(self, now: float) -> None:
        """The first run fixes where the inbox starts."""
        with self._store.read() as db:
            has_begun = db.execute("SELECT 1 FROM inbox").fetchone()
        if not has_begun:
            self.write({}, now)

    def write(self, marks: dict[str, SeenMark], now: float) -> None:
        with self._store.write() as db:
            db.execute(
                "INSERT INTO inbox SELECT :start, :start WHERE NOT EXISTS (SELECT 1 FROM inbox)",
                {"start": now - FIRST_RUN_SPAN},
            )
            if unseen := [mark.until for mark in marks.values() if not mark.seen]:
                db.execute("UPDATE inbox SET cleared_until = min(cleared_until, ?)", (min(unseen),))
            db.executemany(
                "INSERT OR REPLACE INTO marks (agent, item, until, seen) VALUES (?, ?, ?, ?)",
                [(agent, *mark) for agent, mark in marks.items()],
            )

    def reach(self, now: float) -> float:
        """How far back there may be unseen work, as after a weekend away."""
        with self._store.read() as db:
            (cleared_until,) = db.execute("SELECT min(cleared_until) FROM inbox").fetchone()
        return max(cleared_until, now - LONGEST_REACH) if cleared_until is not None else now

    def note_cleared(self, until: float) -> None:
        """Nothing older is unseen. Only a deck that has read all the way back to `reach` can tell."""
        with self._store.write() as db:
            db.execute("UPDATE inbox SET cleared_until = ?", (until,))

    def read_changes(self) -> MarkChanges:
        """The marks that were written since the last call."""
        with self._store.read() as db:
            (start,) = db.execute("SELECT min(start) FROM inbox").fetchone()
            last = self._position[1] if start == self._position[0] else 0  # else it is a new file
            rows = db.execute(
                "SELECT serial, agent, item, until, seen FROM marks WHERE serial > ? ORDER BY serial", (last,)
            ).fetchall()
        self._position = start, rows[-1][0] if rows else last
        return MarkChanges(start, {agent: SeenMark(item, t, bool(seen)) for _, agent, item, t, seen in rows})

    def files_of(self, agent: str) -> dict[str, float]:
        """By path, the time of the last change that was read. It is the record's, so no clock matters."""
        with self._store.read() as db:
            return dict(db.execute("SELECT path, t FROM files WHERE agent = ?", (agent,)))

    def advance_files(self, agent: str, times: Mapping[str, float]) -> None:
        """A mark never goes back, as it would in a replay, or when two decks disagree."""
        with self._store.write() as db:
            db.executemany(
                "INSERT INTO files VALUES (?, ?, ?)"
                " ON CONFLICT (agent, path) DO UPDATE SET t = max(t, excluded.t)",
                [(agent, path, t) for path, t in times.items()],
            )


def apply_changes(marks: SeenMarks, changes: MarkChanges, now: float) -> bool:
    """Returns whether anything changed."""
    if marks.revision and not changes.marks and changes.start in (None, marks.start):
        return False
    marks.start = now - FIRST_RUN_SPAN if changes.start is None else changes.start
    marks.update(changes.marks)
    return True
