"""A process of Copilot keeps `inuse.PID.hold` open in the folder of each session that it has."""

import os
from collections.abc import Iterator
from glob import escape, glob

from deck.model.observations import Observation, Presence, Terminal
from deck.sources.files import FileSource
from deck.sources.live.liveness import SLACK, ByProgram, Session
from deck.sources.live.processes import ProcessTable, option_in
from deck.sources.records import modified_ns


class CopilotLiveness(ByProgram[FileSource]):
    def _look(self, terminals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]:
        launchers = {processes.parent(terminal.pid) for terminal in terminals}
        for terminal in terminals:
            is_launcher = terminal.pid in launchers
            held = self._held_by(terminal, processes, is_launcher=is_launcher)
            for folder in held if held or is_launcher else self._resumed_by(terminal, processes):
                session = Session(os.path.basename(folder), (folder,))
                why = f"process {terminal.pid} {'has it open' if held else 'was started to resume it'}"
                yield self.alive(session, terminal, why, processes.cwd(terminal.pid), certain=bool(held))
        yield self.of_the_rest(Presence.GONE, "no process here has it open")

    def _resumed_by(self, terminal: Terminal, processes: ProcessTable) -> list[str]:
        """A resumed session is not held until its next prompt."""
        session = option_in(processes.arguments(terminal.pid), "--resume", "-r")
        folders = (f"{state}/{os.path.basename(session)}" for state in self.source.transcript_folders())
        return [os.path.realpath(one) for one in folders if os.path.isfile(f"{one}/events.jsonl")][:1]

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
