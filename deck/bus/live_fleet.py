"""The server's fleet, kept up to date the way the screen's is."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from deck.analysis.cost.prices import PriceBook
from deck.collector.wire import EVENTS_FOR, Watch
from deck.config.file import Config
from deck.config.seen import SeenStore
from deck.config.store import StoreError
from deck.hosts.hosts import ROLL_EVERY, Hosts
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.origin import LOCAL

WINDOW = 86_400.0
# Memory then does not grow with uptime. It is sooner than `Hosts` would move the range, past unseen work.
MOVE_RANGE_EVERY = ROLL_EVERY / 2
LOAD_PATIENCE = 5.0


class LiveFleet:
    def __init__(self, config: Config, host_names: Sequence[str]) -> None:
        self.fleet, self.config, self.started = Fleet(), config, time.time()
        self.changed = asyncio.Event()
        self.seen, self._prices = SeenStore(), PriceBook(config)
        self._hosts = Hosts(self.fleet, config, self._watch(), self._on_change, names=host_names)
        self.unloaded = set(self._hosts.connections)  # hosts whose history has never come in whole
        self._loaded, self._unpriced = asyncio.Event(), asyncio.Event()
        self._frame, self._revision = self.fleet.live(self.started), -1

    @property
    def complete(self) -> bool:
        return self._hosts.complete

    @property
    def ready(self) -> bool:
        """Whether statuses can be acted on. A host that is slow to load does not hold up the others."""
        return self.complete or LOCAL not in self.unloaded

    @property
    def links(self) -> dict[str, str]:
        return self._hosts.links

    def frame(self) -> Frame:
        """Whatever is alive, and the last 24 hours. It is the same object until something changes."""
        now, frame = time.time(), self._frame
        is_current = frame.clock <= now < min(frame.valid_until, frame.clock + 60)
        if self._revision != self.fleet.revision or not is_current:
            self._frame, self._revision = self.fleet.live(now).since(now - WINDOW), self.fleet.revision
        return self._frame

    def inbox_frame(self) -> Frame:
        """As `frame`, but it reaches back to any older work that may be unseen."""
        now = time.time()
        return self.fleet.live(now).since(self._inbox_start(now))

    async def loaded(self) -> None:
        """Just after the start, wait a little for a whole answer."""
        with suppress(TimeoutError):
            async with asyncio.timeout(max(self.started + LOAD_PATIENCE - time.time(), 0)):
                await self._loaded.wait()

    def only_on(self, agent: str, hosts: set[str]) -> bool:
        return bool(hosts) and all(origin.host in hosts for origin in self.fleet.origins_of(agent))

    def spooled(self, path: Path) -> None:
        self._hosts.connections[LOCAL].touch(str(path))

    async def run(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._hosts.run())
            group.create_task(self._move_range())
            group.create_task(self._keep_priced())

    async def _move_range(self) -> None:
        while True:
            await asyncio.sleep(MOVE_RANGE_EVERY)
            self._hosts.rewatch(self._watch())

    async def _keep_priced(self) -> None:
        while await self._unpriced.wait():
            self._unpriced.clear()
            await self._prices.price_async(self.fleet)
            self._on_change()

    def _watch(self) -> Watch:
        """What is older than the window is needed only for the inbox's counts."""
        now = time.time()
        return Watch(self._inbox_start(now), summaries_before=now - EVENTS_FOR)

    def _inbox_start(self, now: float) -> float:
        with suppress(StoreError):  # `deck health` and the screen say why
            return min(now - WINDOW, self.seen.reach(now))
        return now - WINDOW

    def _on_change(self) -> None:
        self.unloaded -= {host for host, one in self._hosts.connections.items() if one.progress.complete}
        if self._prices.lacks(self.fleet):
            self._unpriced.set()
        elif self.complete:
            self._loaded.set()
        self.changed.set()
