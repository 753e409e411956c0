"""Sends text to an agent, and interrupts it, through its tmux pane."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from deck.app.confirming import confirm
from deck.app.feature import Feature
from deck.app.features.attaching import selected_seat, sentence
from deck.app.features.navigation import Navigation
from deck.control.attach_target import AgentLocation
from deck.control.display import pasted
from deck.control.drive import NoReply, interrupt, send_text
from deck.control.sent_text import SentTextTracker
from deck.model.agent import Agent
from deck.model.problems import UserError
from deck.model.status import Status
from deck.model.text import brief

if TYPE_CHECKING:
    from deck.app.app import DeckApp


class Driving(Feature):
    def __init__(self, app: "DeckApp") -> None:
        super().__init__(app)
        self._typed = SentTextTracker(self.state.fleet)
        self._drafts: dict[str, str] = {}  # by agent: what could not be sent
        self._turn = asyncio.Lock()

    def before_drawing(self) -> None:
        if self._typed.match():
            self.state.refresh()

    def can_send(self) -> bool:
        return self.state.agent is not None

    can_interrupt = can_send

    def do_send(self) -> None:
        if seat := self._target():
            draft, hint = self._drafts.get(seat.owner.id, ""), f"to {_terminal_of(seat)}"
            ask = self.app.feature(Navigation).ask
            ask(f"⇢ {brief(seat.owner.label, 30)}", partial(self._confirm_text, seat), draft, hint)

    def do_interrupt(self) -> None:
        if seat := self._target():
            question = f"Interrupt {self._describe(seat)}{self._subagent_warning(seat)}"
            answer = confirm(self.app, question, {"y": "interrupt"})
            self.app.run_worker(self._drive(answer, "Not interrupted", partial(self._interrupt, seat)))

    def _confirm_text(self, seat: AgentLocation, typed: str | None) -> None:
        text = self._drafts[seat.owner.id] = pasted(typed or "").decode().strip()
        if text:
            answer = confirm(self.app, f'Send "{brief(text, 120)}" to {self._describe(seat)}', {"y": "send"})
            self.app.run_worker(self._drive(answer, "Not sent", partial(self._send, seat, text)))

    def _selected_subagent(self, seat: AgentLocation) -> Agent | None:
        agent = self.state.agent
        return agent if agent and agent.id != seat.owner.id and agent.root.id == seat.owner.root.id else None

    def _describe(self, seat: AgentLocation) -> str:
        question = f"{brief(seat.owner.label, 60)} in {_terminal_of(seat)}?"
        if subagent := self._selected_subagent(seat):
            question += f" {brief(subagent.label, 60)} has no terminal of its own."
        return question

    def _subagent_warning(self, seat: AgentLocation) -> str:
        if self._selected_subagent(seat):
            return " deck cannot stop it alone, and if it runs in the background it will keep running."
        below = (one for one in seat.owner.walk() if one.id != seat.owner.id)
        if any(one.status in (Status.RUNNING, Status.WAITING) for one in below):
            return " Subagents that run in the background will keep running."
        return ""

    async def _drive(self, answer: Awaitable[str], failure: str, work: Callable[[], Awaitable[str]]) -> None:
        if await answer:
            try:
                async with self._turn:
                    self.state.say(await work(), "good")
            except NoReply as error:
                self.state.say(f"The keys may have been typed: {error}. {self._offer}", "bad")
            except UserError as error:
                self.state.say(f"{failure}: {error}. {self._offer}", "bad")

    async def _send(self, seat: AgentLocation, text: str) -> str:
        began = self.state.now()
        await send_text(seat, text)
        self._drafts.pop(seat.owner.id, None)
        self._typed.add(seat.host, seat.owner.id, text, began)
        return f"Typed into {_terminal_of(seat)}."

    async def _interrupt(self, seat: AgentLocation) -> str:
        await interrupt(seat)
        return f"Pressed Escape in {_terminal_of(seat)}."

    @property
    def _offer(self) -> str:
        return f"{self.state.key_for('attach')} attaches."

    def _target(self) -> AgentLocation | None:
        """This only spares the user a pointless question. The proof is taken on the host, before each key."""
        try:
            if self.state.read_only:
                raise UserError("deck is read-only, so it types nothing")
            seat = selected_seat(self.state)
        except UserError as error:
            self.state.say(sentence(error))
            return None
        if not seat.has_pane:
            self.state.say(f"It has no tmux pane to type into. {self._offer}")
        elif any(one.status is Status.BLOCKED and one.terminal == seat.terminal for one in seat.owner.walk()):
            self.state.say(f"It shows a prompt, which the keys would answer. {self._offer}")
        else:
            return seat
        return None


def _terminal_of(seat: AgentLocation) -> str:
    return f"tmux pane {brief(seat.terminal.tmux_pane, 12) if seat.terminal else '?'} on {seat.where}"
