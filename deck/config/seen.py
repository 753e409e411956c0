"""Seen marks: how far the user has read, kept across restarts. Every call may raise StoreError."""

from collections.abc import Collection, Mapping

from deck.config.store import Store, store_path

FILE = "file"  # the kind of mark whose item is a path, and whose time is of the last change that was read

MIGRATIONS = [
    [
        "CREATE TABLE marks (kind TEXT NOT NULL, agent TEXT NOT NULL, item TEXT NOT NULL, t REAL NOT NULL,"
        " PRIMARY KEY (kind, agent, item)) WITHOUT ROWID"
    ]
]


class SeenMarks:
    """A mark is the time of the latest event that was seen, not the time of looking, so no clock matters."""

    def __init__(self) -> None:
        self._store = Store(store_path("seen"), MIGRATIONS)

    def of(self, kind: str, agent: str) -> dict[str, float]:
        """By item."""
        with self._store.read() as db:
            return dict(db.execute("SELECT item, t FROM marks WHERE kind = ? AND agent = ?", (kind, agent)))

    def advance(self, kind: str, agent: str, marks: Mapping[str, float]) -> None:
        """A mark never goes back, as it would in a replay, or when two decks disagree."""
        with self._store.write() as db:
            db.executemany(
                "INSERT INTO marks VALUES (?, ?, ?, ?)"
                " ON CONFLICT (kind, agent, item) DO UPDATE SET t = max(t, excluded.t)",
                [(kind, agent, item, t) for item, t in marks.items()],
            )

    def forget(self, agents: Collection[str]) -> None:
        self._store.forget("marks", agents)

    def close(self) -> None:
        self._store.close()
