"""Matches OpenCode 2's sessions with processes. A server runs them, and terminals only show them."""

import os
import time
from collections import defaultdict
from contextlib import suppress

from msgspec import Struct, field
from msgspec.json import Decoder
from msgspec.structs import replace

from deck.model.events import agent_id
from deck.model.observations import Observation, Presence, Terminal
from deck.model.text import PATH_LIMIT, brief
from deck.sources.live.liveness import SLACK
from deck.sources.opencode.live.owners import Process
from deck.sources.opencode.live.prompts import (
    EARLY,
    SHELL_START,
    OpenPrompt,
    ServerState,
    latest_of,
    mark_blocked,
)
from deck.sources.opencode.store import Store
from deck.sources.program import Program
from deck.sources.records import modified_ns, names_in, read_document
from deck.sources.source import SourceError


class _Tab(Struct):
    session: str = field(default="", name="sessionID")


class _Tabs(Struct):
    tabs: list[_Tab] = field(default_factory=list)


class _TabFile(Struct):
    anywhere: _Tabs = field(default_factory=_Tabs, name="global")
    cwd: dict[str, _Tabs] = field(default_factory=dict)


_TAB_FILE = Decoder(_TabFile)


class MatcherV2:
    def __init__(self, store: Store, engine: Program, state_folders: list[str]) -> None:
        self._store, self._engine, self._state_folders = store, engine, state_folders
        self._claims: dict[str, float] = {}
        self._revision = -1

    def observe(
        self, servers: list[Process], clients: list[Process], service: Terminal | None, state: ServerState
    ) -> dict[str, Observation]:
        """By session. `state` is what the process `service` has said, if it is one of the servers."""
        with suppress(SourceError):  # the scan reports it
            self._store.refresh()
        store, found = self._store, dict[str, Observation]()
        if not store.has_v2:
            return found
        viewers = self._clients_by_session(clients)
        connected = next((one for one in servers if state.connected and one.terminal == service), None)
        silent = [one for one in servers if one is not connected]
        for name, claimed in self._claimed().items() if silent else ():
            # A killed server leaves its claims, and the next one renews those that it takes over.
            if fitting := [one for one in silent if one.started - SLACK <= claimed]:
                host, root = max(fitting, key=lambda one: one.started), store.root_of(name)
                why = f"process {host.terminal.pid} is alive, and seems to have it"
                found.setdefault(root, self._alive(root, host, viewers, why, certain=False))
                if prompt := self._inferred_prompt(name):
                    mark_blocked(self._engine.name, found, {name: root}, [prompt], certain=False)
        if connected:
            self._apply_service_state(connected, state, viewers, found)
        for root in viewers.keys() - found.keys():
            if root in store.entries and not store.entries[root].parent:
                why = "a terminal has it open"
                certain = any(one.resumed == root for one in viewers[root])
                found[root] = self._alive(root, connected or servers[0], viewers, why, certain=certain)
        return found

    def _apply_service_state(
        self,
        service: Process,
        state: ServerState,
        viewers: dict[str, list[Process]],
        found: dict[str, Observation],
    ) -> None:
        roots = {name: self._store.root_of(name) for name in state.busy if name in self._store.entries}
        for name, root in roots.items():
            found.pop(name, None)
            found[root] = self._alive(root, service, viewers, "its service is alive", certain=True)
        for root in set(roots.values()).intersection(state.busy):
            found[root] = replace(found[root], presence=Presence.BUSY, why=state.busy[root])
        prompts = [prompt for prompt in state.prompts if prompt.session in roots]
        mark_blocked(self._engine.name, found, roots, prompts, certain=True)

    def _alive(
        self, root: str, server: Process, viewers: dict[str, list[Process]], why: str, *, certain: bool
    ) -> Observation:
        entry, showing = self._store.entries[root], viewers.get(root, [])
        terminal = showing[0].terminal if len(showing) == 1 else Terminal(server.terminal.pid, server.started)
        if server.is_service:  # any number of terminals may join its sessions
            terminal = replace(terminal, job=root)
        return Observation(
            agent_id(self._engine.name, root), Presence.ALIVE, why, certain, server.started,
            terminal=terminal, cwd=brief(entry.directory, PATH_LIMIT), paths=(entry.listing.origin,),
        )  # fmt: skip

    def _claimed(self) -> dict[str, float]:
        if self._revision != self._store.revision:
            self._revision = self._store.revision
            entries = self._store.entries
            self._claims = {name: entry.claimed for name, entry in entries.items() if entry.claimed}
        return self._claims

    def _clients_by_session(self, clients: list[Process]) -> dict[str, list[Process]]:
        """The terminals that may show each session. Tabs are recorded by folder, and name no process."""
        files = [
            read_document(os.path.join(folder, channel, "tui", "tabs.json"), _TAB_FILE)
            for folder in (self._state_folders if clients else ())
            for channel in names_in(folder)
        ]
        viewers = defaultdict[str, list[Process]](list)
        for client in clients:
            lists = (one for file in files if file for one in (file.anywhere, file.cwd.get(client.cwd)))
            for name in {client.resumed, *(tab.session for one in lists if one for tab in one.tabs)}:
                viewers[name].append(client)
        return {
            name: [one for one in showing if one.resumed == name] or showing
            for name, showing in viewers.items()
        }

    def _inferred_prompt(self, session: str) -> OpenPrompt | None:
        """A command that has started has a file for its output. One at a prompt has none."""
        try:
            calls = self._store.read(session, latest_of).calls
        except (OSError, SourceError):
            return None
        starts = [call.start for call in calls if call.tool == "shell" and call.start and not call.end]
        if not starts or time.time() < min(starts) + SHELL_START:
            return None
        folder = os.path.join(os.path.dirname(self._store.path), "shell")
        for project in names_in(folder):
            for name in names_in(os.path.join(folder, project)):
                if modified_ns(os.path.join(folder, project, name)) / 1e9 >= min(starts) - EARLY:
                    return None
        return OpenPrompt(session, min(starts), "its command has not started, as at a permission prompt")
