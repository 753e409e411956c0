"""Matches sessions with processes. Nothing on disk names a pid, so a match is certain only with the log."""

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from deck.model.observations import Observation, Presence, Terminal, every_agent_of
from deck.model.text import brief
from deck.sources.opencode.logbook import Logbook
from deck.sources.opencode.prompts import Latest, latest_of, suspicions
from deck.sources.opencode.records import ENGINE, opencode_id
from deck.sources.opencode.sqlite_store import SqliteStore
from deck.sources.opencode.store import Store
from deck.sources.opencode.testimony import Testimony
from deck.sources.processes import ProcessTable
from deck.sources.source import SourceError

NAMES = ("opencode", ".opencode", "opencode.exe", "opencode-cli")
SLACK = 1.0  # a process's start is known to about a second
START_UP = 60.0  # the longest that a process is believed to take to open its store and its log
UNANSWERED = 30.0  # a prompt that has led to no request by now never will

_SERVERS = ("serve", "web", "acp")
_WITHOUT_SESSIONS = (
    "attach", "auth", "providers", "agent", "mcp", "models", "stats", "export", "import", "session", "db",
    "upgrade", "uninstall", "debug", "completion", "plugin",
)  # fmt: skip


class Process(NamedTuple):
    terminal: Terminal
    cwd: str
    files: frozenset[str]  # empty if the system does not say
    serves: bool  # sessions in any folder, and many at once
    resumed: str  # the session on its command line

    @property
    def has_database(self) -> bool:
        return any(file.endswith("-wal") for file in self.files)


class Liveness:
    def __init__(self) -> None:
        self._known: dict[Terminal, Process | None] = {}
        self._logs: dict[str, Logbook] = {}
        self._latest: dict[str, tuple[str, Latest]] = {}  # by origin, with the stamp that it holds for
        self._askers: set[str] = set()

    def observe(
        self, table: ProcessTable, stores: Sequence[Store], testimonies: Sequence[Testimony]
    ) -> list[Observation]:
        processes = self._processes(table) if stores else []
        found: dict[str, Observation] = {}
        for store in stores:
            if users := [process for process in processes if _uses(process, store)]:
                with suppress(SourceError):  # the scan reports it
                    store.refresh()
                found.update(self._match(store, users))
        for testimony in testimonies:
            _testify(testimony, stores, found)
        # A child that simply vanished from the list after its prompt would be taken for dead.
        self._askers.update(name for name, seen in found.items() if seen.presence is Presence.BLOCKED)
        for name in self._askers - found.keys():
            found[name] = Observation(opencode_id(name), Presence.UNSEEN, "it runs where its parent does")
        self._askers = {name for name in self._askers if _root_of(name, stores) != name}
        if stores:
            why = "no OpenCode process fits it"
            found["*"] = Observation(every_agent_of(ENGINE), Presence.GONE, why, certain=False)
        return [found[name] for name in sorted(found)]

    def _processes(self, table: ProcessTable) -> list[Process]:
        known, self._known, now = self._known, {}, time.time()
        for terminal in filter(None, map(table.terminal, table.named(*NAMES))):
            process = known.get(terminal)
            starting = now < terminal.started + START_UP and not (process and process.has_database)
            self._known[terminal] = (
                _inspect(terminal, table) if terminal not in known or starting else process
            )
        return list(filter(None, self._known.values()))

    def _match(self, store: Store, processes: list[Process]) -> dict[str, Observation]:
        folder, now = os.path.dirname(store.path), time.time()
        if folder not in self._logs:
            self._logs[folder] = Logbook(os.path.join(folder, "log", "opencode.log"))
        log = self._logs[folder]
        log.catch_up()
        families: defaultdict[str, dict[str, Latest]] = defaultdict(dict)
        resumed = {process.resumed for process in processes} & store.entries.keys()
        for name in store.active_since(min(p.terminal.started for p in processes) - SLACK) | resumed:
            root = store.root_of(name)
            families[root].update({member: self._latest_of(store, member) for member in (name, root)})
        newest: set[Terminal] = set()
        living: dict[str, Latest] = {}
        found: dict[str, Observation] = {}
        for root, family in sorted(families.items(), key=lambda pair: (-_written(pair[1]), pair[0])):
            owners, certain = self._owners(root, store, _written(family), processes, log)
            if not owners:
                continue
            owner = next((process for process in owners if process.terminal not in newest), owners[0])
            seen = _alive(root, store, owner, len(owners), certain)
            latest = family[root]
            if owner.terminal in newest and not owner.serves and not (latest.open or latest.unanswered):
                seen = replace(seen, why=f"{seen.why}, and has since run another session", moved_on=True)
            elif latest.unanswered and now > latest.written + UNANSWERED:
                why = f"{seen.why}, but its last prompt led to no request"
                seen = replace(
                    seen, presence=Presence.IDLE, why=why, certain=False, since=latest.written + UNANSWERED
                )
            newest.add(owner.terminal)
            found[root] = seen
            living.update(
                {name: one for name, one in family.items() if _asked_since(one, seen.started - SLACK)}
            )
        for name, (since, why) in suspicions(living, log, now).items():
            found[name] = _blocked(name, found[store.root_of(name)], why, since, certain=False)
        return found

    def _owners(
        self, root: str, store: Store, written: float, processes: list[Process], log: Logbook
    ) -> tuple[list[Process], bool]:
        """The processes that may have the session, likeliest first, and whether that is certain."""
        directory = store.entries[root].directory
        older = [p for p in processes if p.terminal.started - SLACK <= written]
        fitting = [p for p in older if p.serves or not p.cwd or _same_folder(directory, p.cwd)]
        fitting.sort(key=lambda p: (p.cwd != directory, -p.terminal.started))
        began = log.starts.get(log.runs.get(root, ""), 0.0)
        if began:
            runners = [p for p in older if -SLACK <= began - p.terminal.started <= START_UP]
            runners = [p for p in runners if p in fitting] or [p for p in runners if p.resumed == root]
            if runners:
                runners.sort(key=lambda p: abs(began - p.terminal.started))
                return runners, len(runners) == 1 and bool(runners[0].files)
            fitting = [p for p in fitting if p.serves and p.terminal.started < began]
        named = [p for p in processes if p.resumed == root]
        return named + [p for p in fitting if p not in named], len(named) == 1 and set(fitting) <= set(named)

    def _latest_of(self, store: Store, session: str) -> Latest:
        origin, _, stamp = store.entries[session].listing
        if origin not in self._latest or self._latest[origin][0] != stamp:
            with suppress(OSError, SourceError):
                self._latest[origin] = stamp, store.read(session, latest_of)
        return self._latest[origin][1] if origin in self._latest else Latest()


def _inspect(terminal: Terminal, table: ProcessTable) -> Process | None:
    arguments = table.arguments(terminal.pid)
    program, words = os.path.basename(arguments[0]) if arguments else "", arguments[1:]
    command = next((word for word in words if not word.startswith("-")), "")
    options = dict(pairwise(half for word in words for half in word.split("=", 1)))
    # Named only in an argument, it is npm's launcher or any command about a folder of that name.
    if program not in NAMES or command in _WITHOUT_SESSIONS or "--attach" in options:
        return None
    files, resumed = table.open_files(terminal.pid), options.get("--session") or options.get("-s", "")
    serves = command in _SERVERS or "--port" in options
    return Process(
        terminal, table.cwd(terminal.pid), frozenset(files), serves, resumed * ("--fork" not in words)
    )


def _uses(process: Process, store: Store) -> bool:
    if isinstance(store, SqliteStore):
        return not process.files or store.database.path in process.files
    return not process.has_database


def _same_folder(directory: str, cwd: str) -> bool:
    return directory == cwd or (bool(directory) and os.path.realpath(directory) == cwd)


def _written(family: dict[str, Latest]) -> float:
    return max(latest.written for latest in family.values())


def _asked_since(latest: Latest, t: float) -> bool:
    """A call that an earlier process left open is at no prompt."""
    return any(call.start >= t for call in latest.calls)


def _root_of(session: str, stores: Sequence[Store]) -> str:
    return next((store.root_of(session) for store in stores if session in store.entries), session)


def _alive(root: str, store: Store, owner: Process, rivals: int, certain: bool) -> Observation:
    why = f"process {owner.terminal.pid} is alive"
    if not certain:
        why += f", one of {rivals} that may have it" if rivals > 1 else ", and seems to have it"
    entry = store.entries[root]
    return Observation(
        opencode_id(root), Presence.ALIVE, why, certain, owner.terminal.started, terminal=owner.terminal,
        cwd=brief(entry.directory, 4096), paths=(entry.listing.origin,),
    )  # fmt: skip


def _blocked(session: str, root: Observation, why: str, since: float, *, certain: bool) -> Observation:
    return replace(
        root, agent=opencode_id(session), presence=Presence.BLOCKED, why=why, since=since, certain=certain,
        moved_on=False,
    )  # fmt: skip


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
            _blocked(ask.session, host, why, ask.since, certain=True), prompt=ask.what
        )
