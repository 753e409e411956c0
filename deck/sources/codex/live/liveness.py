"""Joins the threads that Codex's processes hold with what the daemon and the panes say of them."""

import os
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from deck.model.observations import Asker, Observation, Presence, Terminal
from deck.model.status import PromptKind
from deck.sources.codex.live import clients, prompts
from deck.sources.codex.live.holders import Holder, Holders, LoadedThread, find_rollout_by_date
from deck.sources.codex.live.trust import CodexTrust
from deck.sources.codex.records import codex_id, thread_named_by
from deck.sources.live.liveness import Liveness, PromptStarts
from deck.sources.live.processes import ProcessTable
from deck.sources.program import Program
from deck.sources.source import Listing, Source

SOCKET = "app-server-control/app-server-control.sock"
UNHELD = "no process here holds its lock"

_MOST_STALE_LOCKS = 64  # the newest are named; what holds for every agent covers the rest
_FILE_DELAY = 3.0  # the longest that a rollout is believed to lag behind its process
_FROM_DAEMON = {
    prompts.APPROVAL: (Presence.BLOCKED, "approval prompt"),
    prompts.QUESTION: (Presence.BLOCKED, "question"),
    prompts.ACTIVE: (Presence.BUSY, "the daemon says that it is active"),
    prompts.IDLE: (Presence.IDLE, "the daemon says that it is idle"),
}
_PROMPT_KINDS = {prompts.APPROVAL: PromptKind.PERMISSION, prompts.QUESTION: PromptKind.QUESTION}


class Running(NamedTuple):
    """A thread in a living process."""

    thread: LoadedThread
    holder: Holder
    process: Terminal
    arguments: list[str]

    @property
    def served(self) -> bool:
        """The server has no screen, whatever its environment says of the pane that started it."""
        return "app-server" in self.arguments

    @property
    def root(self) -> str:
        return (self.thread.meta and self.thread.meta.session_id) or self.thread.id


class CodexLiveness(Liveness[Source]):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._trust = CodexTrust(source)
        self.homes: dict[str, Home] = {}  # by root

    def observe(self, processes: ProcessTable) -> list[Observation]:
        for root in self.source.roots:
            if root not in self.homes:
                self.homes[root] = Home(root, self.engine)
        distinct = {home.holders.root: home for home in self.homes.values()}  # two roots may be one folder
        homes = [home for home in distinct.values() if os.path.isdir(home.holders.root)]
        if not homes:
            return []
        for home in homes:
            home.holders.list_locks()
        locked = processes.lock_holders() if any(home.holders.locks for home in homes) else None
        found = [seen for home in homes for seen in home.observe(processes, locked or {}, self.source.wake)]
        found += list(self._trust.observe(processes, found))
        sees_locks = processes.domain() is not None and any(home.holders.uses_locks for home in homes)
        why = UNHELD if sees_locks else "no Codex process here has it open"
        return [*found, self.of_the_rest(Presence.GONE, why)]


class Home:
    def __init__(self, root: str, engine: Program) -> None:
        self.holders, self._engine = Holders(root, engine.programs), engine
        self._socket = os.path.join(self.holders.root, SOCKET)
        self._threads: dict[str, LoadedThread] = {}
        self._arguments: dict[Terminal, list[str]] = {}
        self._clients: dict[Terminal | None, clients.Client | None] = {}
        self._poller, self._prompts = prompts.Poller(), PromptStarts()
        self._unanswered: set[str] = set()
        self._seen_locked: set[str] = set()

    def observe(
        self, processes: ProcessTable, locked: dict[tuple[int, int], int], wake: Callable[[], None] | None
    ) -> Iterator[Observation]:
        if wake is None:  # nothing watches the files, so nothing would tell of a start
            self.holders.forget()
        pids = self.holders.running(processes)
        held = self.holders.find(processes, locked, pids)
        running = self._running(processes, held)
        written = any([one.thread.refresh() for one in running])  # noqa: C419  (each must be refreshed)
        terminals = self._terminals(processes, running, pids)
        answers = self._poller.answers(self._questions(running, terminals), wake, written=written)
        self._unanswered = {one.thread.id for one in running if one.thread.in_turn} - answers.keys()
        found = []
        for one in running:
            # Until its rollout names its parent, a new child would pass for a root.
            is_new = time.time() - self.holders.made.get(one.thread.id, 0) < _FILE_DELAY
            if one.thread.path or not is_new:
                proven = one.holder.locked or processes.domain() is not None
                found.append(_observation(one, terminals[one.thread.id], answers, running, proven))
        yield from self._prompts.dated(found, lambda seen: _last_write(seen, running))
        # A holder in a container or on another machine is invisible, so only one seen to let go is proof.
        self._seen_locked &= self.holders.made.keys()
        self._seen_locked.update(thread for thread, holder in held.items() if holder.locked)
        stale = (thread for thread in self.holders.made if thread not in held)
        for thread in islice(stale, _MOST_STALE_LOCKS):
            yield Observation(codex_id(thread), Presence.GONE, UNHELD, thread in self._seen_locked)

    def _running(self, processes: ProcessTable, held: dict[str, Holder]) -> list[Running]:
        alive = {pid: processes.terminal(pid) for pid in {holder.pid for holder in held.values()}}
        self._arguments = {
            process: self._arguments.get(process) or processes.arguments(pid)
            for pid, process in alive.items()
            if process
        }
        known, self._threads = self._threads, {}
        running = []
        for name, holder in sorted(held.items()):
            thread = self._threads[name] = known.get(name) or LoadedThread(name)
            process = alive[holder.pid]
            if not thread.path:
                files = self.holders.open_files(processes, holder.pid)
                thread.path = next((path for path in files if thread_named_by(path) == name), "")
            if not thread.path and name not in known:
                thread.path = find_rollout_by_date(self.holders.root, name)
            # A lock outlives the process that took it if a child of that process shares it.
            running.append(
                Running(thread, holder, process or Terminal(), self._arguments[process] if process else [])
            )
        return running

    def noticed(self, rollout: Listing) -> None:
        """A rollout was touched, which may be news of a thread or of its latest file."""
        name = thread_named_by(rollout.origin)
        if time.time() - rollout.modified > _FILE_DELAY or not rollout.origin.endswith(".jsonl"):
            return
        thread = self._threads.get(name)
        if thread is None:
            self.holders.forget()
        elif thread.path != rollout.origin:
            thread.path, thread.size = rollout.origin, 0

    def _terminals(
        self, processes: ProcessTable, running: list[Running], pids: list[int]
    ) -> dict[str, Terminal]:
        roots = [one.thread.meta for one in running if one.served and one.thread.is_root and one.thread.meta]
        holding = {one.holder.pid for one in running}
        others = {processes.terminal(pid): pid for pid in pids if pid not in holding} if roots else {}
        self._clients = {
            process: self._clients[process]
            if process in self._clients
            else clients.client_of(processes, pid, self._engine)
            for process, pid in others.items()
        }
        matched = clients.match(roots, list(filter(None, self._clients.values())), self._engine)
        terminals = {}
        for one in running:
            job = one.root if any(word.startswith("unix://") for word in one.arguments) else ""
            screen = matched.get(one.root) if job else None
            served = replace(screen or Terminal(one.process.pid, one.process.started), job=job)
            terminals[one.thread.id] = served if one.served else one.process
        return terminals

    def _questions(
        self, running: list[Running], terminals: dict[str, Terminal]
    ) -> frozenset[prompts.Question]:
        """Nothing is asked while no turn is under way, and no pane that the daemon answers for."""
        busy = [one for one in running if one.thread.in_turn]
        questions: set[prompts.Question] = set()
        served = frozenset(one.thread.id for one in busy if terminals[one.thread.id].job)
        if served and os.path.exists(self._socket):
            questions.add(prompts.AskDaemon(os.path.realpath(self._socket), served))
        for one in busy:
            terminal = terminals[one.thread.id]
            unserved = not questions or one.thread.id in self._unanswered
            if terminal.tmux_pane and (unserved if one.served else clients.is_interactive(one.arguments)):
                questions.add(prompts.AskPane(terminal))
        return frozenset(questions)


def _last_write(seen: Observation, running: list[Running]) -> float:
    """To the rollout of any thread that may be asking."""
    thread = seen.agent.partition(":")[2]
    askers = (one for one in running if thread == (one.thread.id if seen.asker is Asker.ITSELF else one.root))
    return max((one.thread.written for one in askers), default=0.0)


def _observation(
    one: Running, terminal: Terminal, answers: dict[str, str], running: list[Running], certain: bool
) -> Observation:
    thread, pid = one.thread, one.holder.pid
    why = f"process {pid} holds its lock" if one.holder.locked else f"process {pid} has it open"
    presence, asker = Presence.ALIVE, Asker.ITSELF
    title = answers.get(prompts.AskPane(terminal).name)
    state = answers.get(thread.id, "") if thread.in_turn else ""
    if state == prompts.IDLE and time.time() - thread.written < _FILE_DELAY:
        state = ""  # the answer may be from between two turns
    kind = _PROMPT_KINDS.get(state)
    if state in _FROM_DAEMON:
        (presence, why), certain = _FROM_DAEMON[state], True
    elif title == prompts.ACTION and thread.is_root:
        # After /new, one process holds several roots, and its title speaks of one of them.
        asking = {other.root for other in running if other.holder.pid == pid and other.thread.in_turn}
        if one.root in asking:
            presence, why, asker = Presence.BLOCKED, "its terminal says Action Required", Asker.ANY_CALL
            certain = certain and len(asking) == 1 and not one.served
            kind = PromptKind.PERMISSION if thread.escalating else None
    elif title is None and thread.escalating and (one.served or clients.is_interactive(one.arguments)):
        why, certain = f"{why}, and it may be waiting for approval: deck cannot see its prompts", False
    return Observation(
        codex_id(thread.id), presence, why, certain, one.process.started, asker=asker, prompt_kind=kind,
        terminal=terminal if terminal.pid else None, paths=(thread.path,) if thread.path else (),
        prompt_id=answers.get(prompts.request_of(thread.id), "") if kind else "",
        since=float(answers.get(prompts.start_of(thread.id), 0)) if kind else 0.0,
    )  # fmt: skip
