"""Joins what the processes suggest with what the servers say."""

from collections.abc import Sequence

from msgspec.structs import replace

from deck.model.observations import Observation, Presence, every_agent_of
from deck.sources.opencode.matching import Matcher
from deck.sources.opencode.process import Process, Processes
from deck.sources.opencode.prompts import blocked
from deck.sources.opencode.records import ENGINE, opencode_id
from deck.sources.opencode.sqlite_store import SqliteStore
from deck.sources.opencode.store import Store
from deck.sources.opencode.testimony import Testimony
from deck.sources.processes import ProcessTable

# Inferred, as the process may be in a container, on another machine or under another name.
_NO_PROCESS = Observation(every_agent_of(ENGINE), Presence.GONE, "no OpenCode process fits it", certain=False)


class Liveness:
    def __init__(self) -> None:
        self._processes = Processes()
        self._matchers: dict[Store, Matcher] = {}
        self._askers: set[str] = set()  # children that have been at a prompt

    def observe(
        self, table: ProcessTable, stores: Sequence[Store], testimonies: Sequence[Testimony]
    ) -> list[Observation]:
        processes = self._processes.living(table) if stores else []
        found: dict[str, Observation] = {}
        for store in reversed(stores):  # so that a database has the last word on an imported session
            if users := [process for process in processes if _uses(process, store)]:
                if store not in self._matchers:
                    self._matchers[store] = Matcher(store)
                found.update(self._matchers[store].observe(users))
        for testimony in testimonies:
            _testify(testimony, stores, found)
        # A child that simply left the list after its prompt would be taken for dead.
        askers = self._askers.union(name for name, seen in found.items() if seen.presence is Presence.BLOCKED)
        roots = {name: root for name in askers if (root := _root_of(name, stores)) != name}
        self._askers = {name for name, root in roots.items() if root in found}
        for name in roots.keys() - found.keys():
            found[name] = Observation(opencode_id(name), Presence.UNSEEN, "it runs where its parent does")
        return [found[name] for name in sorted(found)] + [_NO_PROCESS] * bool(stores)


def _uses(process: Process, store: Store) -> bool:
    if isinstance(store, SqliteStore):
        return not process.files or store.database.path in process.files
    return not process.has_database


def _root_of(session: str, stores: Sequence[Store]) -> str:
    return next((store.root_of(session) for store in stores if session in store.entries), session)


def _testify(testimony: Testimony, stores: Sequence[Store], found: dict[str, Observation]) -> None:
    """A server's word replaces what was inferred about the sessions that it serves."""
    roots = {name: _root_of(name, stores) for name in testimony.served}
    for root in set(roots.values()):
        seen, agent = found.get(root), opencode_id(root)
        entry = next((store.entries[root] for store in stores if root in store.entries), None)
        if not testimony.connected:
            if seen is None and entry:
                found[root] = Observation(agent, Presence.FOREIGN, "its server cannot be reached")
            continue
        seen = seen or Observation(agent, Presence.ALIVE, "", paths=(entry.listing.origin,) if entry else ())
        if why := testimony.busy.get(root):
            found[root] = replace(
                seen, presence=Presence.BUSY, why=why, certain=True, since=0.0, moved_on=False
            )
        elif entry and not seen.why:
            found[root] = replace(seen, why="its server is alive")
    if not testimony.connected:
        return
    for name in testimony.busy:
        if roots[name] != name:
            found.pop(name, None)
    for ask in reversed(testimony.asks):  # the oldest is the one on screen
        host = found.get(roots.get(ask.session, "")) or Observation("", Presence.ALIVE, "")
        why = "question" if ask.question else "permission prompt"
        found[ask.session] = replace(
            blocked(ask.session, host, why, ask.since, certain=True), prompt=ask.what
        )
