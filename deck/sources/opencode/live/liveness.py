"""Joins what the processes suggest with what the servers say."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from deck.model.events import agent_id
from deck.model.observations import Observation, Presence, Terminal
from deck.model.problems import Problem
from deck.sources.live.liveness import Liveness
from deck.sources.live.processes import ProcessTable
from deck.sources.opencode.live.owners import Matcher, Process, Processes
from deck.sources.opencode.live.owners_v2 import MatcherV2
from deck.sources.opencode.live.prompts import ServerState, limited, mark_blocked
from deck.sources.opencode.sqlite_store import SqliteStore
from deck.sources.opencode.store import Store
from deck.sources.opencode.store_source import StoreSource

if TYPE_CHECKING:
    from deck.sources.opencode.live.server import Server
    from deck.sources.opencode.live.service import Service


class OpenCodeLiveness(Liveness[StoreSource]):
    def __init__(self, source: StoreSource) -> None:
        super().__init__(source)
        self._processes = Processes(self.engine)
        self._matchers: dict[Store, Matcher] = {}
        self._matchers_v2: dict[Store, MatcherV2] = {}
        self._service: Service | None = None
        self._askers: set[str] = set()  # children that have had an observation of their own
        self.servers: list[Server] = []
        if configured := source.settings().servers:
            from deck.sources.opencode.live import server

            self.servers = [server.Server(settings, source.environment) for settings in configured]

    def observe(self, processes: ProcessTable) -> list[Observation]:
        for server in self.servers:
            server.look(self.source.wake)
        stores = self.source.own_stores
        living = self._processes.living(processes) if stores else []
        found: dict[str, Observation] = {}
        self._follow_service([process.terminal for process in living if process.is_service])
        for store in reversed(stores):  # so that a database has the last word on an imported session
            users = [process for process in living if _uses(process, store)]
            if older := [process for process in users if not (process.is_service or process.is_private)]:
                if store not in self._matchers:
                    self._matchers[store] = Matcher(store, self.engine)
                found.update(self._matchers[store].observe(older))
            if isinstance(store, SqliteStore) and (servers := [one for one in users if one.serves]):
                found.update(self._observe_v2(store, servers, living))
        for server in self.servers:
            _apply_server_state(self.engine.name, server.state, stores, found)
        # A child that simply left the list after its prompt or wait would be taken for dead.
        askers = self._askers.union(found)
        roots = {name: root for name in askers if (root := _root_of(name, stores)) != name}
        self._askers = {name for name, root in roots.items() if root in found}
        for name in roots.keys() - found.keys():
            found[name] = Observation(
                agent_id(self.engine.name, name), Presence.UNSEEN, "it runs where its parent does"
            )
        rest = [self.of_the_rest(Presence.GONE, f"no {self.engine.name} process fits it")] if stores else []
        return [found[name] for name in sorted(found)] + rest

    def blind_spots(self) -> list[Problem]:
        return [client.problem for client in (*self.servers, self._service) if client and client.problem]

    def _observe_v2(
        self, store: SqliteStore, servers: list[Process], living: list[Process]
    ) -> dict[str, Observation]:
        if store not in self._matchers_v2:
            self._matchers_v2[store] = MatcherV2(store, self.engine, self.source.state_folders)
        clients = [one for one in living if one.prompts and not (one.serves or one.has_database)]
        service = self._service
        process, state = (service.process, service.state) if service else (None, ServerState())
        return self._matchers_v2[store].observe(servers, clients, process, state)

    def _follow_service(self, candidates: list[Terminal]) -> None:
        """The service is contacted only here, just after its process has been seen alive."""
        if self._service and self._service.process not in candidates:
            self._service.stop()
            self._service = None
        if candidates and self._service is None and self.source.settings().service:
            from deck.sources.opencode.live import service

            for folder in self.source.state_folders:
                if published := service.find_service(
                    file := os.path.join(folder, "service.json"), candidates
                ):
                    self._service = service.Service(file, *published)
                    break
        if self._service:
            self._service.look(self.source.wake)


def _uses(process: Process, store: Store) -> bool:
    if isinstance(store, SqliteStore):
        return not process.files or store.database.path in process.files
    return not process.has_database


def _root_of(session: str, stores: Sequence[Store]) -> str:
    return next((store.root_of(session) for store in stores if session in store.entries), session)


def _apply_server_state(
    engine: str, state: ServerState, stores: Sequence[Store], found: dict[str, Observation]
) -> None:
    """What a server says replaces what was inferred about the sessions that it serves."""
    roots = {name: _root_of(name, stores) for name in state.served}
    for root in set(roots.values()):
        seen, agent = found.get(root), agent_id(engine, root)
        entry = next((store.entries[root] for store in stores if root in store.entries), None)
        if not state.connected:
            if seen is None and entry:
                found[root] = Observation(agent, Presence.FOREIGN, "its server cannot be reached")
            continue
        seen = seen or Observation(agent, Presence.ALIVE, "", paths=(entry.listing.origin,) if entry else ())
        if why := state.busy.get(root):
            found[root] = replace(
                seen,
                presence=Presence.BUSY,
                why=why,
                certain=True,
                since=0.0,
                moved_on=False,
                prompt_id="",
                choices=(),
                prompt_kind=None,
                rate_limit=None,
            )
        elif entry and not seen.why:
            found[root] = replace(seen, why="its server is alive")
    if not state.connected:
        return
    for name in state.busy:
        if roots[name] != name:
            found.pop(name, None)
    for name, limit in state.limited.items():
        if host := found.get(roots[name]):
            found[name] = limited(agent_id(engine, name), host, limit, state.busy[name], certain=True)
    mark_blocked(engine, found, roots, state.prompts, certain=True)
