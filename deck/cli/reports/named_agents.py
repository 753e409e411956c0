"""Finds the live agents that a command is to act on."""

import time
from collections.abc import Awaitable, Callable

import click

from deck.cli.reports.load import LoadedFleet, load
from deck.cli.scope import Scope
from deck.collector.wire import Watch
from deck.hosts.hosts import Hosts
from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.present.targets import narrow


def hosts_of(loaded: LoadedFleet, connected: Hosts | None) -> Hosts:
    """A report that read only this machine has made none."""
    return connected or Hosts(loaded.fleet, loaded.config, Watch(time.time()), lambda: None)


def with_agents(
    names: tuple[str, ...],
    hosts: tuple[str, ...],
    act: Callable[[Fleet, Hosts, list[Agent]], Awaitable[None]],
) -> None:
    """Each name is an id, or a prefix of a native id. `act` runs while their hosts are connected."""
    if not all(names) or any(name.startswith("/") for name in names):
        raise click.UsageError("name an agent by its id: see `deck ls`")

    async def use(loaded: LoadedFleet, connected: Hosts | None) -> None:
        fleet, frame = loaded.fleet, loaded.fleet.live(time.time())
        agents = [narrow(frame, fleet, [name]).roots[0] for name in names]
        await act(fleet, hosts_of(loaded, connected), agents)

    load(Scope(names, hosts=hosts), while_connected=use)
