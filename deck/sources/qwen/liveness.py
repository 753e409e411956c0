"""Joins Qwen Code's pid files with the process table, and with the titles of their panes."""

import re
from contextlib import suppress
from functools import cache

from msgspec import Struct
from msgspec.json import Decoder

from deck.model.observations import Observation, Presence, Terminal
from deck.model.status import PromptKind
from deck.sources.files import FileSource
from deck.sources.live.liveness import SLACK, Liveness, PidFiles, Session
from deck.sources.live.pane_status import PaneStatus
from deck.sources.live.processes import ProcessTable
from deck.sources.live.tmux import Pane
from deck.sources.qwen.records import qwen_id

ASKING, WORKING = "✳", "◐"  # how its title starts
_AT_WORK = re.compile(r"esc to cancel|Waiting for user confirmation")


class PidFile(Struct, rename="camel"):
    """The file also holds a secret, `ipcToken`, which is skipped undecoded."""

    pid: int
    session_id: str
    cwd: str = ""
    started_at: float = 0.0
    proc_start: str | None = None  # `BOOT_ID:START_TICKS`
    pid_ns: int | None = None


_PID_FILE = Decoder(PidFile)


def presence_in(pane: Pane) -> Presence:
    if pane.title.startswith((ASKING, WORKING)):
        return Presence.BLOCKED if pane.title.startswith(ASKING) else Presence.BUSY
    # With `ui.showStatusInTitle` off, the title always looks idle.
    is_idle = pane.title.startswith("Qwen - ") and not _AT_WORK.search(pane.text)
    return Presence.IDLE if is_idle else Presence.ALIVE


class QwenLiveness(Liveness[FileSource]):
    def __init__(self, source: FileSource) -> None:
        super().__init__(source)
        self._panes = PaneStatus(presence_in, asks=PromptKind.PERMISSION)
        self._pid_files: list[PidFiles[PidFile]] = []

    def observe(self, processes: ProcessTable) -> list[Observation]:
        added = self.source.roots[len(self._pid_files) :]
        self._pid_files += [PidFiles(f"{root}/sessions", _PID_FILE) for root in added]
        found = [self._check(file, processes) for folder in self._pid_files for file in folder.read()]
        return [*self._panes.refine(found), self._without_pid_file(found, processes)]

    def _without_pid_file(self, found: list[Observation], processes: ProcessTable) -> Observation:
        """A run without a screen, or of an older release, may have no pid file."""
        known = {seen.terminal.tty for seen in found if seen.terminal and seen.terminal.tty}
        terminals = filter(None, map(processes.terminal, processes.named(*self.engine.programs)))
        has_unknown_process = any(terminal.tty not in known for terminal in terminals)
        return self.of_the_rest(
            Presence.UNSEEN if has_unknown_process else Presence.GONE, "no pid file names it"
        )

    def _check(self, file: PidFile, processes: ProcessTable) -> Observation:
        agent, pid, domain = qwen_id(file.session_id), file.pid, processes.domain()
        if file.pid_ns and (domain is None or domain[1] != f"pid:[{file.pid_ns}]"):
            return Observation(agent, Presence.FOREIGN, f"its pid {pid} is another machine's or container's")
        terminal = processes.terminal(pid)
        if terminal is None or not self._wrote(file, terminal, processes):
            # A file from another boot may be that of another machine, which shares this home.
            here = (file.proc_start or "").startswith(f"{_boot_id()}:")
            return Observation(agent, Presence.GONE, f"its process {pid} is gone", certain=here)
        project, session = re.sub(r"[^a-zA-Z0-9]", "-", file.cwd), file.session_id.rpartition("/")[2]
        places = f"{project}/chats/{session}.jsonl", f"{project}/subagents/{session}"
        paths = tuple(f"{folder}/{place}" for folder in self.source.transcript_folders() for place in places)
        return self.alive(Session(file.session_id, paths), terminal, f"process {pid} is alive", file.cwd)

    def _wrote(self, file: PidFile, terminal: Terminal, processes: ProcessTable) -> bool:
        """Whether this is the process that wrote the file, and not a later one with its pid."""
        if file.proc_start and (ticks := processes.start_ticks(file.pid)):
            if file.proc_start.rpartition(":")[2] != ticks:
                return False
            if file.proc_start == f"{_boot_id()}:{ticks}":
                return True
        return file.started_at / 1000 > terminal.started - SLACK


@cache
def _boot_id() -> str:
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()
    return ""
