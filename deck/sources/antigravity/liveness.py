"""Antigravity records no pid. A process is matched by the files that it holds, or by its arguments."""

import os
from collections.abc import Iterator

from deck.model.observations import Observation, Presence, Terminal
from deck.sources.antigravity.names import conversation_of_log, conversation_of_store
from deck.sources.files import FileSource
from deck.sources.live.liveness import ByProgram, Session
from deck.sources.live.processes import ProcessTable, option_in


class AntigravityLiveness(ByProgram[FileSource]):
    def _look(self, terminals: list[Terminal], processes: ProcessTable) -> Iterator[Observation]:
        roots = [os.path.realpath(root) for root in self.source.roots if os.path.isdir(root)]
        for terminal in terminals:
            pid = terminal.pid
            held = {conversation_of_store(p) or conversation_of_log(p) for p in processes.open_files(pid)}
            named = {option_in(processes.arguments(pid), "--conversation")} - {""}
            conversations = (held - {""}) or named
            why = f"process {pid} {'has it open' if any(held) else 'was started to resume it'}"
            # With several, its terminal may show any one of them.
            shown_in = terminal if len(conversations) == 1 else Terminal(started=terminal.started)
            for id in sorted(conversations):
                folders = (os.path.join(root, "brain", id) for root in roots)
                if found := tuple(filter(os.path.isdir, folders)):
                    yield self.alive(Session(id, found), shown_in, why, processes.cwd(pid), certain=False)
        has_editor = any(os.path.basename(root) in ("antigravity", "antigravity-ide") for root in roots)
        if terminals or has_editor:
            yield self.of_the_rest(Presence.UNSEEN, "no process was matched to it")
        else:
            yield self.of_the_rest(Presence.GONE, "no agy process runs here")
