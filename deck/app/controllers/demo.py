"""Plays a scene as if it were happening: its events arrive in batches, just as a collector's do."""

import asyncio
import time
from functools import partial
from itertools import groupby

from deck.app.controller import Controller
from deck.app.controllers.demo_agents import MockAgents
from deck.app.controllers.inbox import InboxKeys
from deck.collector.wire import Batch
from deck.exchange.recording import Recording
from deck.hosts.intake.intake import take
from deck.model.agent import Agent
from deck.model.events import Event, pack, time_of
from deck.model.fleet import LOCAL
from deck.model.observations import Observation
from deck.present.inbox import Marks
from deck.present.targets import FILE
from deck.widgets.actions import bindings
from deck.widgets.state import DeckState

HEAD_START = 9.0  # seconds of the scene that have passed when the screen opens
REST = 8.0  # before it begins again
IDLE = 60.0  # without a key, before it does so in the Inbox


class Demo(Controller):
    BINDINGS = bindings("send")

    def __init__(self, state: DeckState, scene: Recording) -> None:
        super().__init__(state)
        self._scene = scene
        self.state.mock, self.state.title = True, scene.title
        self._agents = self.state.mock_answerer = MockAgents(state)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        item = self.state.inbox.item_of(self.state.selected)
        return item is not None and not item.is_prompt and self.state.can_act

    def footer_label(self, action: str) -> str | None:
        return "reply"

    def action_send(self) -> None:
        if agent := self.state.agent:
            self.main.ask(f"⇢ {agent.label}", partial(self._reply, agent), placeholder="to a mock agent")

    def _reply(self, agent: Agent, text: str | None) -> None:
        if text and text.strip():
            self.main.query_one(InboxKeys).move_on()
            self.run_worker(self._agents.send(agent, text))

    def on_mount(self) -> None:
        self.run_worker(self._play())

    async def _play(self) -> None:
        state = self.state
        while True:
            scene = self._scene.starting_at(state.now() - HEAD_START)
            news: list[Event | Observation] = [*scene.events, *scene.observations]
            self._agents.start(state.now())
            for t, arrivals in groupby(sorted(news, key=time_of), time_of):
                if t > state.now():
                    await asyncio.sleep(t - state.now())
                for one in arrivals:
                    if isinstance(one, Observation):
                        state.fleet.recall(one)
                    else:
                        take(
                            state.fleet,
                            scene.hosts.get(one.agent, LOCAL),
                            Batch(FILE, scene.path, pack([one])),
                        )
                state.changed()
            await asyncio.sleep(REST)
            while self._is_in_use:
                await asyncio.sleep(REST)
            for origin in state.fleet.known_origins():
                state.fleet.retract(origin)
            state.inbox.marks = Marks()
            state.prompts.clear()

    @property
    def _is_in_use(self) -> bool:
        """It never begins again from under the user."""
        state, main = self.state, self.main
        is_answering = state.view == "inbox" and time.monotonic() - state.input.arrived < IDLE
        return bool(not state.live or state.step or main.overlay or main.dialogs or is_answering)
