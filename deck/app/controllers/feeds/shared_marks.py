"""Keeps the inbox's marks in the store that every deck on this machine shares."""

import asyncio
from contextlib import closing, suppress

from deck.app.controller import Controller
from deck.app.controllers.inbox import InboxKeys
from deck.config.seen import FIRST_RUN_SPAN, SeenStore, apply_changes
from deck.config.store import StoreError
from deck.present.inbox import SeenMark
from deck.widgets.state import DeckState

POLL_INTERVAL = 1.0  # seconds between looks for other decks' marks
GRACE = 600.0  # seconds; the first run's day begins at the very edge of the default range
NOTE_INTERVAL = 30.0  # seconds between notes of how far back the inbox is clear


class SharedMarks(Controller):
    """A replay or a demo does not have it."""

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._unsaved: dict[str, SeenMark] = {}
        self._marked = asyncio.Event()
        self._store = SeenStore()
        self._reach = state.now()
        state.inbox.marks.start = state.now() - FIRST_RUN_SPAN  # until the store has been read

    def on_mount(self) -> None:
        self.main.query_one(InboxKeys).marked = self._save
        self.run_worker(self._sync())
        self.run_worker(self._track_reach())
        self.watch(self.state, "view", self._reach_back, init=False)

    def _reach_back(self) -> None:
        """Older work that may be unseen is always counted, and the Inbox widens the range to show it."""
        self.state.inbox_start = min(self.state.inbox_start, self._reach + GRACE)
        if self.state.view == "inbox":
            self.state.widen_to(self._reach + GRACE)

    async def _track_reach(self) -> None:
        state, was_whole = self.state, False
        with suppress(StoreError):  # `_sync` reports it
            self._reach = await asyncio.to_thread(self._store.reach, state.now())
        self._reach_back()
        while not state.read_only:
            await asyncio.sleep(NOTE_INTERVAL)
            is_whole = bool(state.hosts and state.hosts.complete and not any(state.hosts.links.values()))
            if is_whole and was_whole:  # twice, since hosts are slow to say that a wider range is incomplete
                self._reach = state.inbox.cleared_until(state.now())
                with suppress(StoreError):
                    await asyncio.to_thread(self._store.note_cleared, self._reach)
            was_whole = is_whole

    def on_unmount(self) -> None:
        with closing(self._store), suppress(StoreError):
            if self._unsaved:
                self._store.write(self._unsaved, self.state.now())

    def _save(self, marks: dict[str, SeenMark]) -> None:
        self._unsaved = self._unsaved | marks
        self._marked.set()

    async def _sync(self) -> None:
        failure = ""
        while True:
            self._marked.clear()
            try:
                await self._exchange()
                failure = ""
            except StoreError as error:
                if failure != str(error):
                    failure = str(error)
                    self.state.say(f"Seen marks are not being kept: {error}", "bad")
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_INTERVAL):
                    await self._marked.wait()

    async def _exchange(self) -> None:
        state, saving = self.state, self._unsaved
        if saving:
            await asyncio.to_thread(self._store.write, saving, state.now())
            self._unsaved = {
                agent: mark for agent, mark in self._unsaved.items() if saving.get(agent) != mark
            }
        changes = await asyncio.to_thread(self._store.read_changes)
        if changes.start is None and not state.read_only:
            await asyncio.to_thread(self._store.begin, state.now())
        changes.marks.update(self._unsaved)  # which were made meanwhile, and so are newer
        if apply_changes(state.inbox.marks, changes, state.now()):
            state.changed()
