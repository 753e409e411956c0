"""Finds the selected agent's terminal, and opens it on the whole screen."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from textual import events, work

from deck.app.controller import Controller
from deck.app.controllers.inbox import InboxKeys
from deck.app.shutdown import exit_on_signals
from deck.control.attach_target import (
    AgentLocation,
    AttachKind,
    AttachTarget,
    find_attach_target,
    folder_target,
    locate_agent,
    move_focus,
)
from deck.control.full_screen import Ended, take_over
from deck.model.agent import Agent
from deck.model.problems import UserError
from deck.model.text import brief
from deck.widgets.actions import bindings
from deck.widgets.kit.line import paragraph, sentence
from deck.widgets.terminal.support import load_emulator

if TYPE_CHECKING:
    from deck.control.lifecycle import Lifecycle

_OPENERS = {"s": AttachKind.SHELL, "e": AttachKind.EDITOR}


class TerminalController(Controller):
    """What the controllers that reach an agent's terminal share."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.state.agent is not None

    def say_error(self, error: object) -> None:
        self.state.say(sentence(error))

    @property
    def lifecycle(self) -> "Lifecycle":
        from deck.control.lifecycle import Lifecycle

        return Lifecycle(self.state.fleet, self.state.hosts, read_only=self.state.read_only)

    def has_room_for(self, question: str) -> bool:
        width, height = self.app.size
        return len(paragraph(question, width)) <= height - 5

    def live_agent(self, agent_id: str) -> Agent:
        if self.state.mock:
            raise UserError("mock agents have no terminal")
        if (agent := self.state.fleet.live(self.state.now()).get(agent_id)) is None:
            raise UserError("that agent is gone")
        return agent

    def selected_location(self) -> AgentLocation | None:
        """As it is now, wherever the playhead is. If there is none, the footer says why."""
        state = self.state
        try:
            return locate_agent(self.live_agent(state.selected or ""), state.fleet, state.hosts)
        except UserError as error:
            self.say_error(error)
            return None

    async def choose_target(self, location: AgentLocation, *, in_split: bool) -> AttachTarget | None:
        """None if nothing is left to do."""
        emulator = asyncio.create_task(asyncio.to_thread(load_emulator)) if in_split else None
        target = await find_attach_target(location)
        self.main.query_one(InboxKeys).opened(location.owner.id)
        if await move_focus(target, only_from_side=in_split):
            self.state.say(f"Moved to {target.titles[0]}.", "muted")
            return None
        target.check_allowed(read_only=self.state.read_only)
        if emulator and not await emulator:
            key = self.state.key_for("attach_full")
            raise UserError(
                f"press {key} for the whole screen: the split needs deck's `split` extra (pyghostty)"
            )
        if target.kind is AttachKind.RESUME:
            answer = await self.main.confirm(target.question, {"y": "start it", "s": "a shell"})
            if answer != "y":
                return target.as_shell() if answer == "s" else None
            target = await self.lifecycle.resume_to_attach(target)
            if await move_focus(target, only_from_side=in_split):
                return None
        elif target.kind is AttachKind.SHELL:
            self.state.say(f"Only a shell: {target.remark}.", "muted")
        return target


class FullScreen(TerminalController, can_focus=True):
    BINDINGS = bindings("attach_full", "open_folder")

    def action_attach_full(self) -> None:
        if location := self.selected_location():
            self.main.terminal = self
            self._show(partial(self.choose_target, location, in_split=False))

    def action_open_folder(self) -> None:
        if self.state.read_only:
            self.say_error("deck is read-only, so it starts nothing")
        elif location := self.selected_location():
            self.main.terminal = self
            question = f"Open {brief(location.cwd) or 'its folder'} on {location.host} in what?"
            answer = self.main.confirm(question, {"s": "a shell", "e": "$EDITOR"})
            self._show(partial(self._folder_target, location, answer))

    async def _folder_target(self, location: AgentLocation, answer: Awaitable[str]) -> AttachTarget | None:
        kind = _OPENERS.get(await answer)
        return await folder_target(location, kind) if kind else None

    def on_key(self, event: events.Key) -> None:
        event.stop()  # what is typed ahead is meant for the agent, not for deck

    @work
    async def _show(self, choose: Callable[[], Awaitable[AttachTarget | None]]) -> None:
        main = self.main
        try:
            if target := await choose():
                with self._terminal_lent():
                    status = await take_over(target, read_only=self.state.read_only)
                if status:
                    raise UserError(f"{target.titles[0]} ended with status {status}")
        except (UserError, OSError) as error:
            self.say_error(error)
        except Ended as ended:
            self.app.exit(None, ended.status)
        exit_on_signals(self.app)  # `take_over` had the signals
        if main.terminal is self:
            main.terminal = None

    @contextmanager
    def _terminal_lent(self) -> Iterator[None]:
        """deck goes on watching, and paints nothing."""
        with ExitStack() as stack:
            stack.callback(self.app.refresh, layout=True)
            stack.enter_context(self.app.batch_update())
            stack.enter_context(self.app.suspend())
            self.state.suspended = True
            try:
                yield
            finally:
                self.state.suspended = False
                stack.close()  # Textual takes the terminal back only if it sees no exception
