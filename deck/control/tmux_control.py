"""A tmux control client: many commands over one stream, with their answers in order."""

import asyncio
import re
import secrets
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from deck.control.tmux import Pane, tmux
from deck.hosts.transport import OUTPUT_LIMIT, Stream, Transport
from deck.model.problems import UserError
from deck.model.text import brief

# tmux keeps a control client for as long as it has output for it, even if nobody is left to read that.
_ALWAYS_READ = '"$@" | { cat; cat >/dev/null; }'
_BLOCK = re.compile(rb"^%begin (\d+ \d+ (\d+))\n(.*?)^%(end|error) \1$", re.MULTILINE | re.DOTALL)

Answered = Callable[[list[bytes]], None]  # gets what each command printed, if it printed anything


class ControlClient:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.waiting: deque[Answered] = deque()
        # A pane may show text that looks like the protocol's own, but it cannot guess this.
        self._mark = f"deck-{secrets.token_hex(8)}"

    @classmethod
    async def open(cls, transport: Transport, pane: Pane) -> "ControlClient":
        # A pane as the target would switch the user's window. Without -E the session's environment would
        # change, and without no-output a stalled deck would freeze the program.
        attach = tmux(pane.server, "-C", "attach", "-E", "-f", "ignore-size,no-output", "-t", pane.session)
        return cls(await transport.open(["/bin/sh", "-c", _ALWAYS_READ, "deck", *attach]))

    def ask(self, command: str, answered: Answered) -> None:
        self.waiting.append(answered)
        self._stream.write(f"{command}\ndisplay -p {self._mark}\n".encode())

    async def listen(self) -> str:
        """Until the client ends. Returns why it did."""
        heard, mark = b"", f"\n{self._mark}\n".encode()
        while data := await self._stream.read():
            *answers, heard = (heard + data).split(mark)
            if len(heard) > OUTPUT_LIMIT or len(answers) > len(self.waiting):
                raise UserError("tmux sends more than was asked for")
            for answer in answers:
                blocks = _BLOCK.findall(answer)  # those flagged 0 are not ours, but a hook's
                printed = [text for _, flag, text, end in blocks if text and flag != b"0" and end == b"end"]
                self.waiting.popleft()(printed)
        errors = [text for _, _, text, end in _BLOCK.findall(heard) if end == b"error"]
        return (
            brief(errors[-1].decode(errors="replace"))
            if errors
            else "the connection to its tmux session closed"
        )

    async def close(self) -> None:
        self._stream.end_input()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stream.wait(), 0.2)
        finally:
            await self._stream.close()
