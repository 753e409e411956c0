"""Matches Gemini CLI's processes with sessions. It keeps no pid file, and holds nothing open."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256

from msgspec import Struct, field
from msgspec.json import Decoder

from deck.model.observations import Observation, Presence, Terminal
from deck.sources.files import FileSource
from deck.sources.gemini.records import header_of
from deck.sources.live.liveness import SLACK, ByProgram, Session, follows_start
from deck.sources.live.pane_status import PaneStatus
from deck.sources.live.processes import ProcessTable
from deck.sources.live.tmux import Pane
from deck.sources.records import modified_ns, names_in, read_document

ASKING = "✋"  # how its title starts
_TITLES = {ASKING: Presence.BLOCKED, "✦": Presence.BUSY, "⏲": Presence.BUSY, "◇": Presence.IDLE}


class _Projects(Struct):
    projects: dict[str, str] = field(default_factory=dict)


_PROJECTS = Decoder(_Projects)


def presence_in(pane: Pane) -> Presence:
    return _TITLES.get(pane.title[:1], Presence.ALIVE)


class GeminiLiveness(ByProgram[FileSource]):
    def __init__(self, source: FileSource) -> None:
        super().__init__(source)
        self._panes = PaneStatus(presence_in)

    def observe(self, processes: ProcessTable) -> list[Observation]:
        return self._panes.refine(super().observe(processes))

    def _look(self, terminals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]:
        by_cwd, pids = defaultdict(list), {terminal.pid for terminal in terminals}
        for terminal in terminals:
            if processes.parent(terminal.pid) not in pids:  # a launcher stands for the child that it starts
                by_cwd[processes.cwd(terminal.pid)].append(terminal)
        for cwd, rivals in by_cwd.items():
            yield from self._match(cwd, rivals, processes)
        yield self.of_the_rest(Presence.UNSEEN if "" in by_cwd else Presence.GONE, "no process here runs it")

    def _match(self, cwd: str, rivals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]:
        """It is certain only while each session that was used in the folder has a process to itself."""
        earliest = min(terminal.started for terminal in rivals)
        sessions, owners = self._used_since(cwd, earliest - SLACK), dict[Session, Terminal]()
        for terminal in rivals:
            named = {argument.rpartition("=")[2] for argument in processes.arguments(terminal.pid)}
            owners |= {session: terminal for session in sessions if session.native_id in named}
        for session in sorted(set(sessions) - set(owners), key=lambda one: one.began):
            free = [terminal for terminal in rivals if terminal not in owners.values()]
            starters = [one for one in free if follows_start(session.began, one, self.engine.start_up)]
            if len(starters) == 1:
                owners[session] = starters[0]
        certain = len(owners) == len(sessions)
        if len(rivals) == 1 and sessions:
            owners, certain = {sessions[0]: rivals[0]}, len(sessions) == 1
        for session, terminal in owners.items():
            yield self.alive(
                session, terminal, f"process {terminal.pid} runs in its folder", cwd, certain=certain
            )
        for session in sessions[: len(rivals)]:
            if session not in owners:  # a wrong terminal would take the user's keys, so none is named
                why = f"{len(rivals)} processes run in its folder"
                yield self.alive(session, Terminal(started=earliest), why, cwd, certain=False)

    def _used_since(self, cwd: str, t: float) -> list[Session]:
        """The folder's main sessions, the last written first."""
        paths = (f"{chats}/{name}" for chats in self._chats_of(cwd) for name in names_in(chats))
        written = ((modified_ns(path) / 1e9, path) for path in paths if path.endswith((".json", ".jsonl")))
        found: dict[str, Session] = {}
        for _, path in sorted((pair for pair in written if pair[0] >= t), reverse=True):
            id, began = header_of(path)
            if id and id not in found and (began >= t or not _was_only_summarised(path)):
                found[id] = Session(id, (path, os.path.join(os.path.dirname(path), id)), began)
        return list(found.values())

    def _chats_of(self, cwd: str) -> Iterator[str]:
        for root in self.source.roots:
            known = read_document(f"{root}/projects.json", _PROJECTS)
            for name in filter(None, (known and known.projects.get(cwd), sha256(cwd.encode()).hexdigest())):
                yield os.path.realpath(f"{root}/tmp/{name}/chats")


def _was_only_summarised(path: str) -> bool:
    """A process that starts also writes a title into the session before its own."""
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 4096, 0))
        last_line = file.read().rstrip(b"} \n").rpartition(b"\n")[2]
        return last_line.lstrip().startswith(
            (b'{"$set":{"summary"', b'{"$set":{"memoryScratchpad"', b'"summary"')
        )
    return False
