"""Starts an agent in a tmux window that outlives deck. It runs on the agent's host."""

import dataclasses
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from uuid import UUID

from msgspec.structs import replace

from deck.config.file import Config
from deck.control.launch.launch_folder import LaunchFolder, launch_lock
from deck.control.launch.launches import Launch, Mode, Started, command_of
from deck.control.launch.windows import Window, login_shell
from deck.control.occupant import observe_now
from deck.history.archive.restore import is_deleted
from deck.model.events import agent_id
from deck.model.observations import LIVING, Presence, in_same_pane
from deck.model.problems import UserError
from deck.model.status import PromptKind
from deck.model.text import brief
from deck.sources.footprint import Footprint
from deck.sources.live.processes import SystemProcesses
from deck.sources.registry import load_source

# In seconds.
LOGIN_TIMEOUT = 10.0  # for a login shell to reach its command
WORKTREE_TIMEOUT = 15.0  # for git. A slower checkout goes on by itself
SESSION_TIMEOUT = 8.0  # for the engine's session, or for its failure
SLOW_SESSION_TIMEOUT = 20.0

# Every shell reads this the same way.
_RUN_SCRIPT = """exec /bin/sh -c 'exec /bin/sh "$DECK_LAUNCH"'"""


class Launcher:
    def __init__(self, token: UUID, launch: Launch, config: Config) -> None:
        """A second request with the same token reports on the first, and starts nothing."""
        self._token, self._launch, self._config = str(token), launch, config
        self._engine = load_source(launch.engine, config).description
        self._folder = LaunchFolder(self._token)
        self._resumes = agent_id(launch.engine, launch.session) if launch.mode is Mode.RESUME else ""

    def start(self) -> Started:
        try:
            return self._start()
        except UserError as error:
            line = self._engine.command_line
            if self._launch.mode is Mode.FORK and line.no_fork and line.no_fork in str(error):
                raise UserError(
                    f"this release of {self._launch.engine} forks only in its own terminal."
                    " Attach to the session, and type /fork"
                ) from None
            if not (self._launch.worktree and line.no_worktree and line.no_worktree in str(error)):
                raise
        self._engine = dataclasses.replace(self._engine, command_line=line._replace(worktree=()))
        return self._start()

    def _start(self) -> Started:
        with launch_lock():
            if self._folder.claimed:
                return replace(self._repeated(), repeated=True)
            window = self._open()
        try:
            return self._follow(window)
        except UserError:
            window.close()
            self._folder.remove()
            raise
        finally:
            window.release()

    def _open(self) -> Window:
        launch, processes = self._launch, SystemProcesses()
        argv = command_of(launch, self._engine, self._token)
        folder = os.path.join(os.path.expanduser("~"), os.path.expanduser(launch.folder))
        if not os.path.isdir(folder):
            raise UserError(f"{brief(launch.folder, 200)} is not a folder there")
        if launch.session and is_deleted(load_source(launch.engine, self._config), launch.session):
            raise UserError(
                f"{launch.engine} has deleted it. First run: deck keep --restore {brief(launch.session)}"
            )
        for old in LaunchFolder.all():
            if not old.claimed or old.is_expired(processes):  # unclaimed: its deck was cut off part way
                old.remove()
        if self._resumes:
            self._check_not_running(folder)
        stdin = launch.prompt if self._engine.command_line.prompt_on_stdin else ""
        self._folder.prepare([folder, *self._worktree_in(folder), *argv], stdin=stdin, resumes=self._resumes)
        try:
            return self._log_in()
        except UserError:
            self._folder.remove()
            raise

    def _log_in(self) -> Window:
        """As a new terminal does, since many people set their PATH only for interactive shells."""
        # Where deck reads the engine's records is where the engine must write them.
        names = [name for name in Footprint(self._engine.roots).variables if name in os.environ]
        variables = [f"{name}={os.environ[name]}" for name in names]
        shell = ["env", f"DECK_LAUNCH={self._folder.script}", *variables, login_shell()]
        title = self._launch.name or self._launch.worktree or self._launch.engine
        window = Window.open(title, [*shell, "-l", "-i", "-c", _RUN_SCRIPT])
        # A start-up file may ask a question or run another shell, and csh takes `-l` only by itself.
        for simpler in (["-l"], [], None):
            _wait(lambda: self._folder.claimed or window.has_ended, LOGIN_TIMEOUT)
            if self._folder.claimed:
                return window
            if simpler is not None:
                window.run([*shell, *simpler, "-c", _RUN_SCRIPT])
        said = window.last_output()
        window.close()
        raise UserError(f"your login shell, {login_shell()}, ran no command. {said}".strip())

    def _worktree_in(self, folder: str) -> tuple[str, str, str]:
        """The branch, path and inner folder of the worktree that deck is to make. Empty if it makes none."""
        name = self._launch.worktree
        if not name:
            return "", "", ""
        inside = _rev_parse(folder, "--show-prefix")
        if self._engine.command_line.worktree:
            return "", "", ""
        common = os.path.realpath(os.path.join(folder, _rev_parse(folder, "--git-common-dir")))
        # A submodule's repository is inside its parent's `.git`, which is no place to work.
        repository = _rev_parse(folder, "--show-toplevel") if "/.git/" in common else common
        return name, f"{repository.removesuffix('/.git')}.worktrees/{name}", inside

    def _check_not_running(self, folder: str) -> None:
        """A second process on a session would write a second history into it."""
        line, processes = self._engine.command_line, SystemProcesses()
        seen = observe_now(self._launch.engine, self._config)
        for one in seen:
            # Where a server has it and no terminal shows it, the same command only joins it.
            joins = line.join == line.resume and one.terminal and one.terminal.job and not one.terminal.tty
            if one.agent == self._resumes and one.presence in (*LIVING, Presence.FOREIGN) and not joins:
                raise UserError(f"it is still running: {one.why}")
        # A process that is starting up, or asks for trust, has no session to be seen by.
        settled = {
            one.terminal.tty for one in seen if one.terminal and one.prompt_kind is not PromptKind.TRUST
        }
        rivals = [one.process(processes) for one in LaunchFolder.all() if one.resumes == self._resumes]
        for pid in processes.named(*self._engine.programs):
            arguments = set(processes.arguments(pid))
            is_fork = bool(line.fork) and arguments.issuperset(line.fork[1:])
            is_named = self._launch.session in arguments
            # A fork names only its original, so until it is seen with a session it may have any other here.
            may_be_its_fork = is_fork and not is_named and processes.cwd(pid) == os.path.realpath(folder)
            if (may_be_its_fork or (is_named and not is_fork)) and self._may_share_roots(processes, pid):
                rivals.append(processes.terminal(pid))
        for rival in rivals:
            if rival and not (rival.tty and rival.tty in settled):
                raise UserError(f"process {rival.pid} may have it open already")

    def _may_share_roots(self, processes: SystemProcesses, pid: int) -> bool:
        """False only where its environment shows that it keeps its sessions elsewhere, as in a sandbox."""
        footprint = Footprint(self._engine.roots)
        variables = processes.variables(pid, footprint.variables)
        theirs = footprint.paths(variables["HOME"], variables) if variables.get("HOME") else []
        ours = set(map(os.path.realpath, load_source(self._launch.engine, self._config).roots))
        return not theirs or not ours.isdisjoint(map(os.path.realpath, theirs))

    def _follow(self, window: Window) -> Started:
        """Until the engine has a session, or has failed."""
        _wait(lambda: self._folder.ready or window.has_ended, WORKTREE_TIMEOUT)
        is_sure = bool(self._launch.session or self._launch.prompt)  # or else it waits for a first prompt
        is_slow = is_sure and self._engine.command_line.is_slow
        deadline = time.monotonic() + (SLOW_SESSION_TIMEOUT if is_slow else SESSION_TIMEOUT)
        while True:
            started = self._look(window)
            if started is None and window.has_ended:
                said = window.last_output() or "it printed nothing"
                raise UserError(
                    f"{self._launch.engine} ended at once: {said}" if self._folder.ready else said
                )
            if started and (started.agent or started.asks_trust or time.monotonic() > deadline):
                return started
            if time.monotonic() > deadline + SESSION_TIMEOUT:
                raise UserError("its process could not be found")
            time.sleep(0.15)

    def _look(self, window: Window) -> Started | None:
        if (terminal := self._folder.process(SystemProcesses())) is None:
            return None
        started = Started(terminal, window="")
        with suppress(UserError):  # it runs, whether or not more can be found out
            started = replace(started, window=window.name)
            for seen in observe_now(self._launch.engine, self._config):
                if seen.presence in LIVING and not seen.moved_on and in_same_pane(terminal, seen.terminal):
                    if seen.prompt_kind is PromptKind.TRUST:
                        return replace(started, asks_trust=True)
                    return replace(started, agent=self._resumes or seen.agent)
        return started

    def _repeated(self) -> Started:
        terminal = self._folder.process(SystemProcesses())
        if terminal and (started := self._look(window := Window(terminal.tmux_pane))):
            window.release()
            return started
        raise UserError("the earlier request did start it, and it has ended since. Ask again for another")


def _rev_parse(folder: str, option: str) -> str:
    """One option at a time, since git prints a line break in a path as it is."""
    command = ["git", "-C", folder, "rev-parse", option]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except FileNotFoundError:
        raise UserError("a worktree needs git, which is not installed there") from None
    except subprocess.TimeoutExpired:
        raise UserError("git did not answer") from None
    if done.returncode:
        said = brief(os.fsdecode(done.stderr).removeprefix("fatal: "), 300)
        raise UserError(f"a worktree needs a git repository in {brief(folder)}. git says: {said}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def _wait(condition: Callable[[], bool], seconds: float) -> None:
    deadline, pause = time.monotonic() + seconds, 0.01
    while not condition() and time.monotonic() < deadline:
        time.sleep(pause := min(pause * 1.5, 0.2))
