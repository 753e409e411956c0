"""Sends text to an agent, and interrupts it, through its tmux pane."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from deck.app.confirming import confirm
from deck.app.feature import Feature
from deck.app.features.attaching import selected_seat, sentence
from deck.app.features.navigation import Navigation
from deck.hosts.terminal.drive import interrupt, send_text
from deck.hosts.terminal.feed import pasted
from deck.hosts.terminal.way import Seat
from deck.model.problems import UserError
from deck.model.status import Status
from deck.model.text import brief
from deck.model.typed import Typed

if TYPE_CHECKING:
    from deck.app.app import DeckApp


class Driving(Feature):
    def __init__(self, app: "DeckApp") -> None:
        super().__init__(app)
        self._typed = Typed(self.state.fleet)
        self._drafts: dict[str, str] = {}  # by agent: what could not be sent
        self._turn = asyncio.Lock()

    def before_drawing(self) -> None:
        if self._typed.match():
            self.state.refresh()

    def can_send(self) -> bool:
        return self.state.agent is not None

    can_interrupt = can_send

    def do_send(self) -> None:
        if seat := self._target(self._check_sending):
            draft, hint = self._drafts.get(seat.owner.id, ""), f"to {_terminal_of(seat)}"
            ask = self.app.feature(Navigation).ask
            ask(f"⇢ {brief(seat.owner.label, 30)}", partial(self._confirm_text, seat), draft, hint)

    def do_interrupt(self) -> None:
        if seat := self._target(self._check):
            answer = confirm(self.app, f"Interrupt {self._describe(seat)}", {"y": "interrupt"})
            self.app.run_worker(self._drive(answer, "Not interrupted", partial(self._interrupt, seat)))

    def _confirm_text(self, seat: Seat, typed: str | None) -> None:
        text = self._drafts[seat.owner.id] = pasted(typed or "").decode().strip()
        if text:
            answer = confirm(self.app, f'Send "{brief(text, 120)}" to {self._describe(seat)}', {"y": "send"})
            self.app.run_worker(self._drive(answer, "Not sent", partial(self._send, seat, text)))

    def _describe(self, seat: Seat) -> str:
        owner, agent = seat.owner, self.state.agent
        question = f"{brief(owner.label, 60)} in {_terminal_of(seat)}?"
        if agent and agent.id != owner.id and agent.root.id == owner.root.id:
            question += f" {brief(agent.label, 60)} has no terminal of its own."
        return question + " That this is its process is inferred." * bool(
            owner.seen and not owner.seen.certain
        )

    async def _drive(self, answer: Awaitable[str], failure: str, work: Callable[[], Awaitable[str]]) -> None:
        if await answer:
            try:
                async with self._turn:
                    self.state.say(await work(), "good")
            except (UserError, OSError) as error:
                self.state.say(f"{failure}: {error}.", "bad")

    async def _send(self, seat: Seat, text: str) -> str:
        began = self.state.now()
        await send_text(seat, text, partial(self._check_sending, seat))
        self._drafts.pop(seat.owner.id, None)
        self._typed.add(seat.host, seat.owner.id, text, began)
        return f"Typed into {_terminal_of(seat)}."

    async def _interrupt(self, seat: Seat) -> str:
        self._check(seat)
        await interrupt(seat)
        return f"Pressed Escape in {_terminal_of(seat)}."

    def _target(self, check: Callable[[Seat], object]) -> Seat | None:
        try:
            if self.state.read_only:
                raise UserError("deck is read-only, so it types nothing")
            seat = selected_seat(self.state)
            if not seat.has_pane:
                raise UserError(f"it has no tmux pane to type into. {self.state.key_for('attach')} attaches")
            check(seat)
        except UserError as error:
            self.state.say(sentence(error))
            return None
        return seat

    def _check(self, seat: Seat) -> Seat:
        """The seat as it is now, if it is still the one that the user was shown."""
        now = selected_seat(self.state, seat.owner.id)
        if (now.host, now.terminal) != (seat.host, seat.terminal):
            raise UserError("its process has ended or moved")
        if now.owner.seen and now.owner.seen.moved_on:
            raise UserError("its terminal shows another session now")
        return now

    def _check_sending(self, seat: Seat) -> None:
        """At a prompt the text would be dropped, and its Enter would say yes."""
        family = self._check(seat).owner.walk()
        if any(one.status is Status.BLOCKED and one.terminal == seat.terminal for one in family):
            raise UserError(
                f"it shows a prompt, which Enter would accept. {self.state.key_for('attach')} opens it"
            )


def _terminal_of(seat: Seat) -> str:
    return f"tmux pane {brief(seat.terminal.tmux_pane, 12) if seat.terminal else '?'} on {seat.where}"
