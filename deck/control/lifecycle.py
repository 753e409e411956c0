"""Starts, resumes, forks and stops agents on any host. The screen and the commands both come here."""

import asyncio
import dataclasses
import hashlib
import os
import shlex
import time
from contextlib import closing, suppress
from typing import NamedTuple
from uuid import UUID, uuid4

import psutil
from msgspec import json
from msgspec.structs import replace

from deck.config.preferences import PendingName, PreferenceStore
from deck.config.store import Store, StoreError, store_path
from deck.control.attach_target import AgentLocation, AttachTarget, find_attach_target, locate_agent
from deck.control.drive import Driver
from deck.control.launch.launches import Launch, Mode, Started, StopPlan, command_of
from deck.control.requests import PlanStop, Start, Stop
from deck.hosts.hosts import Hosts
from deck.model.agent import Agent
from deck.model.events import agent_id
from deck.model.fleet import Fleet
from deck.model.observations import Terminal
from deck.model.origin import LOCAL
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.model.text import brief
from deck.present.units import plural
from deck.sources.registry import description_of

RETRY_WINDOW = 3600.0  # seconds for which asking again repeats a request that got no answer

_MIGRATIONS = [
    ["CREATE TABLE unanswered (request TEXT PRIMARY KEY, token TEXT NOT NULL, at REAL NOT NULL)"],
    ["ALTER TABLE unanswered ADD COLUMN waiting_pid INTEGER"],
]


class Stopping(NamedTuple):
    """What the user is shown before an agent is stopped."""

    location: AgentLocation
    terminal: Terminal
    plan: StopPlan
    others: list[Agent]  # the roots of other families, whose processes would end too

    @property
    def inferred(self) -> bool:
        seen = self.location.owner.seen
        return not (seen and seen.certain)

    def describe(self, most_processes: int | None = None) -> str:
        owner, processes = self.location.owner, self.plan.processes
        parts = [f'"{brief(owner.label, 60)}" on {self.location.host}:']
        if self.plan.served:
            parts.append("its server is asked to stop it, and keeps running.")
        if processes:
            own, *below = (f"{one.pid} ({brief(one.command, 48)})" for one in processes)
            named = below[:most_processes]
            more = [f"{len(below) - len(named)} more"] if len(named) < len(below) else []
            rest = f", and below it {', '.join(named + more)}" if below else ""
            parts.append(f"{'This' if self.plan.served else 'this'} ends process {own}{rest}.")
            if self.inferred:
                parts.append("deck only infers that the process is this agent's.")
        if subagents := sum(one.own_totals().working for one in owner.walk() if one is not owner):
            fate = "may keep running" if self.plan.served else "will end too"
            parts.append(f"{plural(subagents, 'working subagent')} {fate}.")
        if self.others:
            parts.append(f"It also ends {', '.join(brief(one.label, 40) for one in self.others)}.")
        return " ".join(parts)


class Lifecycle:
    """As `Driver`: it keeps no state, takes agents from a live frame, and may raise `Unconfirmed`."""

    def __init__(self, fleet: Fleet, hosts: Hosts | None, *, read_only: bool) -> None:
        self._fleet, self._hosts, self._read_only = fleet, hosts, read_only
        self._driver = Driver(fleet, hosts, read_only=read_only)

    def check_allowed(self) -> None:
        if self._read_only:
            raise UserError("deck is read-only, so it starts and stops nothing")

    async def start(self, host: str, launch: Launch) -> Started:
        """After `Unconfirmed`, the same call is safe: it finds the agent if the first one started it."""
        self.check_allowed()
        launch = replace(launch, name=brief(launch.name, len(launch.name)))
        command_of(launch, await asyncio.to_thread(description_of, launch.engine), new_id="")
        request = hashlib.sha256(json.encode((host, launch))).hexdigest()
        token, is_repeat = await asyncio.to_thread(_begin_request, request)
        try:
            started = (await self._driver.ask(host, Start(token, launch))).started
            if started is None:
                raise Unconfirmed(f"{host} did not say what it started")
        except (Unconfirmed, asyncio.CancelledError):
            _end_request(token, is_answered=False)
            raise
        except UserError:
            _end_request(token, is_answered=not is_repeat or host == LOCAL or self._driver.reaches(host))
            raise
        await asyncio.to_thread(_end_request, token, is_answered=True)
        await asyncio.to_thread(_store_preferences, host, launch, started)
        return started

    def resumption(self, agent: Agent, *, fork: bool = False) -> tuple[str, Launch]:
        """The host, and what to `start` there. For a subagent, that is its root's session."""
        self.check_allowed()
        location = locate_agent(agent, self._fleet, self._hosts)
        owner = location.owner
        if owner.terminal and not fork and (owner.terminal.tty or not owner.terminal.job):
            raise UserError(f"it is still running, as process {owner.terminal.pid}")
        if owner.placeholder:
            raise UserError("it has no recorded session")
        if not owner.cwd:
            raise UserError("its record names no folder")
        mode = Mode.FORK if fork else Mode.RESUME
        return location.host, Launch(
            engine=owner.engine, folder=owner.raw_cwd, mode=mode, session=owner.native_id
        )

    async def resume(self, agent: Agent, *, fork: bool = False, prompt: str = "", name: str = "") -> Started:
        host, launch = self.resumption(agent, fork=fork)
        return await self.start(host, replace(launch, prompt=prompt, name=name))

    async def resume_to_attach(self, target: AttachTarget) -> AttachTarget:
        """Given a target that would resume a session, starts that, and gives its pane."""
        if not target.has_tmux:
            return target
        started = await self.resume(target.location.owner)
        found = await find_attach_target(dataclasses.replace(target.location, terminal=started.terminal))
        if found.pane is None:
            raise UserError(f"it was resumed in tmux window {brief(started.window)}, but {found.remark}")
        return found

    async def plan_stop(self, agent: Agent) -> Stopping:
        self.check_allowed()
        location = locate_agent(agent, self._fleet, self._hosts)
        owner, terminal = location.owner, location.terminal
        if not (terminal and terminal.pid and owner.seen):
            raise UserError("no process of it is in sight")
        request = PlanStop(owner.engine, owner.seen.agent, terminal)
        if (plan := (await self._driver.ask(location.host, request)).stop_plan) is None:
            raise UserError(f"{location.host} did not answer what was asked")
        pids = {process.pid for process in plan.processes}
        others = [
            root
            for root in self._fleet.live(time.time()).roots
            if root.terminal and root.seen and root.seen.host == location.host and root.id != owner.root.id
            if root.terminal.pid in pids and not root.seen.moved_on
        ]
        if not terminal.tty and any(one.terminal and one.terminal.pid == terminal.pid for one in others):
            raise UserError(f"process {terminal.pid} also serves other sessions")
        return Stopping(location, terminal, plan, others)

    async def stop(self, shown: Stopping) -> None:
        """Interrupts it, and then ends its processes. Returns once they have ended."""
        owner, name = shown.location.owner, shown.location.conversation
        request = Stop(owner.engine, name, shown.terminal, shown.plan, working=bool(owner.subtree.working))
        await self._driver.ask(shown.location.host, request)


def resume_command(agent: Agent) -> str:
    """For the user's own shell, on the agent's host."""
    root = next(one for one in agent.lineage() if one.engine == agent.engine)
    launch = Launch(engine=root.engine, folder=root.cwd, mode=Mode.RESUME, session=root.native_id)
    command = shlex.join(command_of(launch, description_of(root.engine), new_id=""))
    return f"cd {shlex.quote(root.raw_cwd)} && {command}" if root.cwd.startswith("/") else command


def describe_start(host: str, started: Started) -> str:
    place = f"tmux window {brief(started.window)}" + ("" if host == LOCAL else f" on {host}")
    opening = "The earlier request had started it" if started.repeated else "Started"
    if started.asks_trust:
        return f"{opening} in {place}. It asks whether to trust its folder."
    return f"{opening} in {place}." + ("" if started.agent else " It has no session yet, and so no id.")


def _begin_request(request: str) -> tuple[UUID, bool]:
    """Its token, and whether that is an earlier request's. It is stored first, as this deck may be killed."""
    with closing(Store(store_path("starts"), _MIGRATIONS)) as store, store.write() as db:
        db.execute("DELETE FROM unanswered WHERE at < ?", (time.time() - RETRY_WINDOW,))
        query = "SELECT token, waiting_pid FROM unanswered WHERE request = ?"
        earlier, pid = db.execute(query, (request,)).fetchone() or (None, None)
        # While a deck still waits for its answer, the same request asks for a second agent.
        is_repeat = bool(earlier) and not (pid and psutil.pid_exists(pid))
        token = UUID(earlier) if is_repeat else uuid4()
        row = (request, str(token), time.time(), os.getpid())
        db.execute("INSERT OR REPLACE INTO unanswered VALUES (?, ?, ?, ?)", row)
    return token, is_repeat


def _end_request(token: UUID, *, is_answered: bool) -> None:
    """A fault of the store must not hide what became of the request."""
    change = "DELETE FROM unanswered" if is_answered else "UPDATE unanswered SET waiting_pid = NULL"
    with (
        suppress(StoreError),
        closing(Store(store_path("starts"), _MIGRATIONS)) as store,
        store.write() as db,
    ):
        db.execute(f"{change} WHERE token = ?", (str(token),))


def _store_preferences(host: str, launch: Launch, started: Started) -> None:
    """The agent has started, so this must not look like a failure. Reading the store reports its fault."""
    with suppress(StoreError), closing(PreferenceStore()) as store:
        if launch.mode is Mode.RESUME:
            store.change([agent_id(launch.engine, launch.session)], name=launch.name or None, hidden=False)
        elif launch.name and started.agent:
            store.change([started.agent], name=launch.name)
        elif launch.name:
            store.add_pending(PendingName(host, started.terminal, launch.name))
