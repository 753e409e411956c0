"""Loads one agent for a command, and reads the text behind its events from wherever that is."""

from collections.abc import Awaitable, Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from deck.cli.options import host_option
from deck.cli.reports.load import LoadedFleet, load
from deck.cli.scope import Scope, make_scope
from deck.cli.times import WhenType
from deck.model.agent import Agent
from deck.model.bodies import Body, CheckoutDiff
from deck.model.events import Event
from deck.model.origin import LOCAL, Origin
from deck.model.problems import UserError
from deck.present.targets import FILE, narrow
from deck.sources.registry import load_sources
from deck.sources.source import SourceError

if TYPE_CHECKING:
    from deck.hosts.hosts import Hosts


class BodyReader:
    """Reads this machine's transcripts and scenes itself, and asks other hosts for theirs."""

    def __init__(self, loaded: LoadedFleet, hosts: "Hosts | None" = None) -> None:
        self.loaded, self._hosts = loaded, hosts
        self._sources = {source.engine: source for source in load_sources(loaded.config)[0]}
        self._recordings = {recording.path: recording for recording in loaded.opened.recordings}

    async def fetch(self, origin: Origin, events: Sequence[Event], needle: str = "") -> Sequence[Body]:
        if origin.engine == FILE:
            return list(map(self._recordings[origin.name].body_of, events))
        if origin.host != LOCAL:
            if self._hosts is None:
                raise UserError(f"some bodies are on {origin.host}. Export there, or leave out --bodies")
            return await self._hosts.fetch(origin, events, whole=True)
        try:
            return self._sources[origin.engine].bodies(origin.name, list(events))
        except (OSError, SourceError) as error:
            raise UserError(f"the bodies in {origin.name} cannot be read: {error}") from None

    async def checkout_diff(self, agent: Agent) -> CheckoutDiff:
        from deck.collector.git_diff import checkout_diff

        if any(origin.engine == FILE for origin in self.loaded.fleet.origins_of(agent.id)):
            raise UserError("a scene has no checkout to compare")
        if agent.host == LOCAL:
            return checkout_diff(agent.raw_cwd)
        if self._hosts is None:
            raise UserError(f"{agent.host} is not connected. Name it with --host")
        return await self._hosts.checkout_diff(agent.host, agent.raw_cwd)


def agent_options(run: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Gives a command AGENT and the options that find it. `run` gets `agent` and a `reader`."""

    @click.argument("name", metavar="AGENT")
    @click.option("--from", "file", metavar="FILE", help="Look for AGENT in this scene or transcript.")
    @click.option("--at", type=WhenType(), help="As things stood then: a time, or a span from the start.")
    @host_option
    @wraps(run)
    def with_agent(*, name: str, file: str | None, at: Any, hosts: Any, **others: Any) -> None:
        scope = make_scope((file or name,), at=at, hosts=hosts)

        async def use(loaded: LoadedFleet, connected: "Hosts | None") -> None:
            agent = _one_agent(loaded, scope, name if file else None)
            await run(agent=agent, reader=BodyReader(loaded, connected), **others)

        load(scope, while_connected=use)

    return with_agent


def _one_agent(loaded: LoadedFleet, scope: Scope, name: str | None) -> Agent:
    roots = narrow(loaded.frame, loaded.fleet, [name]).roots if name else loaded.frame.roots
    if not roots:
        raise UserError(f"{scope.targets[0]} had not started by then")
    if len(roots) > 1:
        names = ", ".join(root.id for root in roots[:5])
        raise UserError(
            f"{scope.targets[0]} holds several agents ({names}). Name one, and the file with --from"
        )
    return roots[0]
