"""Matches a store's sessions with processes. No record names a pid, so certainty takes the log."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from deck.model.events import agent_id
from deck.model.observations import Observation, Presence, Terminal
from deck.model.status import RateLimit
from deck.model.text import PATH_LIMIT, brief
from deck.sources.live.liveness import SLACK, follows_start
from deck.sources.live.processes import ProcessTable, option_in
from deck.sources.opencode.live.log import Log
from deck.sources.opencode.live.prompts import LatestStep, inferred_prompts, latest_of, limited, mark_blocked
from deck.sources.opencode.store import Store
from deck.sources.program import Program
from deck.sources.source import SourceError

UNANSWERED = 30.0  # a prompt that has led to no request by now never will
MOST_IDLE = 32  # a server outlives any number of sessions. Beyond the latest few, they are simply done
_WITHOUT_SESSIONS = (
    "attach", "auth", "providers", "agent", "mcp", "models", "stats", "export", "import", "session", "db",
    "upgrade", "uninstall", "debug", "completion", "plugin", "service", "api",
    "cloud", "config", "console", "profile", "roll-call", "worktree",  # Kilo's
)  # fmt: skip

Family = dict[str, LatestStep]  # a root, and those of its descendants that were active lately


class Process(NamedTuple):
    terminal: Terminal
    cwd: str
    files: frozenset[str]  # empty if the system does not say
    serves: bool  # sessions in any folder, and many at once
    prompts: bool  # `opencode run` answers every permission prompt itself
    resumed: str  # the session on its command line
    is_service: bool = False  # version 2's background service
    is_private: bool = False  # the server of one terminal of version 2

    @property
    def started(self) -> float:
        return self.terminal.started

    @property
    def has_database(self) -> bool:
        return any(file.endswith("-wal") for file in self.files)


class Processes:
    """Inspects each process only until it has opened its store."""

    def __init__(self, engine: Program) -> None:
        self._engine = engine
        self._known: dict[Terminal, Process | None] = {}

    def living(self, table: ProcessTable) -> list[Process]:
        known, self._known, now = self._known, {}, time.time()
        for terminal in filter(None, map(table.terminal, table.named(*self._engine.programs))):
            process = known.get(terminal)
            starting = now < terminal.started + self._engine.start_up and not (
                process and process.has_database
            )
            self._known[terminal] = (
                _inspect(terminal, table, self._engine) if terminal not in known or starting else process
            )
        return list(filter(None, self._known.values()))


def _inspect(terminal: Terminal, table: ProcessTable, engine: Program) -> Process | None:
    program, *words = table.arguments(terminal.pid) or [""]
    commands = (
        word for before, word in pairwise(["", *words]) if word[:1] != "-" and before != "--log-level"
    )
    command = next(commands, "")
    # Named only in an argument, it is npm's launcher or any command about a folder of that name.
    if (
        os.path.basename(program) not in engine.programs
        or command in _WITHOUT_SESSIONS
        or option_in(words, "--attach")
    ):
        return None
    resumed = "" if "--fork" in words else option_in(words, "--session", "-s")
    serves = command in engine.command_line.server or bool(option_in(words, "--port"))
    files = frozenset(table.open_files(terminal.pid))
    return Process(
        terminal,
        table.cwd(terminal.pid),
        files,
        serves,
        command != "run",
        resumed,
        is_service="--service" in words,
        is_private="--stdio" in words,
    )


class Matcher:
    def __init__(self, store: Store, engine: Program) -> None:
        self._store, self._engine = store, engine
        self._log = Log(os.path.join(os.path.dirname(store.path), "log", "opencode.log"))
        self._latest: dict[str, tuple[str, LatestStep]] = {}  # each with the stamp that it holds for
        self._found: dict[str, Observation] = {}
        self._found_from: object = None  # None if the mere passing of time may change it

    def observe(self, processes: list[Process]) -> dict[str, Observation]:
        """By session."""
        with suppress(SourceError):  # the scan reports it
            self._store.refresh()
        self._log.catch_up()
        evidence = self._store.revision, self._log.position, processes
        if evidence != self._found_from:
            self._found_from = evidence
            self._found = self._match(self._families(processes), processes, time.time())
        return self._found

    def _families(self, processes: list[Process]) -> list[tuple[str, Family]]:
        """By root, the last to be written first."""
        store, families = self._store, defaultdict[str, Family](dict)
        resumed = {process.resumed for process in processes if process.resumed in store.entries}
        for name in store.active_since(min(process.started for process in processes) - SLACK) | resumed:
            root = store.root_of(name)
            if store.entries[root].version > 1:
                continue
            families[root].update({member: self._latest_of(member) for member in {name, root}})
        ordered = sorted(families.items(), key=lambda pair: (-_written(pair[1]), pair[0]))
        for root, family in ordered[MOST_IDLE + len(processes) :]:
            if root not in resumed and not any(one.open or one.unanswered for one in family.values()):
                store.mark_inactive(family)
                del families[root]
        self._latest = {
            name: self._latest[name]
            for family in families.values()
            for name in family
            if name in self._latest
        }
        return [pair for pair in ordered if pair[0] in families]

    def _latest_of(self, session: str) -> LatestStep:
        stamp = self._store.entries[session].listing.stamp
        if session not in self._latest or self._latest[session][0] != stamp:
            try:
                self._latest[session] = stamp, self._store.read(session, latest_of)
            except (OSError, SourceError):
                self._found_from = None
        return self._latest[session][1] if session in self._latest else LatestStep()

    def _match(
        self, families: list[tuple[str, Family]], processes: list[Process], now: float
    ) -> dict[str, Observation]:
        taken: set[Terminal] = set()
        may_ask: Family = {}
        found: dict[str, Observation] = {}
        for root, family in families:
            owners, certain = self._owners(root, _written(family), processes)
            if not owners:
                continue
            owner = owners[0] if certain else next((p for p in owners if p.terminal not in taken), owners[0])
            seen, latest = self._alive(root, owner, len(owners), certain), family[root]
            if latest.unanswered and now > (since := latest.written + UNANSWERED):
                why = f"{seen.why}, but its last prompt led to no request"
                seen = replace(seen, presence=Presence.IDLE, why=why, certain=False, since=since)
            elif latest.unanswered:
                self._found_from = None
            if owner.terminal in taken and not (owner.serves or latest.under_way):
                seen = replace(seen, why=f"{seen.why}, and has since run another session", moved_on=True)
            taken.add(owner.terminal)
            found[root] = seen
            for name, one in family.items():
                if (
                    one.open
                    and not one.calls
                    and self._log.limited.get(name, 0) >= max(owner.started, one.began)
                ):
                    agent, why = agent_id(self._engine.name, name), "its log shows a refused request"
                    found[name] = limited(agent, seen, RateLimit(), why, certain=False)
            # A call that an earlier process left open is at no prompt.
            for name, one in family.items() if owner.prompts else ():
                if any(call.start >= owner.started - SLACK for call in one.calls):
                    may_ask[name] = one
        if any(call.silent for one in may_ask.values() for call in one.calls):
            self._found_from = None
        roots = {name: self._store.root_of(name) for name in may_ask}
        prompts = inferred_prompts(may_ask, self._log, now).values()
        mark_blocked(self._engine.name, found, roots, prompts, certain=False)
        return found

    def _owners(self, root: str, written: float, processes: list[Process]) -> tuple[list[Process], bool]:
        """The processes that may have the session, likeliest first, and whether that is certain."""
        directory = self._store.entries[root].directory
        older = [p for p in processes if p.started - SLACK <= written]
        fitting = [p for p in older if p.serves or p.cwd in ("", directory)]
        fitting.sort(key=lambda p: (p.cwd != directory, -p.started))
        if began := self._log.starts.get(self._log.runs.get(root, ""), 0.0):
            runners = [p for p in older if follows_start(began, p.terminal, self._engine.start_up)]
            if runners := [p for p in runners if p in fitting or p.resumed == root]:
                runners.sort(key=lambda p: abs(began - p.started))
                return runners, len(runners) == 1 and bool(runners[0].files)
            fitting = [p for p in fitting if p.serves and p.started < began]
        named = [p for p in processes if p.resumed == root]
        return named + [p for p in fitting if p not in named], len(named) == 1 and set(fitting) <= set(named)

    def _alive(self, root: str, owner: Process, rivals: int, certain: bool) -> Observation:
        why = f"process {owner.terminal.pid} is alive"
        if not certain:
            why += f", one of {rivals} that may have it" if rivals > 1 else ", and seems to have it"
        entry = self._store.entries[root]
        return Observation(
            agent_id(self._engine.name, root), Presence.ALIVE, why, certain, owner.started,
            terminal=owner.terminal, cwd=brief(entry.directory, PATH_LIMIT), paths=(entry.listing.origin,),
        )  # fmt: skip


def _written(family: Family) -> float:
    return max(latest.written for latest in family.values())
