"""Which process runs which session. Transcripts hold no pid, so it is told from the outside."""

import os
import re
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import ClassVar

from deck.model.events import agent_id
from deck.model.observations import Observation, Presence, Terminal, every_agent_of
from deck.model.text import brief
from deck.sources.pi.places import OMP, PI, Place, is_named_by_engine, place_of
from deck.sources.processes import ProcessTable

RECHECK = 5.0  # seconds for which a look holds, while no process or unheld transcript changes
START_UP = 15.0  # pi names a new session within this of starting
SLACK = 2.0  # a process's start time is only known to about a second


class Liveness(ABC):
    engine: ClassVar[str]

    def __init__(self, stores: Callable[[], list[str]]) -> None:
        self._stores = stores
        self._terminals: list[Terminal] = []
        self._found: list[Observation] = []
        self._expires = 0.0

    def written(self, path: str) -> None:
        """A transcript has changed. Unless a process is known to hold it, one may have just taken it."""
        held = (seen.paths[-1] for seen in self._found if seen.paths and seen.certain)
        if not any(path.startswith((f"{root}.", f"{root}/")) for root in held):
            self._expires = 0.0

    def observe(self, processes: ProcessTable) -> list[Observation]:
        terminals = list(filter(None, map(processes.terminal, processes.named(self.engine))))
        if terminals != self._terminals or time.monotonic() >= self._expires:
            self._found = list(self._look(terminals, processes))
            self._terminals, self._expires = terminals, time.monotonic() + RECHECK
        return self._found

    @abstractmethod
    def _look(self, terminals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]: ...

    def _alive(
        self, place: Place, terminal: Terminal, why: str, cwd: str, *, certain: bool, moved_on: bool = False
    ) -> Observation:
        return Observation(
            agent_id(self.engine, place.session), Presence.ALIVE, why, certain, terminal.started,
            moved_on=moved_on, terminal=terminal if terminal.pid else None, cwd=brief(cwd, 4096),
            paths=(f"{place.root}.jsonl", place.root),
        )  # fmt: skip


class OmpLiveness(Liveness):
    """omp holds a transcript open from its first write. Before it, and after a rewrite, it holds none."""

    engine = OMP

    def __init__(self, stores: Callable[[], list[str]]) -> None:
        super().__init__(stores)
        self._last_held: dict[Terminal, Place] = {}

    def _look(self, terminals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]:
        before, self._last_held = self._last_held, {}
        for terminal in terminals:
            pid = terminal.pid
            if any(argument.startswith("__omp_") for argument in processes.arguments(pid)):
                continue  # one of its workers
            places, cwd = self._held_by(pid, processes), processes.cwd(pid)
            mains = {place.root for place in places if not place.parent}
            for place in {place.root: place for place in places}.values():
                moved_on = bool(mains) and place.root not in mains
                why = f"process {pid} has {'moved on to another session' if moved_on else 'it open'}"
                yield self._alive(place, terminal, why, cwd, certain=True, moved_on=moved_on)
                if not moved_on:
                    self._last_held[terminal] = place
            if places:
                continue
            if named := self.named_by_terminal(terminal):
                yield self._alive(named, terminal, f"process {pid} is on its terminal", cwd, certain=False)
            elif terminal in before:
                last = self._last_held[terminal] = before[terminal]
                yield self._alive(last, terminal, f"process {pid} had it open last", cwd, certain=False)
        # It may run in a container, or on another machine that shares the home.
        yield Observation(every_agent_of(OMP), Presence.GONE, "no process here has it open", certain=False)

    def _held_by(self, pid: int, processes: ProcessTable) -> list[Place]:
        folders = tuple(os.path.join(os.path.realpath(store), "sessions", "") for store in self._stores())
        paths = sorted(path for path in processes.open_files(pid) if path.endswith(".jsonl"))
        return [place_of(path) for path in paths if is_named_by_engine(path) or path.startswith(folders)]

    def named_by_terminal(self, terminal: Terminal) -> Place | None:
        """The note outlives its process, so only one written since this process began is its own."""
        name = terminal.tty.removeprefix("/dev/").replace("/", "-") or f"tmux-{terminal.tmux_pane}"
        notes = []
        for store in self._stores():
            with suppress(OSError), open(os.path.join(store, "terminal-sessions", name), "rb") as note:
                written, lines = os.fstat(note.fileno()).st_mtime, note.read(1 << 14).splitlines()
                if written >= terminal.started - SLACK and len(lines) > 1 and lines[1].endswith(b".jsonl"):
                    notes.append((written, lines[1].decode(errors="replace")))
        return place_of(os.path.realpath(max(notes)[1])) if notes else None


class PiLiveness(Liveness):
    """pi holds nothing open. Its likeliest session is the last one written for its working directory."""

    engine = PI

    def _look(self, terminals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]:
        by_cwd = defaultdict(list)
        for terminal in terminals:
            by_cwd[processes.cwd(terminal.pid)].append(terminal)
        for cwd, rivals in by_cwd.items():
            earliest = min(terminal.started for terminal in rivals)
            for place in self._written_since(cwd, earliest)[: len(rivals)]:
                starters = [one for one in rivals if -SLACK < place.began - one.started < START_UP]
                suspects = starters or rivals
                if len(suspects) == 1:
                    terminal, why = suspects[0], f"process {suspects[0].pid} runs in its folder"
                else:  # a wrong terminal would take the user's keys, so none is named
                    terminal, why = Terminal(started=earliest), f"{len(rivals)} processes run in its folder"
                yield self._alive(place, terminal, why, cwd, certain=False)
        if terminals:
            yield Observation(every_agent_of(PI), Presence.UNSEEN, "no process was matched to it")
        else:
            yield Observation(every_agent_of(PI), Presence.GONE, "no pi process runs here", certain=False)

    def _written_since(self, cwd: str, since: float) -> list[Place]:
        """Newest first."""
        project = "--{}--".format(re.sub(r"[/\\:]", "-", cwd.removeprefix("/")))
        found = set[tuple[float, str]]()
        for store in self._stores():
            folder = os.path.realpath(os.path.join(store, "sessions", project))
            with suppress(OSError), os.scandir(folder) as entries:
                found.update((e.stat().st_mtime, e.path) for e in entries if e.name.endswith(".jsonl"))
        return [place_of(path, nested=False) for t, path in sorted(found, reverse=True) if t >= since]
