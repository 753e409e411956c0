"""Finds a session's records on every host, for `deck forget` and `deck keep --restore`."""

import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from math import inf
from typing import NamedTuple

from deck.cli.ssh_questions import terminal_ask
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.control.drive import Driver
from deck.hosts.hosts import Hosts
from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.origin import Origin
from deck.model.text import brief
from deck.present.outline import place_of
from deck.present.units import plural


class Connected(NamedTuple):
    fleet: Fleet
    frame: Frame
    driver: Driver
    links: dict[str, str]  # as `Hosts.links`

    def origins_of(self, roots: Iterable[Agent]) -> list[Origin]:
        """Those that record these sessions and no other."""
        agents = {agent.id for root in roots for agent in root.walk()}
        return [
            origin
            for origin in sorted({origin for agent in agents for origin in self.fleet.origins_of(agent)})
            if all(
                agent.id in agents
                for agent in filter(None, map(self.frame.get, self.fleet.agents_in(origin)))
            )
        ]


@asynccontextmanager
async def connected_for(target: str, names: Sequence[str]) -> AsyncIterator[Connected]:
    fleet = Fleet()
    hosts = Hosts(fleet, Config.load(), Watch(inf, (target,)), lambda: None, names=names, ask=terminal_ask())
    async with hosts.connected(hosts.connections.values()):
        yield Connected(fleet, fleet.live(time.time()), Driver(fleet, hosts, read_only=False), hosts.links)


def describe(root: Agent) -> str:
    below = root.subtree.agents - 1
    facts = (brief(root.label, 60), place_of(root), root.id, plural(below, "subagent") if below else "")
    return brief(", ".join(filter(None, facts)), 400)
