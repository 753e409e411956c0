"""Joins Claude Code's pid files with the process table."""

import os
import time
from calendar import timegm
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob

from msgspec import Struct, field
from msgspec.json import Decoder
from msgspec.structs import replace

from deck.model.observations import Asker, Observation, Presence, Terminal
from deck.model.status import PromptKind
from deck.model.text import PATH_LIMIT, brief
from deck.sources.claude.live.dialogs import ClaudeTrust, prompts_waiting
from deck.sources.claude.live.sessions import PID_FILE, PidFile
from deck.sources.claude.live.waiting_hooks import WaitingHook, all_waiting
from deck.sources.claude.records import META, claude_id, folder_name_for
from deck.sources.live.liveness import SLACK, Liveness, PidFiles
from deck.sources.live.processes import ProcessTable, option_in
from deck.sources.live.tmux import PaneCache
from deck.sources.program import Program
from deck.sources.records import names_in, parse_time, read_document
from deck.sources.source import Source


class Job(Struct):
    needs: str | None = None


class Member(Struct, rename="camel"):
    agent_id: str = ""
    backend_type: str = ""


class Team(Struct, rename="camel"):
    members: list[Member] = field(default_factory=list)


_JOB, _TEAM = Decoder(Job), Decoder(Team)
_PRESENCES = {
    "busy": Presence.BUSY,
    "idle": Presence.IDLE,
    "shell": Presence.IDLE,  # at its input box, with a command in the background
    "waiting": Presence.BLOCKED,
}
_ASKERS = {
    "permission prompt": Asker.ANY_CALL,
    "input needed": Asker.ANY_QUESTION,
    "dialog open": Asker.ITSELF,
}
_PROMPT_KINDS = {"input needed": PromptKind.QUESTION, "dialog open": PromptKind.OTHER}


class ClaudeLiveness(Liveness[Source]):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._trust = ClaudeTrust(source)
        self._homes: list[_Home] = []

    def observe(self, processes: ProcessTable) -> list[Observation]:
        self._homes += [_Home(root, self.engine) for root in self.source.roots[len(self._homes) :]]
        found = [seen for home in self._homes for seen in home.observe(processes)]
        found += list(self._trust.observe(processes, found))
        return [*found, self.of_the_rest(Presence.UNSEEN, "no pid file names it")]


class _Home:
    def __init__(self, root: str, engine: Program) -> None:
        self._root, self._engine = root, engine
        self._pid_files = PidFiles(os.path.join(root, "sessions"), PID_FILE)
        self._panes = PaneCache()
        self._places: dict[tuple[int, str], tuple[tuple[str, ...], list[str]]] = {}

    def observe(self, processes: ProcessTable) -> Iterator[Observation]:
        places, self._places = self._places, {}
        hooks = all_waiting()
        for file in self._pid_files.read():
            seen = _with_hooks(
                self._check(file, processes), [h for h in hooks if h.session == file.session_id]
            )
            if seen.terminal is None:
                yield seen
                continue
            name = file.pid, file.session_id
            paths, earlier = self._places[name] = places.get(name) or self._locate(file)
            yield replace(seen, paths=paths)
            for session in earlier:
                why = f"process {file.pid} has moved on to another session"
                yield replace(seen, agent=claude_id(session), why=why, moved_on=True)
        if self._places:
            yield from self._pane_teammates(processes)

    def _check(self, file: PidFile, processes: ProcessTable) -> Observation:
        agent, pid, domain = claude_id(file.session_id), file.pid, processes.domain()
        since = parse_time(file.status_updated_at) or 0.0
        if file.pid_domain and _is_foreign(file.pid_domain, domain):
            return Observation(agent, Presence.FOREIGN, f"its pid {pid} is another machine's or container's")
        terminal = processes.terminal(pid)
        if terminal is None or not _is_its_process(file, terminal, processes, self._engine):
            # It stays busy from turn to turn while its background agents work.
            here, since = bool(file.pid_domain), max(since, parse_time(file.prompted_at) or 0.0)
            return Observation(agent, Presence.GONE, f"its process {pid} is gone", here, since=since)
        presence = _PRESENCES.get(file.status or "", Presence.ALIVE)
        why, asker, prompt = f"process {pid} is {presence}", Asker.ITSELF, ""
        if presence is Presence.BLOCKED:
            why, asker = (
                brief(file.waiting_for or "a prompt"),
                _ASKERS.get(file.waiting_for or "", Asker.ANY_CALL),
            )
            prompt = self._needs(file.job_id) if file.job_id else ""
        at_prompt = presence is Presence.BLOCKED and asker is Asker.ANY_CALL
        prompts = prompts_waiting(self._panes.text(terminal) or "") if at_prompt else 0
        return Observation(
            agent, presence, why, started=parse_time(file.started_at) or terminal.started, since=since,
            asker=asker, prompt=prompt, prompt_kind=_PROMPT_KINDS.get(file.waiting_for or ""),
            terminal=replace(terminal, job=brief(file.job_id or "")),
            cwd=brief(file.cwd, PATH_LIMIT), prompts=prompts,
        )  # fmt: skip

    def _needs(self, job_id: str) -> str:
        job = read_document(os.path.join(self._root, "jobs", os.path.basename(job_id), "state.json"), _JOB)
        return brief(job.needs or "") if job else ""

    def _locate(self, file: PidFile) -> tuple[tuple[str, ...], list[str]]:
        """The session's files, and the earlier sessions whose subagents its process took along."""
        project = os.path.join(self._root, "projects", folder_name_for(file.cwd))
        folder = os.path.join(project, os.path.basename(file.session_id))
        earlier: set[str] = set()
        if (file.session_since or 0) > file.started_at:
            # /clear copies each subagent's meta file into the new session's folder.
            carried = {name for name in names_in(os.path.join(folder, "subagents")) if name.endswith(META)}
            for path in glob(f"{escape(project)}/*/subagents/*{META}") if carried else ():
                if os.path.basename(path) in carried:
                    earlier.add(path.split(os.sep)[-3])
        return (f"{folder}.jsonl", folder), sorted(earlier - {file.session_id})

    def _pane_teammates(self, processes: ProcessTable) -> Iterator[Observation]:
        """They have no pid file, but their command lines name them."""
        teams = os.path.join(self._root, "teams")
        configs = (read_document(os.path.join(teams, name, "config.json"), _TEAM) for name in names_in(teams))
        members = {
            m.agent_id: m for team in configs if team for m in team.members if m.backend_type != "in-process"
        }
        for pid in processes.named(*self._engine.programs, "--agent-id") if members else ():
            name = option_in(processes.arguments(pid), "--agent-id")
            terminal: Terminal | None = processes.terminal(pid) if name in members else None
            if terminal:
                why = f"process {pid} is alive"
                yield Observation(
                    claude_id(name), Presence.ALIVE, why, started=terminal.started, terminal=terminal
                )


def _with_hooks(seen: Observation, hooks: list[WaitingHook]) -> Observation:
    """While a hook holds a background subagent's dialog back, the pid file still says busy."""
    held = [hook for hook in hooks if hook.of_subagent]
    if not held or seen.presence not in (Presence.BUSY, Presence.IDLE):
        return seen
    return replace(
        seen, presence=Presence.BLOCKED, why="a prompt that deck's hook holds", asker=Asker.ANY_CALL,
        since=min(hook.since for hook in held), prompts=len(held),
    )  # fmt: skip


def _is_its_process(file: PidFile, terminal: Terminal, processes: ProcessTable, engine: Program) -> bool:
    """Whether the process that has the file's pid is the one that wrote the file."""
    if processes.domain() is not None and str(file.proc_start).isdigit():
        return processes.start_ticks(file.pid) == str(file.proc_start)
    if file.pid_domain == "darwin":
        with suppress(ValueError):  # it is what `ps -o lstart` prints, in UTC
            return abs(timegm(time.strptime(str(file.proc_start).strip())) - terminal.started) < SLACK
    # A reused pid starts after the file was written. "Trust this folder?" can hold the file up for any
    # time, but a far older process that can ask nothing only has the pid of one in a container.
    delay = file.started_at / 1000 - terminal.started
    return delay > -SLACK and (
        delay < engine.start_up or bool(terminal.tty) or file.pid in processes.named(*engine.programs)
    )


def _is_foreign(pid_domain: str, domain: tuple[str, str] | None) -> bool:
    if domain is None:
        return pid_domain.startswith("linux:")
    machine, namespace = domain
    return not (pid_domain.startswith("linux:") and pid_domain.endswith(namespace) and machine in pid_domain)
