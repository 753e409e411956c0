"""Feeds the fleet from collectors."""

import subprocess
from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING

from deck.app.feature import Feature
from deck.collector.wire import Watch
from deck.hosts.hosts import Hosts
from deck.hosts.questions import Question
from deck.model.fleet import LOCAL

if TYPE_CHECKING:
    from deck.app.app import DeckApp

WINDOWS = (86_400.0, 7 * 86_400.0, 30 * 86_400.0, inf)


class Watching(Feature):
    def __init__(
        self,
        app: "DeckApp",
        watch: Watch,
        names: Sequence[str] = (),
        early: subprocess.Popen[bytes] | None = None,
    ) -> None:
        super().__init__(app)
        state = self.state
        self._hosts = state.hosts = Hosts(
            state.fleet, state.config, watch, self._heard, early=early, names=names, ask=self._ask
        )
        self._widest, self._restarts = state.window, 0
        state.fetch = self._hosts.fetch

    async def run(self) -> None:
        await self._hosts.run()

    async def _ask(self, question: Question) -> str | None:
        from deck.widgets.question import ask_on

        return await ask_on(self.app, question)

    def can_reconnect(self) -> bool:
        return any(one.down_since for one in self._hosts.connections.values())

    def do_reconnect(self) -> None:
        self._hosts.retry()

    def _heard(self) -> None:
        if not self._hosts.complete:
            self.state.fleet.prepare(self.state.now())
        self.state.changed()

    def before_drawing(self) -> None:
        local = self._hosts.connections[LOCAL]
        if local.restarts != self._restarts and not local.down_since:
            self._restarts = local.restarts
            self.state.say(f"The collector was restarted: {local.failure}")

    def can_window(self) -> bool:
        return not self.state.targets

    def do_window(self) -> None:
        state = self.state
        state.window = next((window for window in WINDOWS if window > state.window), WINDOWS[0])
        if state.window > self._widest:
            self._widest = state.window
            self._hosts.rewatch(Watch(state.now() - state.window))
