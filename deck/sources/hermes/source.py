import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from deck.model.bodies import Body
from deck.model.events import Event
from deck.model.observations import Observation
from deck.model.problems import Problem
from deck.sources.hermes import cron
from deck.sources.hermes.engine import HERMES
from deck.sources.hermes.liveness import observe_jobs
from deck.sources.hermes.session_rows import SESSION_ROWS
from deck.sources.hermes.store import STATE, Store
from deck.sources.live.processes import ProcessTable
from deck.sources.records import names_in
from deck.sources.session_rows import SessionRows
from deck.sources.source import Listing, Reading, Source, SourceError, bodies_among
from deck.sources.storage.archive import with_copies
from deck.sources.storage.database import ByPath, main_file_of

_SCHEDULE = (f"/cron/{cron.JOBS}", f"/cron/{cron.BEAT}")


class HermesSource(Source):
    """An origin is `state.db#SESSION`, `cron/jobs.json` with its ledger, or the ticker's heartbeat."""

    description = HERMES

    def watched(self) -> list[str]:
        return [folder for store in self.own_stores() for folder in (store.folder, store.cron)]

    def watches_below(self, folder: str) -> bool:
        """A home also holds Hermes's own installation, and every run's output."""
        return False

    def scan(self, problems: list[Problem]) -> Iterator[Listing]:
        return with_copies(self.engine, self._scan_stores(problems), problems)

    def _scan_stores(self, problems: list[Problem]) -> Iterator[Listing]:
        for store in self.own_stores():
            yield from store.schedule()
            try:
                yield from store.sessions()
            except SourceError as error:
                problems.append(Problem(store.state_path, str(error)))

    def touched(self, path: str) -> Iterator[Listing]:
        path = main_file_of(path)
        for store in list(self._stores.values()):
            if path == store.state_path:
                with suppress(SourceError):  # a scan reports it
                    yield from store.sessions(changed_only=True)
            elif store.cron in (path, os.path.dirname(path)):
                yield from store.schedule()

    def within(self, path: str) -> Iterator[Listing]:
        if os.path.isdir(path):
            store = self._store_of(os.path.join(path, STATE))
            yield from store.schedule()
        elif path.endswith((".db", *_SCHEDULE)):
            store = self._store_of(path)
            yield from (listing for listing in store.schedule() if listing.origin == path)
        else:
            return
        if not path.endswith(_SCHEDULE) and store.is_hermes():
            with suppress(SourceError):
                yield from store.sessions()

    def path_of(self, origin: str) -> str:
        return origin if origin.endswith(_SCHEDULE) else origin.rpartition(".db#")[0] + ".db"

    def session_rows(self, origin: str) -> SessionRows | None:
        path = self.path_of(origin)
        return None if path == origin else SessionRows(path, origin[len(path) + 1 :], SESSION_ROWS)

    def recognises(self, path: str) -> bool:
        return path.endswith(_SCHEDULE) or (path.endswith(".db") and self._store_of(path).is_hermes())

    def read(self, origin: str, cursor: bytes | None, *, bodies: bool = False) -> Reading:
        path = self.path_of(origin)
        store = self._store_of(path)
        if path != origin:
            return store.read_session(origin[len(path) + 1 :], bodies=bodies)
        return store.read_jobs() if path == store.jobs_path else store.read_ticker()

    def read_with_bodies(self, origin: str, cursor: bytes | None) -> Reading:
        return self.read(origin, cursor, bodies=True)

    def bodies(self, origin: str, events: list[Event]) -> list[Body]:
        return bodies_among(self.all_bodies(origin), events)

    def observe(self, processes: ProcessTable) -> list[Observation]:
        found = observe_jobs(self.own_stores(), processes)
        for store in self._stores.values():
            store.rest()
        return found

    def own_stores(self) -> list[Store]:
        roots = list(filter(os.path.isdir, self.roots))
        profiles = [
            f"{root}/profiles/{name}" for root in roots for name in sorted(names_in(f"{root}/profiles"))
        ]
        folders = dict.fromkeys(map(os.path.realpath, filter(os.path.isdir, roots + profiles)))
        return [self._store_of(f"{folder}/{STATE}") for folder in folders]

    def _store_of(self, path: str) -> Store:
        if path.endswith(_SCHEDULE):
            path = os.path.join(os.path.dirname(os.path.dirname(path)), STATE)
        return self._stores[path]

    @cached_property
    def _stores(self) -> ByPath[Store]:
        return ByPath(lambda path: Store(*os.path.split(path)))
