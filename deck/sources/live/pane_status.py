"""For an engine that records no prompt, but says in its tmux pane's title whether it asks, works or rests."""

import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from deck.model.observations import Asker, Observation, Presence, Terminal
from deck.model.status import PromptKind
from deck.sources.live.liveness import PromptStarts
from deck.sources.live.tmux import CAPTURE_EVERY, Pane, read_pane
from deck.sources.records import modified_ns, names_in

TITLE_LAG = 1.0  # seconds for which a title may still say that it rests, after a prompt was recorded
QUIET = 10.0  # seconds without a write, after which a pane that rests or has no status is read only so often


class _Look(NamedTuple):
    t: float
    presence: Presence


class PaneStatus:
    """`presence_in` gives ALIVE for a pane that does not say. `asks` is for a prompt with no open call."""

    def __init__(self, presence_in: Callable[[Pane], Presence], asks: PromptKind | None = None) -> None:
        self._presence_in, self._asks = presence_in, asks
        self._looks: dict[Terminal, _Look] = {}
        self._prompts = PromptStarts()

    def refine(self, found: list[Observation]) -> list[Observation]:
        """Adds what its pane says to each observation that has a terminal."""
        terminals = {seen.terminal for seen in found}
        self._looks = {terminal: look for terminal, look in self._looks.items() if terminal in terminals}
        found = [self._refine(seen, seen.terminal) if seen.terminal else seen for seen in found]
        return self._prompts.dated(found, _last_write)

    def _refine(self, seen: Observation, terminal: Terminal) -> Observation:
        written = max(map(modified_ns, seen.paths), default=0) / 1e9
        t, presence = self._look(terminal, written)
        if presence is Presence.BLOCKED:
            why = "its terminal's title shows a prompt"
            return replace(seen, presence=presence, why=why, asker=Asker.ANY_CALL, prompt_kind=self._asks)
        if presence is Presence.BUSY:
            return replace(seen, presence=presence, why=f"process {terminal.pid} is busy")
        if presence is Presence.IDLE and t >= (since := written + TITLE_LAG):
            return replace(seen, presence=presence, why=f"process {terminal.pid} is idle", since=since)
        return seen

    def _look(self, terminal: Terminal, written: float) -> _Look:
        """Each reading costs a process."""
        now, last = time.time(), self._looks.get(terminal)
        at_rest = last and last.presence in (Presence.IDLE, Presence.ALIVE) and last.t > written + QUIET
        if last is None or not 0 <= now - last.t < (QUIET if at_rest else CAPTURE_EVERY):
            pane = read_pane(terminal)
            last = self._looks[terminal] = _Look(now, self._presence_in(pane) if pane else Presence.ALIVE)
        return last


def _last_write(seen: Observation) -> float:
    """To the session's transcript, or to one in the folder of its subagents."""
    below = (f"{path}/{name}" for path in seen.paths for name in names_in(path))
    return max(map(modified_ns, (*seen.paths, *below)), default=0) / 1e9
