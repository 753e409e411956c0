"""This machine's spend ledger."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

from deck.config.store import Store, StoreError, store_path
from deck.history.spend import cursors, queries, summing, tables
from deck.history.spend.entries import Entry, unpack_entry
from deck.history.spend.outcomes import Outcomes
from deck.history.spend.questions import Contents, Prepare, Query, Rows
from deck.history.spend.update import Progress, update
from deck.model.problems import Problem
from deck.sources.source import Listed, Source

T = TypeVar("T")

TIMEOUT = 60.0  # seconds. Another deck may be summing all of history


def ledger_store() -> Store:
    return Store(store_path("spend"), tables.MIGRATIONS, timeout=TIMEOUT)


class MemoryStore(Store):
    """Stands in for the ledger's file."""

    def __init__(self) -> None:
        super().__init__(store_path("spend"), tables.MIGRATIONS)
        self._db = self._memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._migrate(self._memory)

    def copy_file(self) -> bool:
        """Whether it could be read. On a full disk that takes doing without the log's shared memory."""
        for options in ("mode=ro", "immutable=1"):
            uri = f"{self.path.absolute().as_uri()}?{options}"
            with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as file:
                is_current = file.execute("PRAGMA user_version").fetchone()[0] == len(tables.MIGRATIONS)
                if is_current and file.execute("PRAGMA quick_check").fetchone()[0] == "ok":
                    file.backup(self._memory)
                    return True
        return False

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._memory as db:
            db.execute(begin)
            yield db


class Ledger:
    """If its file cannot be used, it goes on in memory with whatever can be read, and says so."""

    def __init__(self, store: Store | None = None) -> None:
        self.store = store or ledger_store()
        self.problem: Problem | None = None
        self._read: tuple[Mapping[str, Source], list[Listed]] | None = None

    @classmethod
    def holding(cls, entries: Iterable[Entry]) -> "Ledger":
        """One in memory, for what is no part of this machine's history."""
        with (store := MemoryStore()).write() as db:
            for entry in entries:
                tables.add_nameless(db, entry, reader=0, read_at=0, gone=False)
        return cls(store)

    def read(self, sources: Mapping[str, Source], listed: list[Listed], progress: Progress) -> None:
        """`listed` is every origin that the sources have."""
        self._read = None
        self._attempt(lambda: update(self.store, sources, listed, progress, correct=True))
        self._read = sources, listed

    def prepare(self, order: Prepare) -> Contents:
        def work() -> Contents:
            if order.tariffs is not None:
                with self.store.read() as db:
                    is_summed = summing.is_summed(db, tariffs := dict(order.tariffs))
                if not is_summed:
                    with self.store.write() as db:
                        summing.sum_up(db, tariffs)
            with self.store.read() as db:
                return queries.contents(db, with_ids=order.with_ids)

        contents = self._attempt(work)
        contents.problems += [self.problem] if self.problem else []
        return contents

    def query(self, query: Query) -> Rows:
        with self.store.read() as db:
            return queries.Selection(db, query).rows()

    def close(self) -> None:
        self.store.close()

    def _attempt(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except StoreError as error:
            self.store = memory = MemoryStore()
            loss = "New spend is counted, but not kept"
            if not memory.copy_file() and memory.path.exists() and memory.path.stat().st_size:
                loss = "Totals leave out any files that are gone"
                if self._read:
                    update(memory, *self._read, lambda done, total: None, correct=True)
            why = str(error).removeprefix(f"{memory.path} ").removesuffix(".")
            self.problem = Problem(str(memory.path), f"the spend ledger {why}. {loss}")
            return work()


def keep_spend(
    sources: Mapping[str, Source],
    listed: list[Listed],
    *,
    correct: bool = True,
    ready: Outcomes | None = None,
) -> list[Problem]:
    """Records what is new, for a caller that wants no totals."""
    with closing(ledger_store()) as store:
        try:
            update(store, sources, listed, lambda done, total: None, correct=correct, ready=ready)
        except StoreError as error:
            why = str(error).removeprefix(f"{store.path} ").removesuffix(".")
            return [Problem(str(store.path), f"the spend ledger {why}. New spend is not kept", minor=True)]
    return []


def find_agents(target: str) -> dict[str, set[str]]:
    """The agents with this id, or whose native id begins so, each with its descendants and itself."""
    with closing(ledger_store()) as store, store.read() as db:
        batches = summing.batches_of(summing.all_stored(db))
    found: dict[str, set[str]] = {}
    for stored in batches:
        batch = summing.open_batch(stored, {})[0]
        for agent in batch.agents():
            for above in batch.lineage(agent):
                if above == target or above.partition(":")[2].startswith(target):
                    found.setdefault(above, set()).add(agent)
    return {agent: own for agent, own in found.items() if target in (agent, agent.partition(":")[2])} or found


def forget(agents: Collection[str]) -> int:
    """Removes all that the ledger holds of them, and returns how many responses that was.

    A transcript that still exists is counted again when it is next read. Raises StoreError.
    """
    unwanted, responses, models = set(agents), set[object](), set[tuple[str, str]]()
    with closing(ledger_store()) as store:
        if not store.path.exists():
            return 0
        with store.write() as db:
            for stored in summing.all_stored(db):
                if (entry := unpack_entry(stored.entry)) is None:
                    continue
                rest = entry.without(unwanted)
                models |= rest.models()
                if rest == entry and entry.agents():  # an empty one's name may still tell of them
                    continue
                responses.update(one.key or one for one in entry.responses if one.agent in unwanted)
                responses.update(total for total in entry.totals if total[1].agent in unwanted)
                tables.remove(db, [stored.id])  # since the file's name may be the agent's
                if rest.claims:
                    tables.add_nameless(db, rest, reader=stored.reader, read_at=stored.read_at, gone=True)
            tables.drop_sums(db)
            db.execute("DELETE FROM models")
            db.executemany("INSERT INTO models VALUES (?, ?, NULL)", models)
        with suppress(sqlite3.Error), closing(sqlite3.connect(store.path)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or the log keeps it while any deck runs
    cursors.drop_all()
    return len(responses)
