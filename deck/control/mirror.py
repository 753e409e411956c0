"""Shows a tmux pane by copying its screen. An ordinary client would resize it, and switch windows."""

import asyncio
import re
import time
from collections.abc import Callable
from functools import partial

from deck.control.display import Display, TerminalBackend
from deck.control.tmux import OBSTACLES, Pane
from deck.control.tmux_control import ControlClient
from deck.hosts.transport import Transport
from deck.model.problems import UserError

# Seconds between looks: just after a key, while the window has output, and when it has had none for a while.
EAGER, BUSY, QUIET = 0.003, 0.05, 0.2
# Just after a key, looks do not wait for each other, or an echo would take two round trips.
MOST_UNANSWERED = 24
SILENCE = 3.0  # seconds without an answer, after which the picture is marked as old
LARGEST = 1000  # columns, and rows

_MODES = {
    "keypad_cursor_flag": 1, "cursor_flag": 25, "mouse_standard_flag": 1000, "mouse_button_flag": 1002,
    "mouse_all_flag": 1003, "mouse_sgr_flag": 1006, "alternate_on": 1047,
}  # fmt: skip
_NUMBERS = ("window_activity", "pane_width", "pane_height", "cursor_x", "cursor_y", "history_size", *_MODES)
_STATUS = re.compile(rf"((?:[0-9]{{1,12}} ){{{len(_NUMBERS) + 1}}})(\w*)\n")
# No wrapping, and the line-drawing set where tmux's captures shift to it.
_CLEAR = b"\x1b[?7l\x1b)0\x0f\x1b[0m\x1b[H\x1b[J"


class Mirror(TerminalBackend):
    home_and_end_as_tmux = True

    def __init__(
        self, display: Display, changed: Callable[[], None], transport: Transport, pane: Pane
    ) -> None:
        super().__init__(display, changed)
        self._transport, self._pane = transport, pane
        self._control: ControlClient | None = None
        numbers = " ".join(f"#{{{name}}}" for name in _NUMBERS)
        self._status = f"display -p -t '{pane.id}' '%s {numbers} {pane.obstacle}'"
        self._facts: dict[str, int] = {}
        self._shown: tuple[object, ...] = ()
        self._back, self._busy = 0, True
        self._typed_at = self._heard_at = 0.0
        self._next_look: asyncio.TimerHandle | None = None

    async def run(self) -> str:
        control = self._control = await ControlClient.open(self._transport, self._pane)
        try:
            self._look()
            return await control.listen()
        finally:
            self._control = None
            if self._next_look:
                self._next_look.cancel()
            await control.close()

    def type(self, keys: bytes) -> None:
        self._send(self._pane.typing(keys))

    def paste(self, text: bytes) -> None:
        self._send(self._pane.pasting(text))

    @property
    def back(self) -> int:
        return self._back

    def scroll_back(self, lines: int) -> None:
        self._back, self._busy = min(lines, self._history), True
        self._look_in(0)

    @property
    def _history(self) -> int:
        return 0 if self._facts.get("alternate_on") else self._facts.get("history_size", 0)

    def _send(self, command: str) -> None:
        if self._control and time.monotonic() < self._heard_at + SILENCE:  # or it would arrive unseen, later
            self._control.ask(command, lambda printed: None)
            self._typed_at, self._busy = time.monotonic(), True
            self._look_in(EAGER)

    def _look_in(self, seconds: float) -> None:
        loop, planned = asyncio.get_running_loop(), self._next_look
        if planned is None or planned.when() > loop.time() + seconds:
            if planned:
                planned.cancel()
            self._next_look = loop.call_later(seconds, self._look)

    def _look(self) -> None:
        self._next_look, now = None, time.monotonic()
        if self._control is None:
            return
        unanswered, since_key = len(self._control.waiting), now - self._typed_at
        if unanswered < (MOST_UNANSWERED if since_key < 0.1 else 2):
            command = self._status
            if self._busy:
                last = self._facts["pane_height"] - 1 - self._back if self._back else "-"
                command += f" ; capture-pane -p -e -N -t '{self._pane.id}' -S {-self._back} -E {last}"
            self._control.ask(command, partial(self._take, self._back))
        elif self.ready and now > self._heard_at + SILENCE:
            self._note("its host does not answer, so this picture is old")
        self._look_in(min(max(since_key / 2, EAGER), BUSY) if self._busy else QUIET)

    def _note(self, obstacle: str) -> None:
        if obstacle != self.obstacle:
            self.obstacle = obstacle
            self.changed()

    def _take(self, back: int, printed: list[bytes]) -> None:
        status = _STATUS.fullmatch(printed[0].decode(errors="replace")) if printed else None
        if status is None or status[2] == "gone":
            raise UserError(OBSTACLES["gone"])
        now, *numbers = map(int, status[1].split())
        facts = dict(zip(_NUMBERS, numbers, strict=True))
        self._heard_at, before, self._facts = time.monotonic(), self._facts, facts
        self._note(OBSTACLES.get(status[2], ""))
        if self._back:  # stay on the same lines while more are added
            self._back = min(
                max(self._back + facts["history_size"] - before["history_size"], 0), self._history
            )
        # tmux notes output only to the second.
        self._busy = now - facts["window_activity"] <= 1 or self._heard_at < self._typed_at + 1
        if len(printed) > 1:
            self._show(printed[1], back)
        if back != self._back or (len(printed) == 1 and facts != before):
            self._busy = True
            self._look_in(0 if len(printed) == 1 else BUSY)

    def _show(self, capture: bytes, back: int) -> None:
        facts = {**self._facts, "window_activity": 0}
        facts["cursor_flag"] &= not back
        if self._shown == (shown := (capture, facts, back)):
            return
        self._shown, self.ready = shown, True
        self.display.resize(*(min(max(facts[side], 1), LARGEST) for side in ("pane_width", "pane_height")))
        # Those that are on come last, as the mouse's modes displace each other.
        modes = sorted((facts[name] > 0, number) for name, number in _MODES.items())
        self.display.feed(
            b"".join(b"\x1b[?%d%b" % (number, b"h" if on else b"l") for on, number in modes)
            + _CLEAR
            + capture[:-1].replace(b"\n", b"\r\n")
            + b"\x1b[%d;%dH" % (facts["cursor_y"] + 1, facts["cursor_x"] + 1)
        )
        self.changed()
