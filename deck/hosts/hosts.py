"""All the hosts that one deck listens to: this machine, and those that the user named."""

import asyncio
import subprocess
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from math import isfinite

from msgspec.structs import replace

from deck.collector.wire import Watch
from deck.config.file import Config
from deck.config.sections.hosts import Section, address_of
from deck.hosts.connection import Connection
from deck.hosts.install.locate import open_collector
from deck.hosts.intake.replicas import Replicas
from deck.hosts.local import ChildStream, Local
from deck.hosts.questions import Ask, Keyring, one_at_a_time
from deck.hosts.ssh.builtin import BuiltinSsh
from deck.hosts.ssh.system import SystemSsh
from deck.hosts.transport import Stream, Transport, start_collector
from deck.model.bodies import Body, CheckoutDiff
from deck.model.events import Event
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.model.problems import UserError

ROLL_EVERY = 3600.0  # seconds between moves of the range, which let old events go
CATCH_UP = 0.25  # seconds that a host has to report what another, which shares its home, already has


def named_hosts(config: Config, names: Iterable[str] = ()) -> list[str]:
    """The config's hosts and these, each once."""
    named = [name for name in dict.fromkeys([*config.get(Section).names, *names]) if name != LOCAL]
    try:
        for name in named:
            address_of(name)
    except ValueError as error:
        raise UserError(str(error)) from None
    return named


class Hosts:
    """`early` is a local collector that has been started already, and given `watch`.

    `names` are hosts beside the config's. `ask` puts a question to the user; without it, a host whose key is
    unknown, or that wants a secret, is refused.
    """

    def __init__(
        self,
        fleet: Fleet,
        config: Config,
        watch: Watch,
        changed: Callable[[], None],
        *,
        early: subprocess.Popen[bytes] | None = None,
        names: Sequence[str] = (),
        ask: Ask | None = None,
        replicas: Replicas | None = None,
    ) -> None:
        self._early, self._changed, self._section = early, changed, config.get(Section)
        self._replicas = replicas or Replicas(fleet)
        self._settling: asyncio.TimerHandle | None = None
        self._news = asyncio.Event()
        self._transports: dict[str, Transport] = {LOCAL: Local()}
        ask, keyring, lock = ask and one_at_a_time(ask), Keyring(), asyncio.Lock()
        for name in () if watch.only_paths else named_hosts(config, names):
            if name in self._section.system_ssh:
                self._transports[name] = SystemSsh(name, ask, strict=name in self._section.strict_host_keys)
            else:
                self._transports[name] = BuiltinSsh(name, ask, keyring)
        self.connections = {
            name: Connection(
                name,
                partial(self._open, name),
                watch,
                self._on_change,
                replicas=self._replicas,
                intake_lock=lock,
            )
            for name in self._transports
        }

    @property
    def complete(self) -> bool:
        """Every host has sent all that is in scope, or is down."""
        return all(one.progress.complete or one.down_since for one in self.connections.values())

    @property
    def links(self) -> dict[str, str]:
        """Why each host is down, or "" if it is not."""
        return {host: one.failure if one.down_since else "" for host, one in self.connections.items()}

    @property
    def remote(self) -> list[Connection]:
        return [one for one in self.connections.values() if one.host != LOCAL]

    def transport(self, host: str) -> Transport:
        """The way to run a program on a host. A name that only a record gives is refused."""
        if host not in self._transports:
            raise UserError(f"{host} is not one of your hosts. Name it with --host, or `deck hosts add`")
        return self._transports[host]

    async def run(self) -> None:
        """Until cancelled."""
        rolling = asyncio.create_task(self._keep_range_rolling())
        try:
            await self.visit(self.connections.values(), Connection.run)
        finally:
            rolling.cancel()

    async def _keep_range_rolling(self) -> None:
        """It may lag, as after a sleep or a change of range, but never runs ahead of what was asked for."""
        while True:
            before = self.connections[LOCAL].watch
            await asyncio.sleep(ROLL_EVERY)
            since, older = before.since, before.summaries_before
            if self.connections[LOCAL].watch is before and isfinite(before.events_since):
                self.rewatch(replace(before, since=since + ROLL_EVERY, summaries_before=older + ROLL_EVERY))

    async def visit(
        self, connections: Iterable[Connection], work: Callable[[Connection], Coroutine[None, None, object]]
    ) -> None:
        """Work on these hosts side by side, and then hang up."""
        try:
            async with asyncio.TaskGroup() as group:
                for connection in connections:
                    group.create_task(work(connection))
        finally:
            self.close()

    @asynccontextmanager
    async def connected(self, connections: Iterable[Connection]) -> AsyncIterator[None]:
        """Enters when each of these hosts has been read or has failed, and hangs up on leaving."""
        ready = {connection: asyncio.Event() for connection in connections}
        tasks = [asyncio.create_task(connection.stay(event)) for connection, event in ready.items()]
        try:
            for event in ready.values():
                await event.wait()
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self.close()

    def close(self) -> None:
        if self._settling:
            self._settling.cancel()
        for transport in self._transports.values():
            transport.close()

    def retry(self) -> None:
        """Try every host that is down again now."""
        for connection in self.connections.values():
            connection.retry()

    def rewatch(self, watch: Watch) -> None:
        self._replicas.fleet.forget_observed(before=watch.since)
        for connection in self.connections.values():
            connection.rewatch(watch)

    def want(self, agents: Iterable[str]) -> None:
        """Ask every host for these agents' events, in place of those that were asked for before."""
        wanted = frozenset(agents)
        for connection in self.connections.values():
            connection.want(wanted)

    def ask_for_heads(self) -> None:
        """Asks again for the origins of which the fleet holds only the tail, and needs the whole."""
        for origin in self._replicas.fleet.tails.take_requests():
            self.connections[origin.host].resend(origin)

    async def wait_for_events(self, agents: Collection[str]) -> None:
        """Until no other host that can be reached has only a summary of any of these."""
        summaries = self._replicas.fleet.summaries
        while True:
            self._news.clear()
            holders = {host for agent in agents for host in summaries.hosts_of(agent)}
            if all(one.down_since for one in self.remote if one.host in holders):
                self._replicas.settle(final=True)
                return
            await self._news.wait()

    async def fetch(
        self, origin: Origin, events: Sequence[Event], needle: str = "", *, whole: bool = False
    ) -> list[Body]:
        return await self._connection(origin.host).rpc.fetch(origin, events, needle, whole=whole)

    async def checkout_diff(self, host: str, folder: str) -> CheckoutDiff:
        """Git's diff of the checkout that holds the folder. Raises UserError, with the cause."""
        return await self._connection(host).rpc.checkout_diff(folder)

    def _connection(self, host: str) -> Connection:
        if host not in self.connections:
            raise UserError(f"{host} is not connected")
        return self.connections[host]

    async def _open(self, host: str, first_order: bytes) -> Stream:
        if host == LOCAL:
            child, self._early = self._early or start_collector(first_order), None
            return await ChildStream.of(child)
        stream = await open_collector(self._transports[host], self._section.deck_paths.get(host, ""))
        stream.write(first_order)
        return stream

    def _on_change(self) -> None:
        self._news.set()
        self.ask_for_heads()
        if self._replicas.undecided and not self._settling:
            self._settling = asyncio.get_running_loop().call_later(CATCH_UP, self._settle)
        self._changed()

    def _settle(self) -> None:
        self._settling = None
        self._replicas.settle()
        self._changed()
