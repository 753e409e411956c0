"""Remembers when processes were seen at a prompt, since no transcript says. It keeps no text."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from deck.config.store import AgentStore, Store, StoreError, store_path
from deck.model.observations import Asker, Observation, Presence
from deck.model.problems import Problem
from deck.model.status import PromptKind

MOST_PROMPTS = 20_000
SAVE_EVERY = 15.0  # seconds of a prompt that a deck loses at most, if it ends while the prompt shows
TIMEOUT = 0.5

_MIGRATIONS = [
    [
        """CREATE TABLE prompts (
            agent TEXT NOT NULL, shown REAL NOT NULL, until REAL NOT NULL, since REAL NOT NULL,
            started REAL NOT NULL, asker TEXT NOT NULL, kind TEXT, prompts INTEGER NOT NULL,
            certain INTEGER NOT NULL, moved_on INTEGER NOT NULL, PRIMARY KEY (agent, shown)
        )""",
        "CREATE INDEX prompts_by_end ON prompts (until)",
    ]
]
_SAVE = """INSERT INTO prompts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET until = max(until, excluded.until)"""
_PRUNE = "DELETE FROM prompts WHERE until <= (SELECT until FROM prompts ORDER BY until DESC LIMIT 1 OFFSET ?)"


class PromptLog(AgentStore):
    """When the store cannot be used, it remembers nothing and has a `problem`."""

    tables = ("prompts",)

    def __init__(self) -> None:
        self.problem: Problem | None = None
        self._store = Store(store_path("prompts"), _MIGRATIONS, timeout=TIMEOUT)
        self._showing: dict[str, tuple[float, Observation]] = {}  # by agent, each with when it was shown
        self._saved = self._looked = 0.0

    def note(self, t: float, found: Iterable[Observation]) -> None:
        """Call it after every look at the processes."""
        before, self._showing = self._showing, {}
        for seen in found:
            # A trust dialog belongs to no session, so no history would show it.
            if seen.presence is Presence.BLOCKED and seen.prompt_kind is not PromptKind.TRUST:
                shown, earlier = before.get(seen.agent, (0.0, None))
                if earlier != seen:
                    shown = seen.since if seen.since and not (earlier and earlier.since == seen.since) else t
                self._showing[seen.agent] = min(shown, t), seen
        # A prompt may have gone at any time in a long gap, as when the machine slept.
        gone_by = t if t - self._looked < SAVE_EVERY else self._looked
        self._looked = t
        if before != self._showing or (self._showing and not 0 <= t - self._saved < SAVE_EVERY):
            self._saved = t
            rows = [_row(*one, until=gone_by) for one in before.values()]
            self._save(rows + [_row(*one, until=t) for one in self._showing.values()])

    def recall(self, since: float, t: float, found: Iterable[Observation]) -> list[Observation]:
        """The start and the end of each prompt that ended since then, in order for each agent.

        `found` is what is seen now, at `t`. A prompt that the engine says is the same one has not ended.
        """
        if not os.path.exists(self._store.path):
            return []
        showing = {
            (seen.agent, seen.since) for seen in found if seen.presence is Presence.BLOCKED and seen.since
        }
        try:
            with self._store.read() as db:
                query = "SELECT * FROM prompts WHERE until >= ? AND until > shown ORDER BY agent, shown"
                rows = db.execute(query, [since]).fetchall()
            by_agent = (list(own) for _, own in groupby(rows, itemgetter(0)))
            return [seen for own in by_agent for seen in _observations(own, showing, t)]
        except (StoreError, ValueError, TypeError) as error:
            self._failed(error)
            return []

    def close(self) -> None:
        if self._showing:
            self._save([_row(*one, until=self._looked) for one in self._showing.values()])
        self._store.close()

    def _save(self, rows: list[tuple[object, ...]]) -> None:
        try:
            with self._store.write() as db:
                db.executemany(_SAVE, rows)
                db.execute(_PRUNE, [MOST_PROMPTS])
            self.problem = None
        except StoreError as error:
            self._failed(error)

    def _failed(self, error: Exception) -> None:
        self.problem = Problem(
            str(self._store.path), f"time at prompts is not remembered: {error}", minor=True
        )


def _row(shown: float, seen: Observation, *, until: float) -> tuple[object, ...]:
    kind = seen.prompt_kind and seen.prompt_kind.value
    how = seen.asker.value, kind, seen.prompts, seen.certain, seen.moved_on
    return seen.agent, shown, until, seen.since, seen.started, *how


def _observations(rows: list[Any], showing: set[tuple[str, float]], t: float) -> Iterator[Observation]:
    """Of one agent. Rows overlap where several decks saw one prompt."""
    end, last = 0.0, None
    for agent, shown, until, since, started, asker, kind, prompts, certain, moved_on in rows:
        if last and shown > end:
            yield Observation(agent, Presence.UNWATCHED, "", t=end)
            last = None
        if last != (since, asker, kind, prompts):
            last = since, asker, kind, prompts
            yield Observation(
                agent, Presence.BLOCKED, "deck saw a prompt",
                bool(certain), started=started, since=since, asker=Asker(asker), moved_on=bool(moved_on),
                prompt_kind=PromptKind(kind) if kind else None, prompts=prompts, t=shown,
            )  # fmt: skip
        end = max(end, t if (agent, since) in showing else until)
    yield Observation(rows[0][0], Presence.UNWATCHED, "", t=end)
