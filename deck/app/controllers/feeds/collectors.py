"""Feeds the fleet from collectors."""

import subprocess
from collections.abc import Sequence

from msgspec.structs import replace

from deck.app.controller import Controller
from deck.collector.wire import Watch
from deck.hosts.hosts import Hosts
from deck.hosts.questions import Question
from deck.model.origin import LOCAL
from deck.widgets.actions import bindings
from deck.widgets.state import WINDOWS, DeckState


class Collectors(Controller):
    BINDINGS = bindings("reconnect", "window")

    def __init__(
        self,
        state: DeckState,
        watch: Watch,
        names: Sequence[str] = (),
        early: subprocess.Popen[bytes] | None = None,
    ) -> None:
        super().__init__(state)
        self._hosts = state.hosts = Hosts(
            state.fleet, state.config, watch, self._heard, early=early, names=names, ask=self._ask
        )
        self._restarts, self._is_loading = 0, True
        state.fetch = self._hosts.fetch

    def on_mount(self) -> None:
        self.run_worker(self._hosts.run())
        for name in ("window", "inbox_start"):
            self.watch(self.state, name, self._widen_watch, init=False)

    async def _ask(self, question: Question) -> str | None:
        from deck.widgets.dialogs.question import ask_on

        return await ask_on(self.app, question)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "window":
            return not self.state.targets
        return any(one.down_since for one in self._hosts.connections.values())

    def action_reconnect(self) -> None:
        self._hosts.retry()
        self.state.changed()

    def _heard(self) -> None:
        was_loading, self._is_loading = self._is_loading, not self._hosts.complete
        if self._is_loading:
            self.state.fleet.prepare(self.state.now())
        elif was_loading:
            self.state.schedule.wake_by(
                self.state.now()
            )  # the end of history does not wait its turn as news does
        self.state.changed()

    def before_frame(self) -> None:
        local = self._hosts.connections[LOCAL]
        if local.restarts != self._restarts and not local.down_since:
            self._restarts = local.restarts
            self.state.say(f"The collector was restarted: {local.failure}")

    def action_window(self) -> None:
        state = self.state
        state.window = next((window for window in WINDOWS if window > state.window), WINDOWS[0])

    def _widen_watch(self) -> None:
        state, watch = self.state, self._hosts.connections[LOCAL].watch
        if (since := min(state.now() - state.window, state.inbox_start)) < watch.since:
            self._hosts.rewatch(replace(watch, since=since))
