"""The answers that any deck has sent on this host. It keeps one from going twice, and makes each a signal."""

import time
from collections.abc import Container

from deck.config.store import AgentStore, Store, store_path
from deck.model.events import HUMAN, Event, Receipt, Sent, Verb, key_of
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.records import modified_ns

LONGEST_COMMIT = 5.0  # seconds
KEPT = 90 * 86_400.0  # seconds

_MIGRATIONS = [
    [
        """CREATE TABLE answers (prompt TEXT PRIMARY KEY, engine TEXT NOT NULL, origin TEXT NOT NULL,
           agent TEXT NOT NULL, text TEXT NOT NULL, sent REAL NOT NULL, proven REAL, evidence TEXT)""",
        "CREATE INDEX answers_by_time ON answers (sent)",
    ]
]


class AnswerLog(AgentStore):
    """Its methods raise StoreError."""

    tables = ("answers",)

    def __init__(self) -> None:
        # A power cut that undoes a claim also ends the process that was asking.
        self._store = Store(store_path("answers"), _MIGRATIONS, sync=False)
        self._events: list[Event] = []
        self._stamp: object = None

    def has(self, prompt: str) -> bool:
        with self._store.read() as db:
            return bool(db.execute("SELECT 1 FROM answers WHERE prompt = ?", [prompt]).fetchone())

    def claim(self, prompt: str, *, engine: str, origin: str, agent: str, text: str) -> bool:
        """True for the first to ask, who alone may send. It is stored before anything is sent."""
        now = time.time()
        with self._store.write() as db:
            db.execute("DELETE FROM answers WHERE sent < ?", [now - KEPT])
            row = [prompt, engine, origin, agent, brief(text, SIGNAL_LIMIT), now]
            return bool(
                db.execute("INSERT OR IGNORE INTO answers VALUES (?,?,?,?,?,?,NULL,NULL)", row).rowcount
            )

    def withdraw(self, prompt: str) -> None:
        """Only when it is certain that nothing was sent."""
        with self._store.write() as db:
            db.execute("DELETE FROM answers WHERE prompt = ?", [prompt])

    def confirm(self, prompt: str, evidence: str) -> None:
        with self._store.write() as db:
            db.execute(
                "UPDATE answers SET proven = ?, evidence = ? WHERE prompt = ?",
                [time.time(), evidence, prompt],
            )

    def news(self, origins: Container[tuple[str, str]], version: object) -> list[Event] | None:
        """The events of all answers to calls in these origins, or None if they are as at the last call.

        An origin is named by its engine and its name. `version` changes when `origins` does.
        """
        path = str(self._store.path)
        stamp = modified_ns(path), modified_ns(f"{path}-wal"), version
        if stamp == self._stamp or not (stamp[0] or self._events):
            return None
        with self._store.read() as db:
            rows = db.execute("SELECT * FROM answers ORDER BY sent").fetchall()
        events: list[Event] = []
        for prompt, engine, origin, agent, text, sent, proven, evidence in rows:
            if (engine, origin) in origins:
                key = key_of(f"answer {prompt}")
                events.append(Sent(sent, agent, key, agent, Verb.ANSWER, text, HUMAN))
                if evidence:
                    events.append(Receipt(proven, agent, key, evidence))
        # A file's time changes before its write is committed, so a recent one is read again.
        is_settled = max(stamp[:2]) / 1e9 < time.time() - LONGEST_COMMIT
        before, self._events, self._stamp = self._events, events, stamp if is_settled else None
        return None if events == before else events
