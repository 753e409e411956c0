"""Sends text to an agent, and interrupts it, through its tmux pane."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from textual import work

from deck.app.controllers.attach import TerminalController
from deck.app.controllers.inbox import InboxKeys
from deck.control.attach_target import AgentLocation
from deck.control.display import pasted
from deck.control.drive import Driver
from deck.control.sent_text import SentTextTracker
from deck.model.agent import Agent
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.model.status import Status
from deck.model.text import brief
from deck.present.inbox_items import InboxItem
from deck.widgets.actions import bindings
from deck.widgets.state import DeckState


class Drive(TerminalController):
    BINDINGS = bindings("send", "interrupt")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._typed = SentTextTracker(self.state.fleet)
        self._drafts: dict[str, str] = {}  # by agent: what could not be sent
        self._lock = asyncio.Lock()

    def before_frame(self) -> None:
        if self._typed.match():
            self.state.update_frames()

    def footer_label(self, action: str) -> str | None:
        agent = self.state.agent
        if agent and not agent.asks and agent.terminal and agent.terminal.tmux_pane and self.state.can_act:
            return "reply" if self.state.inbox.item_of(agent.id) else "send"
        return ""

    def action_send(self) -> None:
        state = self.state
        if state.view == "inbox" and state.input.is_too_soon:
            state.say("The item has just changed, so that key was ignored.")
        elif location := self._typable_location():
            self.main.ask(
                f"⇢ {brief(location.owner.label, 30)}",
                partial(self._confirm_text, location, state.inbox.item_of(state.selected)),
                text=self._drafts.get(location.owner.id, ""),
                placeholder=f"to {_terminal_of(location)}",
            )

    def action_interrupt(self) -> None:
        if location := self._typable_location():
            question = f"Interrupt {self._describe(location)}{self._subagent_warning(location)}"
            press = partial(self._type, partial(self._interrupt, location), failure="Not interrupted")
            self.confirm_then(question, press, yes="interrupt")

    def _confirm_text(self, location: AgentLocation, item: InboxItem | None, typed: str | None) -> None:
        text = self._drafts[location.owner.id] = pasted(typed or "").decode().strip()
        send = partial(self._type, partial(self.type_text, location, text))
        if text and item and self._is_reply(item, location):
            send()
            self.main.query_one(InboxKeys).move_on()
        elif text:
            self.confirm_then(f'Send "{brief(text, 120)}" to {self._describe(location)}', send, yes="send")

    def offer_to_send(self, text: str, *, name: str, sent: Callable[[], None]) -> None:
        """For text that was put together elsewhere, where it stays until `sent` is called."""

        async def send(location: AgentLocation) -> str:
            outcome = await self.type_text(location, pasted(text).decode())
            sent()
            return outcome

        if location := self._typable_location():
            question = f"Send {name} to {self._describe(location)}"
            self.confirm_then(question, partial(self._type, partial(send, location)), yes="send")

    def _is_reply(self, item: InboxItem, location: AgentLocation) -> bool:
        """In the Inbox, text for the very result that is on the screen needs no second key."""
        state, current = self.state, self.state.inbox.item_of(location.owner.id)
        is_unchanged = current is not None and current.id == item.id and not item.is_prompt
        return is_unchanged and state.view == "inbox" and state.can_act

    def _selected_subagent(self, location: AgentLocation) -> Agent | None:
        agent, owner = self.state.agent, location.owner
        return agent if agent and agent.id != owner.id and agent.root.id == owner.root.id else None

    def _describe(self, location: AgentLocation) -> str:
        question = f"{brief(location.owner.label, 60)} in {_terminal_of(location)}?"
        if subagent := self._selected_subagent(location):
            question += f" {brief(subagent.label, 60)} has no terminal of its own."
        return question

    def _subagent_warning(self, location: AgentLocation) -> str:
        if self._selected_subagent(location):
            return " deck cannot stop it alone, and if it runs in the background it will keep running."
        below = (one for one in location.owner.walk() if one.id != location.owner.id)
        if any(one.status in (Status.RUNNING, Status.WAITING) for one in below):
            return " Subagents that run in the background will keep running."
        return ""

    @work
    async def _type(self, typing: Callable[[], Awaitable[str]], *, failure: str = "Not sent") -> None:
        try:
            async with self._lock:
                self.state.say(await typing(), "good")
        except Unconfirmed as error:
            self.state.say(f"The keys may have been typed: {error}. {self._attach_hint}", "bad")
        except UserError as error:
            self.state.say(f"{failure}: {error}. {self._attach_hint}", "bad")

    async def type_text(self, location: AgentLocation, text: str) -> str:
        began = self.state.now()
        await self._driver.send(location, text)
        if self._drafts.get(location.owner.id) == text:
            del self._drafts[location.owner.id]
        self._typed.add(location.host, location.owner.id, text, began)
        self.state.changed()
        return f"Typed into {_terminal_of(location)}."

    async def _interrupt(self, location: AgentLocation) -> str:
        await self._driver.interrupt(location)
        return f"Pressed Escape in {_terminal_of(location)}."

    @property
    def _driver(self) -> Driver:
        return Driver(self.state.fleet, self.state.hosts, read_only=self.state.read_only)

    @property
    def _attach_hint(self) -> str:
        return f"{self.state.key_for('attach')} attaches."

    def _typable_location(self) -> AgentLocation | None:
        """This only spares the user a pointless question. The proof is taken on the host, before each key."""
        if self.state.read_only:
            self.say_error("deck is read-only, so it types nothing")
            return None
        if (location := self.selected_location()) is None:
            return None
        if not location.has_pane:
            self.state.say(f"It has no tmux pane to type into. {self._attach_hint}")
        elif any(
            one.status is Status.BLOCKED and one.terminal == location.terminal
            for one in location.owner.walk()
        ):
            inbox = f"{self.state.key_for('view_inbox')} shows the inbox."
            self.state.say(f"It shows a prompt, which the keys would answer. {self._attach_hint} {inbox}")
        else:
            return location
        return None


def _terminal_of(location: AgentLocation) -> str:
    pane = brief(location.terminal.tmux_pane, 12) if location.terminal else "?"
    return f"tmux pane {pane} on {location.where}"
