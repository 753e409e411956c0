"""Carries one answer to an agent. While it types, nobody else can, so what it checked still holds."""

import asyncio
import fcntl
import os
import termios
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from deck.collector.answer_log import AnswerLog
from deck.control import tmux
from deck.control.capture import capture
from deck.control.display import pasted
from deck.control.occupant import listening_pane
from deck.control.pane_hold import landmarks, release_hold, take_hold
from deck.control.spare_clients import SpareClients
from deck.model.observations import Terminal
from deck.model.problems import UserError
from deck.sources.engine import Engine
from deck.sources.live.answers import PromptRef
from deck.sources.live.processes import stat_fields
from deck.sources.live.terminal import Screen, Unproven

T = TypeVar("T")

ALREADY_SENT = "an answer to it has been sent already"
REDRAW = 0.025  # seconds in which an engine draws the effect of a key that it has read
ESCAPE_DELAY = 0.05  # seconds for which it first waits to see whether an Escape begins a longer key
RECENT_READ = 10.0  # Linux notes the time of a terminal's last read only to within 8 seconds
LONGEST_WAIT = 3.0  # for the engine to read earlier keys, or to show the effect of deck's
RENEW_AFTER = 1.0  # seconds of a hold
# Someone may have been about to answer the same prompt. Their key must not reach the next one.
HOLD_AFTER = 0.4


class PaneChannel:
    """A `Channel`. With no `text` it is for looking only, and takes no hold."""

    def __init__(self, ref: PromptRef, engine: Engine, log: AnswerLog, text: str = "") -> None:
        self._ref, self._engine, self._log, self._text = ref, engine, log, text
        self._runner, self._transport = asyncio.Runner(), SpareClients()
        self._pane: tmux.Pane | None = None
        self._screen: Screen | None = None
        self._held_at = self._pressed_at = 0.0
        self.sent_at = 0.0  # by the monotonic clock: when the first part of the answer left, or may have

    def claim(self) -> None:
        ref = self._ref
        if not self.sent_at:
            if not self._log.claim(
                ref.id, engine=ref.engine, origin=ref.origin, agent=ref.agent, text=self._text
            ):
                raise UserError(ALREADY_SENT)
            self.sent_at = time.monotonic()

    def look(self) -> Screen:
        if self._pane is None:
            terminal = self._ref.terminal
            if not (terminal and terminal.tmux_pane and terminal.tty):
                raise Unproven("it does not run in a tmux pane")
            server = tmux.Server(terminal.tmux_socket, terminal.tmux_program)
            self._runner.run(self._transport.start(server, 1))  # for the command after the listing
            self._pane = self._runner.run(listening_pane(self._transport, terminal, self._engine))
            if self._text:
                self._hold(self._pane)
                self._runner.run(self._transport.start(server, 2))  # for the capture and the key
                _wait_until_settled(terminal)
        self._screen = self._runner.run(capture(self._transport, self._pane))
        return self._screen

    def wait_for(self, read: Callable[[Screen], T]) -> T:
        deadline = time.monotonic() + LONGEST_WAIT
        while True:
            try:
                return read(self._screen or self.look())
            except Unproven:
                if time.monotonic() > deadline:
                    raise
            self._screen = None
            time.sleep(0.01)

    def press(self, keys: bytes, rows: Sequence[str], *, answers: bool = True) -> None:
        self._type(lambda pane: pane.typing(keys), rows, answers=answers)

    def paste(self, text: str, rows: Sequence[str]) -> None:
        self._type(lambda pane: pane.pasting(pasted(text)), rows, answers=True)

    def _type(self, command: Callable[[tmux.Pane], str], rows: Sequence[str], *, answers: bool) -> None:
        screen, self._screen = self._screen or self.look(), None
        assert self._pane and self._pane.hold
        if time.monotonic() > self._held_at + RENEW_AFTER:
            self._hold(self._pane)
        cursor = screen.cursor_x, screen.cursor_y, screen.cursor_visible
        pane = self._pane._replace(cursor=cursor, landmarks=landmarks(screen, rows))
        is_first = answers and not self.sent_at
        if answers:
            self.claim()
        try:
            self._runner.run(tmux.type_into(self._transport, pane, command(pane)))
        except tmux.NotTyped:
            if is_first:
                self._log.withdraw(self._ref.id)
                self.sent_at = 0.0
            raise
        self._pressed_at = time.monotonic()
        if is_first:
            self.sent_at = self._pressed_at

    def _hold(self, pane: tmux.Pane) -> None:
        self._pane, self._held_at = self._runner.run(take_hold(self._transport, pane)), time.monotonic()

    def release(self, *, wait: bool) -> None:
        """Gives the pane back once it is time to. With `wait`, it waits for that."""
        remaining = self._pressed_at + HOLD_AFTER - time.monotonic()
        if self._pane and self._pane.hold and (wait or remaining <= 0):
            time.sleep(max(remaining, 0))
            pane, self._pane = self._pane, self._pane._replace(hold="")
            with suppress(UserError):  # the pane may have closed, and tmux ends a hold by itself
                self._runner.run(release_hold(self._transport, pane))

    def close(self) -> None:
        self.release(wait=True)
        self._runner.run(self._transport.end_unused())
        self._runner.close()


def _wait_until_settled(terminal: Terminal) -> None:
    """Until the engine has read every key that was typed before the hold, and drawn what came of it."""
    deadline = time.monotonic() + LONGEST_WAIT

    def wait_until_idle() -> None:
        while _has_unread_keys(terminal.tty) or _is_running(terminal.pid):
            if time.monotonic() > deadline:
                raise Unproven("its process is too busy to show what it has been sent")
            time.sleep(0.002)

    wait_until_idle()
    if os.stat(terminal.tty).st_atime > time.time() - RECENT_READ:
        time.sleep(ESCAPE_DELAY)
        wait_until_idle()
    time.sleep(REDRAW)
    wait_until_idle()


def _has_unread_keys(tty: str) -> bool:
    descriptor = os.open(tty, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        return any(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))
    finally:
        os.close(descriptor)


def _is_running(pid: int) -> bool:
    """Only Linux says this of the main thread alone."""
    return stat_fields(pid)[:1] in (["R"], ["D"])
