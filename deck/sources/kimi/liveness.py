"""An open session has a file in its `presence` folder. A clean exit removes it, and a kill does not."""

import os
import socket
from collections import Counter
from collections.abc import Iterator
from glob import escape, glob

from msgspec import Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from deck.model.observations import Observation, Presence
from deck.model.text import brief
from deck.sources.files import FileSource
from deck.sources.kimi.records import kimi_id
from deck.sources.live.liveness import SLACK, Liveness, Session, follows_start
from deck.sources.live.processes import ProcessTable
from deck.sources.records import names_in, read_document

PRESENCE = "presence"


class Marker(Struct, rename="camel"):
    pid: int
    started_at: float  # of the process
    hostname: str = ""


class Server(Struct):
    pid: int


_MARKER, _SERVER = Decoder(Marker), Decoder(Server)


class KimiLiveness(Liveness[FileSource]):
    def __init__(self, source: FileSource) -> None:
        super().__init__(source)
        self._sessions: set[str] = set()  # the folders that may have a marker
        self._markers: dict[str, Marker] = {}  # by path. They never change
        self._searched_for: tuple[list[int], list[str]] | None = None

    def written(self, path: str) -> None:
        for below in (f"/{PRESENCE}", "/agents/"):
            if below in path:
                self._sessions.add(os.path.realpath(path.rpartition(below)[0]))

    def observe(self, processes: ProcessTable) -> list[Observation]:
        folders = list(filter(os.path.isdir, self.source.transcript_folders()))
        if not folders:
            return []
        pids = processes.named(*self.engine.programs)
        if (pids, folders) != self._searched_for:  # otherwise a new marker shows as a write
            self._searched_for = pids, folders
            for folder in folders:
                for path in glob(f"{escape(folder)}/*/*/{PRESENCE}/*.json"):
                    self.written(path)
        markers = list(self._read_markers())
        found = [self._judge(session, marker, processes, pids) for session, marker in markers]
        found = self._without_servers(found)
        if set(pids) - {marker.pid for _, marker in markers}:  # older releases write no marker
            return [*found, self.of_the_rest(Presence.UNSEEN, "no process has marked it as open")]
        return [*found, self.of_the_rest(Presence.GONE, "no process has it open")]

    def _read_markers(self) -> Iterator[tuple[str, Marker]]:
        known, self._markers = self._markers, {}
        for session in sorted(self._sessions):
            folder = os.path.join(session, PRESENCE)
            paths = [os.path.join(folder, name) for name in names_in(folder) if name.endswith(".json")]
            if not paths:
                self._sessions.discard(session)
            for path in sorted(paths):
                if marker := known.get(path) or read_document(path, _MARKER):
                    self._markers[path] = marker
                    yield session, marker

    def _without_servers(self, found: list[Observation]) -> list[Observation]:
        """A shared server is no session's terminal. It hides its arguments, but lists itself in a file."""
        held = Counter(pid for pid, _ in {(seen.terminal.pid, seen.agent) for seen in found if seen.terminal})
        shared = {pid for pid, count in held.items() if count > 1}
        for root in self.source.roots if held else ():
            for path in glob(f"{escape(root)}/server/instances/*.json"):
                if server := read_document(path, _SERVER):
                    shared.add(server.pid)
        return [replace(s, terminal=None) if s.terminal and s.terminal.pid in shared else s for s in found]

    def _judge(self, session: str, marker: Marker, processes: ProcessTable, pids: list[int]) -> Observation:
        agent, pid, started = kimi_id(session), marker.pid, marker.started_at / 1000
        is_local, terminal = marker.hostname == socket.gethostname(), processes.terminal(pid)
        # A wrapper may have run for long before it became Kimi. A laptop's name changes with its network.
        if terminal and (
            follows_start(started, terminal, self.engine.start_up)
            or (is_local and pid in pids and terminal.started < started + SLACK)
        ):
            held = Session(os.path.basename(session), (session,))
            return self.alive(held, terminal, f"process {pid} has it open", processes.cwd(pid))
        if is_local:
            return Observation(agent, Presence.GONE, f"process {pid} has ended", started=started)
        return Observation(agent, Presence.FOREIGN, f"it was opened on {brief(marker.hostname)}")
