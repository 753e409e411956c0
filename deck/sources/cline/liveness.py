"""A manifest names its session's process. That may be a hub, which serves many sessions."""

import os
import time
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from deck.model.observations import Observation, Presence, Terminal
from deck.sources.cline.records import ENDINGS, MANIFEST, Manifest, manifest_in
from deck.sources.files import FileSource
from deck.sources.live.liveness import SLACK, ByProgram, Session
from deck.sources.live.processes import ProcessTable
from deck.sources.records import modified_ns, names_in, read_document

HOSTED_FOR = 86_400.0  # seconds after its last write in which a manifest may name a program other than cline


class ClineLiveness(ByProgram[FileSource]):
    def _look(self, terminals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]:
        found = list(self._open_sessions(terminals, processes))
        served = Counter(terminal for _, _, terminal in found)
        for folder, manifest, terminal in found:
            why = f"its manifest names process {terminal.pid}"
            # A hub, another program, or a terminal that may show another session.
            if served[terminal] > 1 or not terminal.tty or terminal not in terminals:
                terminal = Terminal(started=terminal.started)
            session = Session(os.path.basename(folder), (folder,))
            seen = self.alive(session, terminal, why, manifest.cwd, certain=False)
            yield replace(seen, presence=Presence.IDLE) if manifest.status == "idle" else seen
        if terminals:
            yield self.of_the_rest(Presence.UNSEEN, "no process was matched to it")
        else:
            yield self.of_the_rest(Presence.GONE, "no cline process runs here")

    def _open_sessions(
        self, terminals: list[Terminal], processes: ProcessTable
    ) -> Iterator[tuple[str, Manifest, Terminal]]:
        """A manifest that is older than a process cannot mean it, whatever pid it names."""
        earliest = min([time.time() - HOSTED_FOR, *(terminal.started for terminal in terminals)])
        for root in self.source.real_roots():
            for name in names_in(root):
                path = manifest_in(folder := os.path.join(root, name))
                written = modified_ns(path) / 1e9 + SLACK
                manifest = read_document(path, MANIFEST) if written >= earliest else None
                if manifest and manifest.status not in ENDINGS:
                    terminal = processes.terminal(manifest.pid) if manifest.pid > 0 else None
                    if terminal and terminal.started <= written:
                        yield folder, manifest, terminal
