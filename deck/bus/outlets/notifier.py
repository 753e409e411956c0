"""Runs the guards in the server, and tells the webhook of their alerts and of who needs you."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from deck.analysis.guards.live_guards import LiveGuards
from deck.analysis.limits import Resets, reset_words
from deck.bus.live_fleet import LiveFleet
from deck.bus.outlets.webhook import Webhook
from deck.model.agent import Agent
from deck.model.frame import Frame
from deck.present.agent_json import agent_json
from deck.present.labels import doing
from deck.present.redact import redact

LOOK_EVERY = 0.5


class Notifier:
    """With no webhook, the guards still run the config's `on_alert` command."""

    def __init__(self, live: LiveFleet, webhook: Webhook | None, say: Callable[[str], None]) -> None:
        self._live, self._webhook, self._say = live, webhook, say
        self._guards = LiveGuards(live.fleet, live.config)
        self._blocked: dict[str, Agent] = {}
        self._resets = Resets()

    async def run(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._guards.run(self._say_problem))
            while True:
                await asyncio.sleep(LOOK_EVERY)
                if self._live.ready:
                    self._look(self._live.frame())

    def _look(self, frame: Frame) -> None:
        before, self._blocked = self._blocked, {agent.id: agent for agent in frame.needs_you}
        for was in before.values():
            if was.id not in self._blocked:
                agent = frame.get(was.id) or was
                self._post("resolved", " no longer needs you", agent)
        for agent in self._blocked.values():
            if agent.id not in before or before[agent.id].tool != agent.tool:
                self._post("needs_you", f" needs you: {doing(agent)}", agent)
        for agents in self._resets.update(frame, time.time()):
            self._post("limit_reset", f" {reset_words(agents)}", agents[0])
        for alert in self._guards.update(replace(frame, clock=time.time())):
            if about := frame.get(alert.agent):
                self._post("alert", f": {alert.guard}: {alert.why}", about, alert=alert.as_json())

    def _post(self, kind: str, after_label: str, agent: Agent, **fields: Any) -> None:
        if self._webhook:
            text = redact(agent.label) + after_label  # alone, so that an open quote in it hides no more
            self._webhook.post(
                kind, text, agent=_without_reply(agent), needs_you=len(self._blocked), **fields
            )

    def _say_problem(self) -> None:
        if self._guards.problem:
            self._say(self._guards.problem)
            self._guards.problem = ""


def _without_reply(agent: Agent) -> dict[str, Any]:
    """A webhook often leads to a chat service, which is told no more of a conversation than it needs."""
    return {name: value for name, value in agent_json(agent).items() if name != "last_reply"}
