"""All the hosts that one deck listens to."""

import asyncio
import subprocess
from collections.abc import Callable, Sequence

from deck.collector.wire import Watch
from deck.config.file import Config
from deck.hosts.connection import Connection
from deck.hosts.local import ChildStream
from deck.hosts.transport import Stream, start_collector
from deck.model.events import Event
from deck.model.fleet import LOCAL, Fleet, Origin
from deck.model.problems import UserError


class Hosts:
    """`early` is a local collector that has been started already, and given `watch`."""

    def __init__(
        self,
        fleet: Fleet,
        config: Config,
        watch: Watch,
        changed: Callable[[], None],
        *,
        early: subprocess.Popen[bytes] | None = None,
    ) -> None:
        self._early = early
        self.connections = {LOCAL: Connection(LOCAL, self._open_local, fleet, watch, changed)}

    @property
    def complete(self) -> bool:
        """Every host has sent all that is in scope, or is down."""
        return all(one.progress.complete or one.down_since for one in self.connections.values())

    async def run(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as group:
            for connection in self.connections.values():
                group.create_task(connection.run())

    def rewatch(self, watch: Watch) -> None:
        for connection in self.connections.values():
            connection.rewatch(watch)

    async def fetch(self, origin: Origin, events: Sequence[Event], needle: str = "") -> list[str]:
        if origin.host not in self.connections:
            raise UserError(f"{origin.host} is not connected")
        return await self.connections[origin.host].fetch(origin, events, needle)

    async def _open_local(self, first_order: bytes) -> Stream:
        child, self._early = self._early or start_collector(first_order), None
        return await ChildStream.of(child)
