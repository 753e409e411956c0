"""This machine's spend ledger."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

from deck.config.store import Store, StoreError, store_path
from deck.history.spend import cursors, selection, sums, tables
from deck.history.spend.agents import Agents
from deck.history.spend.entries import Entry, unpack_entry
from deck.history.spend.messages import Contents, LedgerOrder, Prepare, Query, Rows
from deck.history.spend.outcomes import Outcomes
from deck.history.spend.schema import MIGRATIONS
from deck.history.spend.segments import Packed, Packer, tie_of
from deck.history.spend.update import Progress, update
from deck.model.problems import Problem
from deck.sources.source import Listed, Source

T = TypeVar("T")

TIMEOUT = 60.0  # seconds. Another deck may be summing all of history


class LedgerStore(Store):
    def __init__(self) -> None:
        # What a power cut undoes is read again.
        super().__init__(store_path("spend"), MIGRATIONS, timeout=TIMEOUT, sync=False)

    def _convert(self, db: sqlite3.Connection) -> None:
        tables.convert_entries(db)


class MemoryStore(LedgerStore):
    """Stands in for the ledger's file."""

    def __init__(self) -> None:
        super().__init__()
        self._db = self._memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._migrate(self._memory)

    def copy_file(self) -> bool:
        """Whether it could be read. On a full disk that takes doing without the log's shared memory."""
        for options in ("mode=ro", "immutable=1"):
            uri = f"{self.path.absolute().as_uri()}?{options}"
            with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as file:
                is_readable = 0 < file.execute("PRAGMA user_version").fetchone()[0] <= len(MIGRATIONS)
                if is_readable and file.execute("PRAGMA quick_check").fetchone()[0] == "ok":
                    file.backup(self._memory)
                    self._migrate(self._memory)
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
        self.store = store or LedgerStore()
        self.problem: Problem | None = None
        self._read: tuple[Mapping[str, Source], list[Listed]] | None = None

    @classmethod
    def holding(cls, entries: Iterable[Entry]) -> "Ledger":
        """One in memory, for what is no part of this machine's history."""
        with (store := MemoryStore()).write() as db:
            for entry in entries:
                tables.add_nameless(db, Packed.of(entry), reader=0, read_at=0, gone=False)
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
                    is_summed = sums.is_summed(db, tariffs := dict(order.tariffs))
                if not is_summed:
                    with self.store.write() as db:
                        sums.sum_up(db, tariffs)
            with self.store.read() as db:
                return selection.contents(db, with_ids=order.with_ids)

        contents = self._attempt(work)
        contents.problems += [self.problem] if self.problem else []
        return contents

    def query(self, query: Query) -> Rows:
        with self.store.read() as db:
            return selection.Selection(db, query).rows()

    def answer(self, order: LedgerOrder) -> Contents | Rows:
        return self.query(order) if isinstance(order, Query) else self.prepare(order)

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
            self.problem = _problem(memory, error, loss)
            return work()


def _problem(store: Store, error: StoreError, loss: str, *, minor: bool = False) -> Problem:
    why = str(error).removeprefix(f"{store.path} ").removesuffix(".")
    return Problem(str(store.path), f"the spend ledger {why}. {loss}", minor=minor)


def keep_spend(
    sources: Mapping[str, Source],
    listed: list[Listed],
    *,
    correct: bool = True,
    ready: Outcomes | None = None,
) -> list[Problem]:
    """Records what is new, for a caller that wants no totals."""
    with closing(LedgerStore()) as store:
        try:
            update(store, sources, listed, lambda done, total: None, correct=correct, ready=ready)
        except StoreError as error:
            return [_problem(store, error, "New spend is not kept", minor=True)]
    return []


def find_agents(target: str) -> dict[str, set[str]]:
    """The agents with this id, or whose native id begins so, each with its descendants and itself."""
    found: dict[str, set[str]] = {}
    with closing(LedgerStore()) as store, store.read() as db:
        agents = Agents(db)
        for agent in agents.near(target):
            for above in agents.lineage(agent):
                if above == target or above.partition(":")[2].startswith(target):
                    found.setdefault(above, set()).add(agent)
    return {agent: own for agent, own in found.items() if target in (agent, agent.partition(":")[2])} or found


def forget(agents: Collection[str]) -> int:
    """Removes all that the ledger holds of them, and returns how many responses that was.

    A transcript that still exists is counted again when it is next read. Raises StoreError.
    """
    unwanted, responses = set(agents), set[object]()
    with closing(LedgerStore()) as store:
        if not store.path.exists():
            return 0
        with store.write() as db:
            for origin in _origins_naming(db, unwanted):
                responses |= _remove_from(db, origin, unwanted)
            tables.drop_sums(db)
            db.execute("DELETE FROM models")
            entries = (unpack_entry(content) for (content,) in db.execute("SELECT content FROM contents"))
            models = {model for entry in entries if entry for model in entry.models()}
            db.executemany("INSERT INTO models VALUES (?, ?, NULL)", models)
        with suppress(sqlite3.Error), closing(sqlite3.connect(store.path)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or the log keeps it while any deck runs
    cursors.drop_all()
    return len(responses)


def _origins_naming(db: sqlite3.Connection, agents: set[str]) -> set[int]:
    """Also those that name no agent, since their own names may."""
    rows = db.execute("SELECT id, agents.name, parent FROM origins LEFT JOIN agents ON origin = id")
    return {origin for origin, name, parent in rows if name is None or name in agents or parent in agents}


def _remove_from(db: sqlite3.Connection, origin: int, agents: set[str]) -> set[object]:
    """Returns what tells their responses apart. The rest loses its file's name, which may be the agent's."""
    rows = [row for row in tables.agents_of(db, origin) if row.name not in agents]
    rows = [row._replace(rank=None, parent=None) if row.parent in agents else row for row in rows]
    rest, removed = Packer.of_outline(rows), set[object]()
    for entry in tables.entries_of(db, origin):
        removed.update(tie_of(one) for one in entry.responses if one.agent in agents)
        removed.update(pair for pair in entry.totals if pair[1].agent in agents)
        rest.entry.responses += [one for one in entry.responses if one.agent not in agents]
        rest.entry.totals += [pair for pair in entry.totals if pair[1].agent not in agents]
        rest.seal()
    reader, read_at = db.execute("SELECT reader, read_at FROM origins WHERE id = ?", [origin]).fetchone()
    tables.remove(db, origin)
    if (packed := rest.finish()).segments:
        tables.add_nameless(db, packed, reader=reader, read_at=read_at, gone=True)
    return removed
