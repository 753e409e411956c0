"""tmux clients that are started ahead of their commands. Starting one is most of what a command costs."""

from collections.abc import Sequence

from deck.control import tmux
from deck.hosts.local import Local
from deck.hosts.transport import Pty, Stream


class SpareClients(Local):
    """A spare waits for its script, and so does nothing until it is used. It attaches to no session."""

    def __init__(self) -> None:
        self._spares: list[tuple[list[str], Stream]] = []

    async def start(self, server: tmux.Server, count: int) -> None:
        argv = tmux.tmux(server, *tmux.RUN_SCRIPT)
        while len(self._spares) < count:
            self._spares.append((argv, await super().open(argv)))

    async def open(self, argv: Sequence[str], pty: Pty | None = None) -> Stream:
        if self._spares and self._spares[0][0] == argv:
            return self._spares.pop(0)[1]
        return await super().open(argv, pty)

    async def end_unused(self) -> None:
        while self._spares:
            _, spare = self._spares.pop()
            spare.end_input()
            await spare.close()
