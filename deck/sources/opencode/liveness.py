"""Joins what the processes suggest with what the servers say."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from deck.model.observations import Observation, Presence
from deck.sources.liveness import Liveness
from deck.sources.opencode.owners import Matcher, Process, Processes
from deck.sources.opencode.prompts import OpenPrompt, blocked
from deck.sources.opencode.records import opencode_id
from deck.sources.opencode.sqlite_store import SqliteStore
from deck.sources.opencode.store import Store
from deck.sources.processes import ProcessTable

if TYPE_CHECKING:
    from deck.sources.opencode.source import OpenCodeSource


class ServerState(NamedTuple):
    """What a server has said. It is not in `server`, so that HTTP is imported only when one is configured."""

    connected: bool = False
    served: frozenset[str] = frozenset()  # every session that it has spoken of
    busy: Mapping[str, str] = {}  # in words
    prompts: tuple[OpenPrompt, ...] = ()


class OpenCodeLiveness(Liveness["OpenCodeSource"]):
    def __init__(self, source: "OpenCodeSource") -> None:
        super().__init__(source)
        self._processes = Processes(self.engine)
        self._matchers: dict[Store, Matcher] = {}
        self._askers: set[str] = set()  # children that have been at a prompt

    def observe(self, processes: ProcessTable) -> list[Observation]:
        stores = self.source.own_stores
        living = self._processes.living(processes) if stores else []
        found: dict[str, Observation] = {}
        for store in reversed(stores):  # so that a database has the last word on an imported session
            if users := [process for process in living if _uses(process, store)]:
                if store not in self._matchers:
                    self._matchers[store] = Matcher(store, self.engine)
                found.update(self._matchers[store].observe(users))
        for server in self.source.servers:
            _overrule(server.state, stores, found)
        # A child that simply left the list after its prompt would be taken for dead.
        askers = self._askers.union(name for name, seen in found.items() if seen.presence is Presence.BLOCKED)
        roots = {name: root for name in askers if (root := _root_of(name, stores)) != name}
        self._askers = {name for name, root in roots.items() if root in found}
        for name in roots.keys() - found.keys():
            found[name] = Observation(opencode_id(name), Presence.UNSEEN, "it runs where its parent does")
        rest = [self.of_the_rest(Presence.GONE, "no OpenCode process fits it")] if stores else []
        return [found[name] for name in sorted(found)] + rest


def _uses(process: Process, store: Store) -> bool:
    if isinstance(store, SqliteStore):
        return not process.files or store.database.path in process.files
    return not process.has_database


def _root_of(session: str, stores: Sequence[Store]) -> str:
    return next((store.root_of(session) for store in stores if session in store.entries), session)


def _overrule(state: ServerState, stores: Sequence[Store], found: dict[str, Observation]) -> None:
    """A server's word replaces what was inferred about the sessions that it serves."""
    roots = {name: _root_of(name, stores) for name in state.served}
    for root in set(roots.values()):
        seen, agent = found.get(root), opencode_id(root)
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
            )
        elif entry and not seen.why:
            found[root] = replace(seen, why="its server is alive")
    if not state.connected:
        return
    for name in state.busy:
        if roots[name] != name:
            found.pop(name, None)
    for prompt in reversed(state.prompts):  # the oldest is the one on screen
        host = found.get(roots.get(prompt.session, "")) or Observation("", Presence.ALIVE, "")
        found[prompt.session] = blocked(host, prompt, certain=True)
