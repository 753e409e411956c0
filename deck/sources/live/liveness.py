"""The usual ways of proving that an agent's process lives. An `Engine` names one, or its own subclass."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar, Generic, NamedTuple, TypeVar

from msgspec.json import Decoder
from msgspec.structs import replace

from deck.model.events import agent_id
from deck.model.observations import Observation, Presence, Terminal, every_agent_of
from deck.model.problems import Problem
from deck.model.text import PATH_LIMIT, brief
from deck.sources.live.processes import ProcessTable
from deck.sources.live.protocols import LiveFileSource, LiveSource
from deck.sources.records import modified_ns, names_in, read_document, stamp_of

S = TypeVar("S", bound=LiveSource)
F = TypeVar("F", bound=LiveFileSource)
T = TypeVar("T")

SLACK = 2.0  # a process's start time is only known to about a second
RECHECK = 5.0  # seconds for which a look holds, while no process or unheld transcript changes


def follows_start(t: float, process: Terminal, start_up: float) -> bool:
    """Whether something that happened at t can be part of the process's starting up."""
    return -SLACK < t - process.started < start_up


class Session(NamedTuple):
    """What a transcript's path says of the session that it is part of."""

    native_id: str
    paths: tuple[str, ...]  # its transcripts, or their folders
    began: float = 0.0  # if the path says


class Liveness(Generic[S]):
    """As it stands it proves nothing, so the status of unfinished work is inferred."""

    def __init__(self, source: S) -> None:
        self.source, self.engine = source, source.description

    def observe(self, processes: ProcessTable) -> list[Observation]:
        return []

    def blind_spots(self) -> list[Problem]:
        return []

    def written(self, path: str) -> None:
        """A transcript is being read, so it has probably changed."""

    def alive(
        self, session: Session, terminal: Terminal, why: str, cwd: str, *, certain: bool = True
    ) -> Observation:
        return Observation(
            agent_id(self.engine.name, session.native_id), Presence.ALIVE, why, certain, terminal.started,
            terminal=terminal if terminal.pid else None, cwd=brief(cwd, PATH_LIMIT), paths=session.paths,
        )  # fmt: skip

    def of_the_rest(self, presence: Presence, why: str) -> Observation:
        """For agents with no better observation. One may run in a container, so death is only inferred."""
        return Observation(
            every_agent_of(self.source.engine), presence, why, certain=presence is not Presence.GONE
        )


class PromptStarts:
    """Dates the prompts of an engine that does not, so that a wait is as long after deck restarts."""

    def __init__(self) -> None:
        self._starts: dict[tuple[str, str], float] = {}

    def dated(self, found: list[Observation], start_of: Callable[[Observation], float]) -> list[Observation]:
        """`start_of` is asked once for each prompt, since other calls may be recorded behind it."""
        known, self._starts, dated = self._starts, {}, []
        for seen in found:
            if seen.presence is Presence.BLOCKED and not seen.since:
                prompt = seen.agent, seen.prompt_id
                self._starts[prompt] = known.get(prompt) or max(start_of(seen), seen.started)
                seen = replace(seen, since=self._starts[prompt])
            dated.append(seen)
        return dated


class PidFiles(Generic[T]):
    """A folder with a JSON file for each process, named `PID.json`. Only a changed file is read again."""

    def __init__(self, folder: str, decoder: "Decoder[T]") -> None:
        self._folder, self._decoder = folder, decoder
        self._files: dict[str, tuple[object, T]] = {}

    def read(self) -> list[T]:
        known, self._files = self._files, {}
        for name in names_in(self._folder):
            path = os.path.join(self._folder, name)
            if name.removesuffix(".json").isdigit() and (stamp := stamp_of(path)):
                unchanged = name in known and known[name][0] == stamp
                if not unchanged and (file := read_document(path, self._decoder)):
                    self._files[name] = stamp, file
                elif name in known:  # a file caught mid-rewrite still means what it last said
                    self._files[name] = known[name]
        return [file for _, file in self._files.values()]


class ByProgram(Liveness[F]):
    """Looks at the processes that `Engine.programs` names, and again only when something has changed."""

    def __init__(self, source: F) -> None:
        super().__init__(source)
        self._terminals: list[Terminal] = []
        self._found: list[Observation] = []
        self._expires = 0.0

    def session_of(self, path: str) -> Session:
        return Session(os.path.basename(path).partition(".")[0], (path,))

    def written(self, path: str) -> None:
        """Unless a process is known to hold it, one may have just taken it."""
        held = (place for seen in self._found if seen.certain for place in seen.paths)
        if not any(path == place or path.startswith((f"{place}.", f"{place}/")) for place in held):
            self._expires = 0.0

    def observe(self, processes: ProcessTable) -> list[Observation]:
        if not any(map(os.path.isdir, self.source.roots)):
            return []
        terminals = list(filter(None, map(processes.terminal, processes.named(*self.engine.programs))))
        if terminals != self._terminals or time.monotonic() >= self._expires:
            self._found = list(self._look(terminals, processes))
            self._terminals, self._expires = terminals, time.monotonic() + RECHECK
        return self._found

    def _look(self, terminals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]:
        raise NotImplementedError


class HoldsTranscriptOpen(ByProgram[F]):
    """For an engine whose process keeps its transcripts open. It may let go of one to rewrite it."""

    worker_prefixes: ClassVar[tuple[str, ...]] = ()  # of an argument that marks a process with no session

    def __init__(self, source: F) -> None:
        super().__init__(source)
        self._last_held: dict[Terminal, Session] = {}

    def transcripts_among(self, paths: Iterable[str], *, home: str | None) -> list[str]:
        """`home` is that of the process that holds them, if it is known."""
        folders = tuple(os.path.realpath(folder) + os.sep for folder in self.source.transcript_folders())
        return [path for path in paths if path.startswith(folders) and self.source.parser_for(path)]

    def is_main(self, path: str) -> bool:
        """False for a subagent's transcript."""
        return True

    def noted_on(self, terminal: Terminal) -> Session | None:
        """The session that the engine has noted as open on this terminal, if it keeps such notes."""
        return None

    def _look(self, terminals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]:
        before, self._last_held = self._last_held, {}
        for terminal in terminals:
            pid = terminal.pid
            if any(argument.startswith(self.worker_prefixes) for argument in processes.arguments(pid)):
                continue
            home, cwd = processes.variables(pid, ["HOME"]).get("HOME"), processes.cwd(pid)
            held = self.transcripts_among(sorted(processes.open_files(pid)), home=home)
            mains = {self.session_of(path) for path in held if self.is_main(path)}
            for session in dict.fromkeys(map(self.session_of, held)):
                moved_on = bool(mains) and session not in mains
                why = f"process {pid} has {'moved on to another session' if moved_on else 'it open'}"
                yield replace(self.alive(session, terminal, why, cwd), moved_on=moved_on)
                if not moved_on:
                    self._last_held[terminal] = session
            if held:
                continue
            if noted := self.noted_on(terminal):
                yield self.alive(noted, terminal, f"process {pid} is on its terminal", cwd, certain=False)
            elif terminal in before:
                last = self._last_held[terminal] = before[terminal]
                yield self.alive(last, terminal, f"process {pid} had it open last", cwd, certain=False)
        yield self.of_the_rest(Presence.GONE, "no process here has it open")


class NewestInFolder(ByProgram[F]):
    """For an engine that holds nothing open: a process likely has the last session written for its folder."""

    def transcripts_for(self, cwd: str) -> Iterable[str]:
        """The paths of the main transcripts of the sessions that ran in this folder."""
        raise NotImplementedError

    def _look(self, terminals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]:
        by_cwd = defaultdict(list)
        for terminal in terminals:
            by_cwd[processes.cwd(terminal.pid)].append(terminal)
        for cwd, rivals in by_cwd.items():
            earliest = min(terminal.started for terminal in rivals)
            written = sorted(
                ((modified_ns(path), path) for path in set(self.transcripts_for(cwd))), reverse=True
            )
            for session in (
                self.session_of(path) for t, path in written[: len(rivals)] if t / 1e9 >= earliest
            ):
                suspects = [
                    one for one in rivals if follows_start(session.began, one, self.engine.start_up)
                ] or rivals
                if len(suspects) == 1:
                    terminal, why = suspects[0], f"process {suspects[0].pid} runs in its folder"
                else:  # a wrong terminal would take the user's keys, so none is named
                    terminal, why = Terminal(started=earliest), f"{len(rivals)} processes run in its folder"
                yield self.alive(session, terminal, why, cwd, certain=False)
        if terminals:
            yield self.of_the_rest(Presence.UNSEEN, "no process was matched to it")
        else:
            yield self.of_the_rest(Presence.GONE, f"no {self.engine.name} process runs here")
