"""Plays a scene as if it were happening: its events arrive in batches, just as a collector's do."""

import asyncio
from itertools import groupby

from deck.app.controller import Controller
from deck.collector.wire import Batch
from deck.exchange.recording import Recording
from deck.hosts.intake.intake import take
from deck.model.events import Event, pack, time_of
from deck.model.fleet import LOCAL
from deck.model.observations import Observation
from deck.present.targets import FILE
from deck.widgets.state import DeckState

HEAD_START = 9.0  # seconds of the scene that have passed when the screen opens
REST = 8.0  # before it begins again


class Demo(Controller):
    def __init__(self, state: DeckState, scene: Recording) -> None:
        super().__init__(state)
        self._scene = scene
        self.state.mock, self.state.title = True, scene.title

    def on_mount(self) -> None:
        self.run_worker(self._play())

    async def _play(self) -> None:
        state = self.state
        while True:
            scene = self._scene.starting_at(state.now() - HEAD_START)
            news: list[Event | Observation] = [*scene.events, *scene.observations]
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
            while not state.live or state.step or self.main.overlay:  # never pull it from under the user
                await asyncio.sleep(REST)
            for origin in state.fleet.known_origins():
                state.fleet.retract(origin)
