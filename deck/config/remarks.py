"""Remarks that have been typed and not yet sent, kept across restarts. Every call may raise StoreError."""

from collections.abc import Iterable

from deck.config.store import AgentStore, Store, store_path
from deck.present.review.remarks import Remark

MIGRATIONS = [
    [
        "CREATE TABLE remarks (agent TEXT NOT NULL, path TEXT NOT NULL, anchor TEXT NOT NULL, line INTEGER,"
        " quote TEXT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (agent, path, anchor))"
    ]
]


class RemarkStore(AgentStore):
    tables = ("remarks",)

    def __init__(self) -> None:
        self._store = Store(store_path("remarks"), MIGRATIONS)

    def of(self, agent: str) -> list[Remark]:
        with self._store.read() as db:
            rows = db.execute("SELECT path, anchor, line, quote, text FROM remarks WHERE agent = ?", (agent,))
            return [Remark(*row) for row in rows]

    def save(self, agent: str, remarks: Iterable[Remark]) -> None:
        """One with no text is deleted."""
        with self._store.write() as db:
            db.executemany(
                "REPLACE INTO remarks VALUES (?, ?, ?, ?, ?, ?)", [(agent, *remark) for remark in remarks]
            )
            db.execute("DELETE FROM remarks WHERE text = ''")
