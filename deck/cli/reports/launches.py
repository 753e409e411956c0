"""What `deck new` and `deck resume` share."""

import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager

import click

from deck.cli.reports.output import print_json
from deck.cli.ssh_questions import terminal_ask
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.control.launch.launches import Started
from deck.control.lifecycle import describe_start
from deck.hosts.hosts import Hosts
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.model.text import brief


@asynccontextmanager
async def connected_to(host: str, fleet: Fleet, config: Config) -> AsyncIterator[Hosts]:
    """Connects to that host alone. This machine needs no connection."""
    hosts = Hosts(fleet, config, Watch(time.time()), lambda: None, names=[host], ask=terminal_ask())
    connection = hosts.connections[host]
    async with hosts.connected([] if host == LOCAL else [connection]):
        if connection.down_since:
            raise UserError(f"{host}: {connection.failure}")
        yield hosts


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
