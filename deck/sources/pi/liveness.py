"""Which process runs which session. Transcripts hold no pid, so it is told from the outside."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from deck.model.observations import Terminal
from deck.sources.files import FileSource
from deck.sources.live.liveness import SLACK, HoldsTranscriptOpen, NewestInFolder, Session
from deck.sources.pi.paths import AgentPath, agent_path, is_named_by_engine, stores_in
from deck.sources.records import names_in


class OmpLiveness(HoldsTranscriptOpen[FileSource]):
    worker_prefixes = ("__omp_",)

    def session_of(self, path: str) -> Session:
        return _session(agent_path(path))

    def is_main(self, path: str) -> bool:
        return not agent_path(path).parent

    def transcripts_among(self, paths: Iterable[str], *, home: str | None) -> list[str]:
        folders = tuple(f"{os.path.realpath(store)}/sessions/" for store in stores_in(self.source.roots))
        # Another home is kept apart on purpose, as for a sandbox, a container or a test.
        is_own = home is None or os.path.normpath(home) == os.path.normpath(self.source.home)
        held = (path for path in paths if path.endswith(".jsonl"))
        return [path for path in held if path.startswith(folders) or (is_own and is_named_by_engine(path))]

    def noted_on(self, terminal: Terminal) -> Session | None:
        """The note outlives its process, so only one written since this process began is its own."""
        name = terminal.tty.removeprefix("/dev/").replace("/", "-") or f"tmux-{terminal.tmux_pane}"
        notes = []
        for store in stores_in(self.source.roots):
            with suppress(OSError), open(os.path.join(store, "terminal-sessions", name), "rb") as note:
                written, lines = os.fstat(note.fileno()).st_mtime, note.read(1 << 14).splitlines()
                if written >= terminal.started - SLACK and len(lines) > 1 and lines[1].endswith(b".jsonl"):
                    notes.append((written, lines[1].decode(errors="replace")))
        return self.session_of(os.path.realpath(max(notes)[1])) if notes else None


class PiLiveness(NewestInFolder[FileSource]):
    def session_of(self, path: str) -> Session:
        return _session(agent_path(path, nested=False))

    def transcripts_for(self, cwd: str) -> Iterator[str]:
        project = "--{}--".format(re.sub(r"[/\\:]", "-", cwd.removeprefix("/")))
        for store in stores_in(self.source.roots):
            folder = os.path.realpath(os.path.join(store, "sessions", project))
            yield from (os.path.join(folder, name) for name in names_in(folder) if name.endswith(".jsonl"))


def _session(place: AgentPath) -> Session:
    return Session(place.session, (f"{place.root}.jsonl", place.root), place.began)
