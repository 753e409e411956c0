"""Renames, pins and hides agents, and keeps in step with the other decks on this machine."""

import asyncio
from collections.abc import Callable
from functools import partial

from textual import work

from deck.app.controller import Controller
from deck.app.controllers.inbox import InboxKeys
from deck.config.preferences import PreferenceStore, match_pending_names
from deck.config.store import StoreError
from deck.model.agent import Agent
from deck.model.preferences import Preference
from deck.model.text import LABEL_LIMIT, brief
from deck.present.units import plural
from deck.widgets.actions import bindings
from deck.widgets.state import DeckState

POLL_INTERVAL = 1.0  # seconds between looks for other decks' changes


class Preferences(Controller):
    BINDINGS = bindings("rename", "pin", "hide")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._store, self._lock = PreferenceStore(), asyncio.Lock()
        self._known: dict[str, Preference] = {}

    def on_mount(self) -> None:
        self.run_worker(self._sync())

    def on_unmount(self) -> None:
        self._store.close()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.state.agent is not None and not self.state.read_only

    def action_rename(self) -> None:
        def rename(agent_id: str, name: str | None) -> None:
            if name is not None:
                self._change(partial(self._store.change, [agent_id], name=brief(name, LABEL_LIMIT)))

        if agent := self.state.agent:
            done = partial(rename, agent.id)
            self.main.ask("Name", done, text=agent.preference.name, placeholder="empty for its own title")

    def action_pin(self) -> None:
        roots = self._roots()
        pinned = not all(root.preference.pinned for root in roots)
        said = f"{'Pinned' if pinned else 'Unpinned'} {_named(roots)}."
        self._change(partial(self._store.change, [root.id for root in roots], pinned=pinned), said)

    def action_hide(self) -> None:
        roots = self._roots()
        hidden = not all(root.preference.hidden for root in roots)
        said = f"{_named(roots)} will show again."
        if hidden:
            said = f"Hid {_named(roots)}, unless it needs you or fails. The filter is:hidden lists it."
            for root in roots:  # or a failure that the user is putting away would keep it in sight
                self.main.query_one(InboxKeys).opened(root.id)
        self._change(partial(self._store.change, [root.id for root in roots], hidden=hidden), said)

    def _roots(self) -> list[Agent]:
        agents = filter(None, map(self.state.present.get, self.state.chosen))
        self.state.unmark()
        return list({agent.root.id: agent.root for agent in agents}.values())

    @work
    async def _change(self, write: Callable[[], None], said: str = "") -> None:
        try:
            async with self._lock:
                await asyncio.to_thread(write)
                await self._read()
        except StoreError as error:
            self.state.say(f"It was not saved: {error}", "bad")
        else:
            self.state.say(said, "muted")

    async def _sync(self) -> None:
        failure = ""
        while True:
            try:
                async with self._lock:
                    await self._read()
                failure = ""
            except StoreError as error:
                if failure != str(error):
                    failure = str(error)
                    self.state.say(f"Names, pins and hidden marks are left out: {error}", "bad")
            await asyncio.sleep(POLL_INTERVAL)

    async def _read(self) -> None:
        state, store = self.state, self._store
        found, names = await asyncio.to_thread(lambda: (store.read(), store.read_pending()))
        for pending, agent in match_pending_names(names, state.present.roots) if names else ():
            await asyncio.to_thread(store.assign, pending, agent)
            found = await asyncio.to_thread(store.read)
        if found != self._known:
            self._known = found
            state.fleet.prefer(found)
            state.agents_wanted["pins"] = [agent for agent, one in found.items() if one.pinned]
            state.changed()


def _named(roots: list[Agent]) -> str:
    return brief(roots[0].label, 60) if len(roots) == 1 else plural(len(roots), "agent")
