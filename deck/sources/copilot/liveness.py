"""A process of Copilot keeps `inuse.PID.hold` open in the folder of each session that it has."""

import os
from collections.abc import Iterator
from glob import escape, glob

from deck.model.observations import Observation, Presence, Terminal
from deck.sources.files import FileSource
from deck.sources.live.liveness import SLACK, ByProgram, Session
from deck.sources.live.processes import ProcessTable
from deck.sources.records import modified_ns


class CopilotLiveness(ByProgram[FileSource]):
    def _look(self, terminals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]:
        launchers = {processes.parent(terminal.pid) for terminal in terminals}
        for terminal in terminals:
            for folder in self._held_by(terminal, processes, is_launcher=terminal.pid in launchers):
                session = Session(os.path.basename(folder), (folder,))
                why = f"process {terminal.pid} has it open"
                yield self._alive(session, terminal, why, processes.cwd(terminal.pid), certain=True)
        yield self.of_the_rest(Presence.GONE, "no process here has it open")

    def _held_by(self, terminal: Terminal, processes: ProcessTable, *, is_launcher: bool) -> list[str]:
        states = [os.path.realpath(folder) for folder in self.source.transcript_folders()]
        marks = [
            path
            for path in processes.open_files(terminal.pid)
            if path.endswith(f"/inuse.{terminal.pid}.hold")
        ]
        if not marks and not is_launcher:  # an older release only leaves a lock file, which outlives a kill
            locks = (
                path for state in states for path in glob(f"{escape(state)}/*/inuse.{terminal.pid}.lock")
            )
            marks = [path for path in locks if modified_ns(path) / 1e9 > terminal.started - SLACK]
        return sorted({folder for folder in map(os.path.dirname, marks) if os.path.dirname(folder) in states})
