"""Marks rows, and takes the keys that then act on all of them."""

import asyncio
from functools import partial

from textual import work

from deck.app.controllers.attach import TerminalController
from deck.app.controllers.drive import Drive
from deck.app.controllers.inbox import InboxKeys
from deck.control.attach_target import AgentLocation, locate_agent
from deck.control.display import pasted
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.model.text import brief
from deck.present.units import plural
from deck.widgets.actions import bindings
from deck.widgets.kit.line import Span
from deck.widgets.state import DeckState


class MarkedRows(TerminalController):
    BINDINGS = bindings("mark", "send", "seen", "back")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._draft = ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "mark":
            return self.state.agent is not None and self.main.overlay is None
        return bool(self.state.marked) and self.main.overlay is None and not self.main.in_ledger

    def footer_label(self, action: str) -> str | None:
        return {"back": "unmark", "send": "send to marked", "seen": "marked seen"}.get(action)

    def before_frame(self) -> None:
        state = self.state
        state.marked = [agent for agent in state.marked if state.present.get(agent)]
        if count := len(state.marked):
            state.badges["marked"] = [[Span(f"{count} marked", "accent")], [Span(f"*{count}", "accent")]]
        else:
            state.badges.pop("marked", None)

    async def action_mark(self) -> None:
        state = self.state
        if state.selected in state.marked:
            state.marked.remove(state.selected)
        elif state.selected:
            state.marked.append(state.selected)
        state.changed()
        await self.main.run_named("down")

    def action_back(self) -> None:
        self.state.unmark()

    def action_seen(self) -> None:
        state = self.state
        if not state.can_act:
            self.say_error("nothing is marked as seen in the past, or by a read-only deck")
            return
        items = [item for item in map(state.inbox.item_of, state.marked) if item and item.can_be_seen]
        self.main.query_one(InboxKeys).mark(items, seen=True)
        state.unmark()
        state.say(f"Marked {plural(len(items), 'item')} as seen.", "good")

    def action_send(self) -> None:
        state, locations = self.state, dict[str, AgentLocation]()
        if state.read_only:
            self.say_error("deck is read-only, so it types nothing")
            return
        for agent_id in state.marked:
            try:
                location = locate_agent(self.live_agent(agent_id), state.fleet, state.hosts)
                if not location.has_pane:
                    raise UserError("it has no tmux pane to type into")
            except UserError as error:
                state.say(f"Unmark {brief(state.name_of(agent_id), 40)} first: {error}.")
                return
            locations[location.owner.id] = location
        done = partial(self._confirm, list(locations.values()))
        self.main.ask(f"⇢ {plural(len(locations), 'agent')}", done, text=self._draft)

    def _confirm(self, locations: list[AgentLocation], typed: str | None) -> None:
        text = self._draft = pasted(typed or "").decode().strip()
        names = ", ".join(f"{brief(one.owner.label, 40)} on {one.host}" for one in locations)
        question = f'Send "{brief(text, 120)}" to {names}?'
        if text and not self.has_room_for(question):
            self.state.say("There is no room to name them all. Mark fewer.")
        elif text:
            self.confirm_then(question, partial(self._send, locations, text), yes="send")

    @work
    async def _send(self, locations: list[AgentLocation], text: str) -> None:
        """Those that surely got nothing stay marked, so that trying again reaches only them."""
        state, drive = self.state, self.main.query_one(Drive)
        state.unmark()

        async def send(location: AgentLocation) -> str:
            label = brief(location.owner.label, 30)
            try:
                await drive.type_text(location, text)
            except Unconfirmed as error:
                return f"{label} may have got it: {error}."
            except UserError as error:
                state.marked.append(location.owner.id)
                return f"Not {label}: {error}."
            return ""

        failures = list(filter(None, await asyncio.gather(*map(send, locations))))
        self._draft = text if failures else ""
        summary = f"Typed into {len(locations) - len(failures)} of {plural(len(locations), 'pane')}."
        state.say(" ".join([summary, *failures]), "bad" if failures else "good")
        state.changed()
