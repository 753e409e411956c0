"""Reads this machine and the other hosts once, for a report."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from deck.collector.collector import OWN, Collector
from deck.collector.setup import collect_once, local_collector
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.hosts.hosts import Hosts
from deck.hosts.intake.intake import Intake
from deck.hosts.intake.replicas import Replicas
from deck.hosts.questions import Ask
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.model.problems import Problem


def read_everywhere(
    fleet: Fleet,
    config: Config,
    watch: Watch,
    names: Sequence[str],
    ask: Ask | None,
    progress: Callable[[int, int], None],
    use: Callable[[Hosts, Collector], Awaitable[None]],
) -> None:
    """`use` runs once all are read, before hanging up. A host that fails becomes a problem of the fleet."""
    replicas = Replicas(fleet)
    hosts = Hosts(fleet, config, watch, lambda: None, names=names, ask=ask, replicas=replicas)
    # This machine is first, because its reading may fork, and connecting starts threads.
    collector = local_collector(config, Intake(replicas, LOCAL).take)
    collect_once(collector, watch, progress)

    async def read_then_use() -> None:
        async with hosts.connected(hosts.remote):
            replicas.settle(final=True)
            for one in hosts.remote:
                if one.down_since:
                    problem = Problem("", f"its agents are left out, or stale: {one.failure}")
                    fleet.report(Origin(one.host, OWN, "connection"), [problem])
            await use(hosts, collector)

    asyncio.run(read_then_use())
