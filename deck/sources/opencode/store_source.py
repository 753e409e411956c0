"""Finds and reads the stores of OpenCode, or of a fork of it."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import ClassVar, TypeVar

from deck.config.file import Config
from deck.config.sections.opencode import Section
from deck.model.bodies import Body
from deck.model.events import Event
from deck.model.observations import Observation
from deck.model.problems import Problem
from deck.sources.live.processes import ProcessTable
from deck.sources.opencode.conversation import Conversation
from deck.sources.opencode.cursor import bodies_in, read_on
from deck.sources.opencode.json_store import JsonStore
from deck.sources.opencode.session_rows import SESSION_ROWS
from deck.sources.opencode.sqlite_store import SqliteStore, rows_of
from deck.sources.opencode.store import Rows, Store
from deck.sources.session_rows import SessionRows
from deck.sources.source import Listing, Reading, Source, SourceError
from deck.sources.storage.archive import is_only_kept, with_copies
from deck.sources.storage.database import Database, main_file_of, read_kept

T = TypeVar("T")

_SESSION_FILE = re.compile(r"(.*)/session/[^/]+/ses_\w+\.json")
_KILO_STORE = re.compile(r"/kilo(?:(?:-[\w.-]+)?\.db|/storage/.*)$")
STORAGE = "storage"


class StoreSource(Source):
    """An origin is a session: `DATABASE#SESSION`, or in the older store `SESSION_FILE#SESSION`."""

    conversation: ClassVar[type[Conversation]] = Conversation

    def __init__(self, environment: Mapping[str, str], config: Config) -> None:
        super().__init__(environment, config)
        self.roots = self.real_roots()
        self._stores: dict[str, Store] = {}  # by path, those that the user only named included
        self.own_stores: list[Store] = []
        self._discovered = False
        self._database_name = re.compile(rf"{self.engine}(-[\w.-]+)?\.db")
        states = (environment.get("XDG_STATE_HOME", ""), os.path.join(self.home, ".local", "state"))
        self.state_folders = [
            os.path.join(one, self.engine) for one in dict.fromkeys(states) if os.path.isabs(one)
        ]

    def settings(self) -> Section:
        return self.config.get(Section)

    def default_roots(self) -> list[str]:
        folders = list(filter(os.path.isabs, super().default_roots()))
        chosen = self.environment.get(f"{self.engine.upper()}_DB", ":memory:") or ":memory:"
        return folders if chosen == ":memory:" else [*folders, os.path.join(folders[0], chosen)]

    def watched(self) -> list[str]:
        folders = [os.path.dirname(store.path) for store in self.own_stores]
        folders += [root for root in self.roots if root not in self._stores]
        logs = [os.path.join(os.path.dirname(store.path), "log") for store in self.own_stores]
        # Beside a database, the older store is a leftover, and can have more folders than may be watched.
        older = [] if any(isinstance(store, SqliteStore) for store in self.own_stores) else self.own_stores
        return list(dict.fromkeys([*folders, *logs, *(store.path for store in older)]))

    def watches_below(self, folder: str) -> bool:
        """The data folder also holds snapshots and work trees of whole projects."""
        return isinstance(self._stores.get(folder), JsonStore)

    def scan(self, problems: list[Problem]) -> Iterator[Listing]:
        self._discover(problems)
        for store in self.own_stores:
            try:
                store.refresh(thorough=True)
            except SourceError as error:
                problems.append(Problem(store.path, str(error)))
            if store.problem:
                problems.append(Problem(store.path, store.problem))
            store.news()
        # A copy, as the caller may pause between two, and the stores move on.
        listings = [listing for store in self.own_stores for listing in self._listings(store)]
        return self._without_moved(with_copies(self.engine, iter(listings), problems))

    def _without_moved(self, listings: Iterator[Listing]) -> Iterator[Listing]:
        """A session with several copies is read from the latest, and from none while a store has it."""
        kept: dict[str, Listing] = {}
        for listing in listings:
            if not is_only_kept(listing):
                yield listing
            elif not self._is_stored(session := listing.origin.rpartition("#")[2]):
                kept[session] = max(listing, kept.get(session, listing), key=lambda one: one.modified)
        yield from kept.values()

    def _is_stored(self, session: str, *, but: Store | None = None) -> bool:
        return any(session in store.entries for store in self.own_stores if store is not but)

    def session_rows(self, origin: str) -> SessionRows | None:
        file, _, session = origin.rpartition("#")
        return None if _SESSION_FILE.fullmatch(file) else SessionRows(file, session, SESSION_ROWS)

    def touched(self, path: str) -> Iterator[Listing]:
        file, _, session = path.rpartition("#")
        if session.startswith("ses_") and (store := self._store_of(file)):
            if session in store.entries:
                yield store.entries[session].listing
            return
        path = main_file_of(path)
        if path not in self._stores and (path in self.roots or os.path.dirname(path) in self.roots):
            self._discover([])
        for store in list(self._stores.values()):
            if isinstance(store, JsonStore) and (path + os.sep).startswith(store.path + os.sep):
                store.touch(path)
            elif path == store.path:
                store.refresh()
            for name, listing in store.news().items():
                if not self._superseded(store, name):
                    yield listing

    def within(self, path: str) -> Iterator[Listing]:
        seen: set[str] = set()
        for file in [path] if os.path.isfile(path) else _stores_below(path, self._database_name):
            store = self._store_of(file) if os.path.isfile(file) else self._open(file)
            with suppress(FileNotFoundError, SourceError):
                if store and (isinstance(store, JsonStore) or self.recognises(file)):
                    store.refresh(thorough=True)
                    for name, entry in list(store.entries.items()):
                        imported = isinstance(store, JsonStore) and name in seen
                        if entry.listing.origin.startswith(path) and not imported:
                            yield entry.listing
                    seen.update(store.entries)

    def path_of(self, origin: str) -> str:
        return origin.rpartition("#")[0]

    def recognises(self, path: str) -> bool:
        """Kilo has the same tables, so outside the roots only a store's name tells whose it is."""
        owner = "kilo" if _KILO_STORE.search(path) else "opencode"
        is_own = owner == self.engine or path in self.roots
        store = self._store_of(path) if is_own else None
        return store is not None and (
            not isinstance(store, SqliteStore) or store.listed or store.recognised()
        )

    def read(self, origin: str, cursor: bytes | None) -> Reading:
        return self._read_rows(
            origin, lambda rows: read_on(self.description, self.conversation, rows, origin, cursor)
        )

    def read_with_bodies(self, origin: str, cursor: bytes | None) -> Reading:
        return self._read_rows(
            origin,
            lambda rows: read_on(self.description, self.conversation, rows, origin, cursor, bodies=True),
        )

    def bodies(self, origin: str, events: list[Event]) -> list[Body]:
        return self._read_rows(origin, lambda rows: bodies_in(self.description, rows, events))

    def observe(self, processes: ProcessTable) -> list[Observation]:
        if not self._discovered:
            self._discover([])
        try:
            return super().observe(processes)
        finally:
            for store in self._stores.values():
                store.rest()

    def databases(self) -> list[Database]:
        self._discover([])
        return [store.database for store in self.own_stores if isinstance(store, SqliteStore)]

    def _discover(self, problems: list[Problem]) -> None:
        """Databases come first: they supersede the older store."""
        databases, older = [], []
        for root in self.roots:
            try:
                names = sorted(os.listdir(root))
            except FileNotFoundError:
                continue
            except NotADirectoryError:
                if os.path.exists(root):
                    databases.append(root)
                continue
            except OSError as error:
                problems.append(Problem(root, f"cannot be listed: {error.strerror}"))
                continue
            databases += [os.path.join(root, name) for name in names if self._database_name.fullmatch(name)]
            if os.path.isdir(os.path.join(root, STORAGE, "session")):
                older.append(os.path.join(root, STORAGE))
        paths = dict.fromkeys(map(os.path.realpath, [*databases, *older]))
        self.own_stores, self._discovered = list(map(self._open, paths)), True

    def _open(self, path: str) -> Store:
        if path not in self._stores:
            if os.path.isdir(path) and not self._database_name.fullmatch(os.path.basename(path)):
                self._stores[path] = JsonStore(path, lambda name: self._superseded(self._stores[path], name))
            else:
                self._stores[path] = SqliteStore(path)
        return self._stores[path]

    def _store_of(self, file: str) -> Store | None:
        if file in self._stores:
            return self._stores[file]
        if older := _SESSION_FILE.fullmatch(file):
            return self._open(older[1]) if os.path.isdir(older[1]) else None
        return self._open(file) if os.path.isfile(file) else None

    def _read_rows(self, origin: str, work: Callable[[Rows], T]) -> T:
        file, _, session = origin.rpartition("#")
        store = self._store_of(file)
        if store and not self._superseded(store, session):
            with suppress(FileNotFoundError):
                return store.read(session, work)
        if self._is_stored(session, but=store):
            raise FileNotFoundError(origin)
        return read_kept(origin, lambda db: work(rows_of(db, session)))

    def _listings(self, store: Store) -> list[Listing]:
        return [entry.listing for name, entry in store.entries.items() if not self._superseded(store, name)]

    def _superseded(self, store: Store, session: str) -> bool:
        """A session that is in several stores is read from the one with its latest update."""
        if len(self.own_stores) < 2 or store not in self.own_stores:
            return False
        updates = {
            other: other.entries[session].updated for other in self.own_stores if session in other.entries
        }
        updates.setdefault(store, -1.0)
        return store is not max(updates, key=updates.__getitem__)


def _stores_below(folder: str, database_name: re.Pattern[str]) -> Iterator[str]:
    for place, folders, files in os.walk(folder):
        yield from (os.path.join(place, name) for name in sorted(files) if database_name.fullmatch(name))
        if os.path.basename(place) == STORAGE and "session" in folders:
            folders.clear()
            yield place
