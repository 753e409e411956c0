"""Ends an agent's process and those below it. It runs on the agent's host."""

import asyncio
import os
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

from deck.config.file import Config
from deck.control.keyboard import Keyboard
from deck.control.launch.launches import Process, StopPlan
from deck.control.occupant import observe_now
from deck.model.observations import LIVING, Observation, Presence
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.model.text import brief
from deck.sources.live.liveness import SLACK
from deck.sources.live.processes import SystemProcesses
from deck.sources.live.terminal import Target
from deck.sources.registry import description_of, footprint_of, load_source, source_points

SETTLE = 1.0  # seconds that an engine has to record an interruption
GRACE = 5.0  # between SIGTERM and SIGKILL


class Stopper:
    def __init__(self, engine: str, target: Target, config: Config) -> None:
        self._name, self._target, self._config = engine, target, config
        self._processes = SystemProcesses()

    def plan(self) -> StopPlan:
        """Raises UserError unless the process is the one that was seen, and still has the session."""
        terminal, engine = self._target.terminal, description_of(self._name)
        if not (engine.command_line.start or engine.command_line.resume):
            raise UserError(f"deck cannot tell whether {self._name}'s process serves only this agent")
        self._check_process()
        if terminal.job and engine.stop_job is None:
            raise UserError(f"a server runs it, and deck cannot ask {self._name}'s to stop one session")
        if self._is_server(terminal.pid):
            if not terminal.job:
                raise UserError(f"process {terminal.pid} is a server that other sessions may share")
            return StopPlan((), served=True)
        family = self._family()
        if any(process.pid == os.getpid() for process in family):
            raise UserError("this deck runs inside that agent, and would end part way")
        return StopPlan(tuple(filter(None, map(self._describe, family))), served=bool(terminal.job))

    def stop(self, shown: StopPlan, *, working: bool) -> None:
        """Returns once every process has ended."""
        plan = self.plan()
        if (plan.served, bool(plan.processes)) != (shown.served, bool(shown.processes)):
            raise UserError("its process has changed since it was shown")
        family = self._family() if plan.processes else []  # before any is orphaned
        if plan.served and (stop_job := description_of(self._name).stop_job):
            stop_job(load_source(self._name, self._config), self._target)
        elif working:
            self._interrupt()
        if family:
            self._terminate(family)

    def _check_process(self) -> None:
        terminal = self._target.terminal
        now = self._processes.terminal(terminal.pid) if terminal.pid > 1 else None
        if now is None or abs(now.started - terminal.started) > SLACK:
            raise UserError(f"its process {terminal.pid} has ended")
        own = [seen for seen in self._observe() if seen.terminal and seen.terminal.pid == terminal.pid]
        if not own or any(
            seen.moved_on or seen.terminal.job != terminal.job for seen in own if seen.terminal
        ):
            raise UserError(f"process {terminal.pid} has moved on to another session")

    def _observe(self) -> list[Observation]:
        found = observe_now(self._name, self._config)
        return [seen for seen in found if seen.agent == self._target.agent and seen.presence in LIVING]

    def _is_server(self, pid: int) -> bool:
        """Of any engine, since one agent may run another."""
        for point in source_points(self._config):
            footprint = footprint_of(point)
            programs = footprint.programs if footprint else description_of(point.name).programs
            if pid in self._processes.named(*programs):
                marks = description_of(point.name).command_line.server
                if not set(marks).isdisjoint(self._processes.arguments(pid)[1:]):
                    return True
        return False

    def _family(self) -> list[psutil.Process]:
        """A server that the agent happened to start is left out, with all below it."""
        try:
            own = psutil.Process(self._target.terminal.pid)
            below = own.children(recursive=True)
        except psutil.Error:
            raise UserError(f"its process {self._target.terminal.pid} has ended") from None
        return [own, *self._without_servers(below)]

    def _without_servers(self, processes: list[psutil.Process]) -> list[psutil.Process]:
        spared: set[psutil.Process] = set()
        for process in processes:
            if process not in spared and self._is_server(process.pid):
                spared.add(process)
                with suppress(psutil.Error):
                    spared.update(process.children(recursive=True))
        return [process for process in processes if process not in spared]

    def _describe(self, process: psutil.Process) -> Process | None:
        terminal = self._processes.terminal(process.pid)
        program, *arguments = self._processes.arguments(process.pid) or ["?"]
        command = " ".join([os.path.basename(program) or program, *arguments])
        return Process(process.pid, terminal.started, brief(command, 80)) if terminal else None

    def _interrupt(self) -> None:
        """So that the engine closes its turn in its record. Where no key is safe, the signal has to do."""
        with suppress(UserError):
            asyncio.run(Keyboard(self._name, self._target, self._config).interrupt())
            time.sleep(SETTLE)
            if any(seen.presence is Presence.BUSY for seen in self._observe()):
                time.sleep(SETTLE)

    def _terminate(self, family: list[psutil.Process]) -> None:
        """psutil signals a process only if its start time is still the one that it noted."""
        for end in (psutil.Process.terminate, psutil.Process.kill):
            for process in _living(family):
                with suppress(psutil.Error):
                    family += self._without_servers(process.children(recursive=True))
            family = _living(dict.fromkeys(family))
            for process in family:
                with suppress(psutil.Error):
                    end(process)
            deadline = time.monotonic() + GRACE
            while _living(family) and time.monotonic() < deadline:
                time.sleep(0.02)
        if left := _living(family):
            raise Unconfirmed(f"process {', '.join(str(one.pid) for one in left[:10])} did not end")


def _living(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    living = []
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living
