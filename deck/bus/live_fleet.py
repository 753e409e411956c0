"""The server's fleet, kept up to date the way the screen's is."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from deck.analysis.cost.prices import PriceBook
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.hosts.hosts import Hosts
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.origin import LOCAL

WINDOW = 86_400.0
RELOAD_EVERY = 6 * 3600.0  # new collectors leave out what has aged, so memory does not grow with uptime
LOAD_PATIENCE = 5.0


class LiveFleet:
    def __init__(self, config: Config, host_names: Sequence[str]) -> None:
        self.fleet, self.config, self.started = Fleet(), config, time.time()
        self.changed = asyncio.Event()
        self._host_names, self._prices = host_names, PriceBook(config)
        self._hosts = self._new_hosts()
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
        if self._revision != self.fleet.revision or not frame.clock <= now < min(
            frame.valid_until, frame.clock + 60
        ):
            self._frame, self._revision = self.fleet.live(now).since(now - WINDOW), self.fleet.revision
        return self._frame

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
            group.create_task(self._listen())
            group.create_task(self._keep_priced())

    async def _listen(self) -> None:
        while True:
            async with asyncio.TaskGroup() as group:
                listening = group.create_task(self._hosts.run())
                await asyncio.sleep(RELOAD_EVERY)
                while not self._hosts.complete:  # or a slow load would never end
                    await asyncio.sleep(RELOAD_EVERY)
                listening.cancel()
            self._hosts = self._new_hosts()

    async def _keep_priced(self) -> None:
        while await self._unpriced.wait():
            self._unpriced.clear()
            await self._prices.price_async(self.fleet)
            self._on_change()

    def _new_hosts(self) -> Hosts:
        watch = Watch(time.time() - WINDOW)
        return Hosts(self.fleet, self.config, watch, self._on_change, names=self._host_names)

    def _on_change(self) -> None:
        self.unloaded -= {host for host, one in self._hosts.connections.items() if one.progress.complete}
        if self._prices.lacks(self.fleet):
            self._unpriced.set()
        elif self.complete:
            self._loaded.set()
        self.changed.set()
