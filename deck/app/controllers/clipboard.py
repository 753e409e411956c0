"""Copies a fact about the selected agent."""

import asyncio
from functools import partial

from textual import work

from deck.app.controller import Controller
from deck.control.desktop import copy
from deck.hosts.diffs import Fetch, fetch_bodies
from deck.model.agent import Agent
from deck.model.bodies import body_text
from deck.model.problems import UserError
from deck.model.text import brief
from deck.widgets.actions import bindings
from deck.widgets.textual_private import BaseApp

CHOICES = {"i": "id", "f": "folder", "r": "last reply", "c": "resume command"}


class Clipboard(Controller):
    BINDINGS = bindings("copy")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.state.agent is not None

    def action_copy(self) -> None:
        if agent := self.state.agent:
            self._copy(agent, self.main.confirm(f"Copy what of {brief(agent.label, 60)}?", CHOICES))

    @work
    async def _copy(self, agent: Agent, answer: "asyncio.Future[str]") -> None:
        if not (key := await answer):
            return
        try:
            if not (text := await self._text(agent, key)):
                raise UserError(f"it has no {CHOICES[key]}")
            await copy(text, self._write)
        except UserError as error:
            self.state.say(f"Nothing was copied: {error}.")
        else:
            # A terminal does not say whether it took it.
            self.state.say(f"Sent to your terminal's clipboard: {brief(text, 80)}", "good")

    async def _text(self, agent: Agent, key: str) -> str:
        if key == "c":
            from deck.control.lifecycle import resume_command

            return await asyncio.to_thread(resume_command, agent)
        if key == "r" and (reply := agent.state.last_reply):
            bodies = await fetch_bodies(self.state.fleet, self._fetch_whole, [reply])
            return body_text(bodies.get(reply, "")) or reply.text
        return {"i": agent.id, "f": agent.raw_cwd}.get(key, "")

    def _write(self, sequence: str) -> None:
        if isinstance(self.app, BaseApp):
            self.app.write_to_terminal(sequence)

    @property
    def _fetch_whole(self) -> Fetch:
        hosts = self.state.hosts
        return partial(hosts.fetch, whole=True) if hosts else self.state.fetch
