"""Finds the selected agent's terminal, and opens it on the whole screen."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from textual import events, work

from deck.app.controller import Controller
from deck.app.controllers.inbox import InboxKeys
from deck.app.shutdown import exit_on_signals
from deck.control.attach_target import (
    AgentLocation,
    AttachKind,
    AttachTarget,
    find_attach_target,
    locate_agent,
    move_focus,
)
from deck.control.full_screen import Ended, take_over
from deck.model.problems import UserError
from deck.widgets.actions import bindings
from deck.widgets.terminal.support import load_emulator


class TerminalController(Controller):
    """What the controllers that reach an agent's terminal share."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.state.agent is not None

    def say_error(self, error: object) -> None:
        text = str(error)
        self.state.say(f"{text[:1].upper()}{text[1:]}.")

    def selected_location(self) -> AgentLocation | None:
        """As it is now, wherever the playhead is. If there is none, the footer says why."""
        state = self.state
        try:
            if state.mock:
                raise UserError("mock agents have no terminal")
            if (agent := state.fleet.live(state.now()).get(state.selected or "")) is None:
                raise UserError("that agent is gone")
            return locate_agent(agent, state.fleet, state.hosts)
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
        elif target.kind is AttachKind.SHELL:
            self.state.say(f"Only a shell: {target.remark}.", "muted")
        return target


class FullScreen(TerminalController, can_focus=True):
    BINDINGS = bindings("attach_full")

    def action_attach_full(self) -> None:
        if location := self.selected_location():
            self.main.terminal = self
            self._attach_to(location)

    def on_key(self, event: events.Key) -> None:
        event.stop()  # what is typed ahead is meant for the agent, not for deck

    @work
    async def _attach_to(self, location: AgentLocation) -> None:
        main = self.main
        try:
            if target := await self.choose_target(location, in_split=False):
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
