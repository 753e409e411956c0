"""Agents that wait at prompts, and a stand-in for their hosts, behind the real screen."""

import time
from contextlib import asynccontextmanager

from deck.model import events as e
from deck.model.origin import LOCAL, Origin
from deck.model.prompts import ALLOW, DENY, Prompt, Proof, check_answer, prompt_id
from deck.model.status import PromptKind, Status
from deck.widgets.input_times import SETTLE, USUAL_DELAY
from deck.widgets.state import DeckState
from tests.support.screens import screen_of


class Desk:
    def __init__(self, **fields):
        self.state = DeckState(**fields)
        self.state.mock_answerer = self
        self.asked, self.answers, self.failure = {}, [], None
        self._t = time.time() - 300

    def add(self, name, *makers):
        agent, events = f"claude:{name}", []
        for make in (lambda t, a: e.Label(t, a, name), *makers):
            self._t += 1
            events.append(make(self._t, agent))
        self.state.fleet.add(Origin(LOCAL, "claude", name), events)
        self.state.changed()

    def ask(self, name, kind=PromptKind.PERMISSION, said="I need this first.", **fields):
        choices = () if kind is PromptKind.QUESTION else (ALLOW, DENY)
        self.asked[name] = {"kind": kind, "choices": choices, **fields}
        self.add(
            name,
            e.Request,
            lambda t, a: e.Reply(t, a, said),
            lambda t, a: e.ToolCall(t, a, int(t), "Tool", "its summary"),
            lambda t, a: e.StatusChange(t, a, Status.BLOCKED, "a prompt", asks=kind),
        )

    def finish(self, name, said="All done."):
        self.add(
            name, lambda t, a: e.Reply(t, a, said), lambda t, a: e.StatusChange(t, a, Status.DONE, "ended")
        )

    def resume(self, name):
        self.add(name, e.Request)

    async def read_prompt(self, agent):
        return Prompt(id=prompt_id(agent), **self.asked[agent.label])

    async def answer(self, agent, prompt, answer):
        assert prompt.id == prompt_id(agent)
        check_answer(prompt, answer)
        self.answers.append((agent.label, str(answer)))
        if self.failure:
            raise self.failure
        self.resume(agent.label)
        return Proof("its record")

    @asynccontextmanager
    async def screen(self, *controllers, size=(80, 24)):
        async with screen_of(self.state, *controllers, size=size) as screen:
            await pause(screen)
            yield screen


async def pause(screen):
    """Wait until a key would count as a new press, aimed at what is on the screen."""
    began = time.monotonic()
    await screen.until(lambda: time.monotonic() > began + max(SETTLE, USUAL_DELAY))
