"""Plays a scene as if it were happening: its events arrive in batches, just as a collector's do."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from deck.app.controller import Controller
from deck.app.controllers.feeds.demo_agents import MockAgents
from deck.app.controllers.feeds.demo_search import search_mock_fleet
from deck.app.controllers.inbox import InboxKeys
from deck.app.controllers.reading import Reading
from deck.collector.wire import Batch
from deck.exchange.recording import Recording
from deck.hosts.intake.intake import take
from deck.model.agent import Agent
from deck.model.bodies import Body
from deck.model.events import Event, pack, time_of
from deck.model.observations import Observation
from deck.model.origin import LOCAL, Origin
from deck.present.inbox import SeenMarks
from deck.present.targets import FILE
from deck.widgets.actions import bindings
from deck.widgets.state import WINDOWS, DeckState

HEAD_START = 9.0  # seconds of the scene that have passed when the screen opens
REST = 8.0  # before it begins again
IDLE = 60.0  # without a key, before it does so


class Demo(Controller):
    BINDINGS = bindings("send", "new", "resume", "stop")

    def __init__(self, state: DeckState, scene: Recording) -> None:
        super().__init__(state)
        self._scene = scene
        self.state.mock, self.state.title = True, scene.title
        self._agents = self.state.mock_answerer = MockAgents(state)

    def on_mount(self) -> None:
        state = self.state
        state.mock_search = lambda terms: search_mock_fleet(state.fleet, state.whole_frame, terms)
        state.fetch = self._fetch
        self.main.query_one(Reading).mock_offer = self._offer_to_send
        self.run_worker(self._play())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        agent = self.state.agent
        return self.state.can_act and (
            action == "new" or (agent is not None and (action == "stop" or not agent.asks))
        )

    def footer_label(self, action: str) -> str | None:
        if action == "send":
            return "reply" if self.state.inbox.item_of(self.state.selected) else ""
        return None if action == ("resume" if self.main.hits else "new") else ""

    # What the user asks of mock agents

    def action_send(self) -> None:
        if agent := self.state.agent:
            self.main.ask(f"⇢ {agent.label}", partial(self._reply, agent), placeholder="to a mock agent")

    action_resume = action_send

    def _reply(self, agent: Agent, text: str | None) -> None:
        if text and text.strip():
            if self.state.view == "inbox":
                self.main.query_one(InboxKeys).move_on()
            self.run_worker(self._agents.send(agent, text))
            self.state.say(f"Sent to the mock agent {agent.label}.", "good")

    def _offer_to_send(self, text: str, *, name: str, sent: Callable[[], None]) -> None:
        def send(agent: Agent) -> None:
            sent()
            self.run_worker(self._agents.send(agent, text))

        if self.state.can_act and (agent := self.state.agent):
            question = f"Send {name} to the mock agent {agent.label}?"
            self.confirm_then(question, partial(send, agent), yes="send")

    def action_stop(self) -> None:
        if agent := self.state.agent:
            question = f"Stop the mock agent {agent.root.label}?"
            self.confirm_then(question, partial(self._agents.stop, agent.root), yes="stop")

    def action_new(self) -> None:
        from deck.control.launch.launches import Launch
        from deck.widgets.dialogs.launch_form import LaunchForm

        def start(host: str, launch: Launch) -> None:
            agent = self._agents.launch(launch.engine, launch.folder, launch.name or launch.prompt)
            self.main.show_agents()
            self.state.reveal(agent)
            self.state.selected = agent.id
            if launch.prompt:
                self.run_worker(self._agents.send(agent, launch.prompt))

        folders = list(dict.fromkeys(root.cwd for root in self.state.present.roots if root.cwd))
        form = LaunchForm(
            "New mock agent",
            LOCAL,
            Launch(engine="claude", folder="/srv/shop"),
            submit=start,
            cancel=lambda host, launch: None,
            engines=("claude", "codex", "opencode"),
            folders={LOCAL: folders},
        )
        self.app.push_screen(form)

    # The scene

    async def _fetch(self, origin: Origin, events: Sequence[Event], needle: str) -> Sequence[Body]:
        return self._scene.bodies_holding(events, needle)

    async def _play(self) -> None:
        state = self.state
        while True:
            scene = self._scene.starting_at(state.now() - HEAD_START)
            news: list[Event | Observation] = [*scene.events, *scene.observations]
            state.inbox.marks = SeenMarks(start=state.now() - WINDOWS[0])
            self._agents.start(state.now())
            for t, arrivals in groupby(sorted(news, key=time_of), time_of):
                if t > state.now():
                    await asyncio.sleep(t - state.now())
                for one in arrivals:
                    if one.agent in self._agents.stopped:
                        continue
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
            state.prompts.clear()

    @property
    def _is_in_use(self) -> bool:
        """It never begins again from under the user."""
        state, main = self.state, self.main
        is_recent = time.monotonic() - state.input.arrived < IDLE
        return bool(not state.live or state.step or main.overlay or main.hits or main.dialogs or is_recent)
