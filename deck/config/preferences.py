"""Stores agents' names, pins and hidden marks, for every deck on this machine."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from deck.config.store import AgentStore, Store, store_path
from deck.model.agent import Agent
from deck.model.observations import Terminal, in_same_pane
from deck.model.preferences import Preference
from deck.model.status import PromptKind

PENDING_FOR = 7 * 86_400.0  # seconds

_MIGRATIONS = [
    [
        """CREATE TABLE preferences (
            agent TEXT PRIMARY KEY, name TEXT NOT NULL DEFAULT '',
            pinned INTEGER NOT NULL DEFAULT 0, hidden INTEGER NOT NULL DEFAULT 0)""",
        """CREATE TABLE pending_names (
            host TEXT NOT NULL, tty TEXT NOT NULL, pane TEXT NOT NULL, started REAL NOT NULL,
            name TEXT NOT NULL, stored REAL NOT NULL)""",
    ]
]


class PendingName(NamedTuple):
    """For an agent that was started before its engine gave it an id."""

    host: str
    terminal: Terminal
    name: str


class PreferenceStore(AgentStore):
    """Every method may raise StoreError."""

    tables = ("preferences",)

    def __init__(self) -> None:
        self._store = Store(store_path("preferences"), _MIGRATIONS)

    def read(self) -> dict[str, Preference]:
        with self._store.read() as db:
            rows = db.execute("SELECT agent, name, pinned, hidden FROM preferences").fetchall()
        return {agent: Preference(name, bool(pinned), bool(hidden)) for agent, name, pinned, hidden in rows}

    def change(
        self,
        agents: Iterable[str],
        *,
        name: str | None = None,
        pinned: bool | None = None,
        hidden: bool | None = None,
    ) -> None:
        """Only the fields that are given, so that another deck's change to the others stands."""
        with self._store.write() as db:
            for agent in agents:
                db.execute("INSERT OR IGNORE INTO preferences (agent) VALUES (?)", (agent,))
                db.execute(
                    "UPDATE preferences SET name = coalesce(?, name), pinned = coalesce(?, pinned),"
                    " hidden = coalesce(?, hidden) WHERE agent = ?",
                    (name, pinned, hidden, agent),
                )
            db.execute("DELETE FROM preferences WHERE name = '' AND NOT pinned AND NOT hidden")

    def add_pending(self, pending: PendingName) -> None:
        host, terminal, name = pending
        with self._store.write() as db:
            db.execute("DELETE FROM pending_names WHERE stored < ?", (time.time() - PENDING_FOR,))
            db.execute(
                "INSERT INTO pending_names VALUES (?, ?, ?, ?, ?, ?)",
                (host, terminal.tty, terminal.tmux_pane, terminal.started, name, time.time()),
            )

    def read_pending(self) -> list[PendingName]:
        with self._store.read() as db:
            rows = db.execute("SELECT host, tty, pane, started, name FROM pending_names").fetchall()
        return [
            PendingName(host, Terminal(started=started, tty=tty, tmux_pane=pane), name)
            for host, tty, pane, started, name in rows
        ]

    def assign(self, pending: PendingName, agent: str) -> None:
        """Unless another deck already has."""
        with self._store.write() as db:
            key = pending.host, pending.terminal.tty, pending.terminal.started
            if db.execute("DELETE FROM pending_names WHERE (host, tty, started) = (?, ?, ?)", key).rowcount:
                db.execute("INSERT OR IGNORE INTO preferences (agent) VALUES (?)", (agent,))
                db.execute(
                    "UPDATE preferences SET name = ? WHERE agent = ? AND name = ''", (pending.name, agent)
                )


def match_pending_names(
    names: Iterable[PendingName], roots: Iterable[Agent]
) -> list[tuple[PendingName, str]]:
    """Each name whose agent has appeared, with that agent's id."""
    living = [root for root in roots if root.terminal and root.asks is not PromptKind.TRUST]
    return [
        (pending, root.id)
        for pending in names
        for root in living
        if root.host == pending.host and in_same_pane(pending.terminal, root.terminal)
    ]
