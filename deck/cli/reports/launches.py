"""What `deck new`, `deck resume` and `deck stop` share."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import click

from deck.cli.reports.load import LoadedFleet, load
from deck.cli.reports.output import print_json
from deck.cli.scope import Scope
from deck.cli.ssh_questions import terminal_ask
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.control.launches import Started
from deck.control.lifecycle import Lifecycle, describe_start
from deck.hosts.hosts import Hosts
from deck.model.agent import Agent
from deck.model.fleet import LOCAL, Fleet
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.model.text import brief
from deck.present.targets import narrow


@asynccontextmanager
async def connected_to(host: str, fleet: Fleet, config: Config) -> AsyncIterator[Hosts]:
    """Connects to that host alone. This machine needs no connection."""
    hosts = Hosts(fleet, config, Watch(time.time()), lambda: None, names=[host], ask=terminal_ask())
    connection = hosts.connections[host]
    async with hosts.connected([] if host == LOCAL else [connection]):
        if connection.down_since:
            raise UserError(f"{host}: {connection.failure}")
        yield hosts


def with_agents(
    names: tuple[str, ...],
    hosts: tuple[str, ...],
    act: Callable[[Lifecycle, list[Agent]], Awaitable[None]],
    *,
    read_only: bool,
) -> None:
    """Each name is an id, or a prefix of a native id. `act` runs while their hosts are connected."""
    if not all(names) or any(name.startswith("/") for name in names):
        raise click.UsageError("name an agent by its id: see `deck ls`")

    async def use(loaded: LoadedFleet, connected: Hosts | None) -> None:
        fleet, frame = loaded.fleet, loaded.fleet.live(time.time())
        agents = [narrow(frame, fleet, [name]).roots[0] for name in names]
        connected = connected or Hosts(fleet, loaded.config, Watch(time.time()), lambda: None)
        await act(Lifecycle(fleet, connected, read_only=read_only), agents)

    load(Scope(names, hosts=hosts), while_connected=use)


async def print_start(host: str, starting: Awaitable[Started], *, as_json: bool) -> None:
    try:
        started = await starting
    except Unconfirmed as error:
        raise UserError(
            f"it may have started: {error}. The same command again will not start a second"
        ) from None
    if as_json:
        print_json(
            agent=started.agent or None,
            host=host,
            window=started.window,
            pane=started.terminal.tmux_pane,
            pid=started.terminal.pid,
            asks_trust=started.asks_trust,
        )
        return
    click.echo(describe_start(host, started), err=True)
    if started.agent:
        click.echo(brief(started.agent, 300))
