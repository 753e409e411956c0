"""What `deck hosts` does: connect, look, and hang up."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from math import inf
from typing import Any

from deck import __version__
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.config.sections.hosts import Section
from deck.hosts.connection import Connection
from deck.hosts.hosts import Hosts
from deck.hosts.install.locate import MissingDeck, install_advice
from deck.hosts.install.upload import install, probe_site, uninstall
from deck.hosts.questions import YES, Ask, Denied, Question, Wants
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL
from deck.model.problems import UserError
from deck.model.text import clean


def check_all(config: Config, names: Sequence[str], ask: Ask | None) -> list[dict[str, Any]]:
    hosts = _hosts(config, names, ask)
    asyncio.run(hosts.visit(hosts.connections.values(), Connection.check))
    return [host_json(one, config) for one in hosts.connections.values()]


def host_json(one: Connection, config: Config) -> dict[str, Any]:
    hello, trip = None if one.down_since else one.hello, one.clock.delay
    state = "no deck" if isinstance(one.error, MissingDeck) else "unreachable"
    state = "up" if hello else "refused" if isinstance(one.error, Denied) else state
    note = one.failure if one.down_since else ""
    if hello and hello.version != __version__:
        note = f"its deck is not this version. {install_advice(one.host)}"
    ssh = "system" if one.host in config.get(Section).system_ssh else "builtin"
    return {
        "name": one.host,
        "state": state,
        "version": hello.version if hello else None,
        "machine": hello.machine if hello else None,
        "delay_ms": round(trip * 1000, 1) if hello and trip is not None else None,
        "clock_offset_s": round(one.clock.offset, 3) if hello else None,
        "ssh": None if one.host == LOCAL else ssh,
        "why": note,
    }


def prepare(
    config: Config, name: str, ask: Ask | None, say: Callable[[str], None], *, consent: bool, again: bool
) -> Connection:
    """See that the host runs this version, installing it if the user agrees, or has (`consent`)."""
    hosts = _hosts(config, [name], ask)
    one, transport = hosts.connections[name], hosts.transport(name)

    async def check_and_install() -> None:
        works = await one.check()
        if not works and not isinstance(one.error, MissingDeck):
            raise UserError(one.failure)
        if works and one.hello and one.hello.version == __version__ and not again:
            return
        found = one.failure.removesuffix(f". {install_advice(name)}")
        found = f"it has deck {one.hello.version}" if works and one.hello else found
        if name in config.get(Section).deck_paths:
            raise UserError(f"{found}. Mend its entry in hosts.deck_paths, or take that out")
        site = await probe_site(transport)
        offer = f"{found}. Install {__version__} in {clean(site.folder)}?"
        if not consent and not (ask and await ask(Question(name, offer, Wants.CONSENT)) == YES):
            if works and ask:
                return
            raise UserError(f"{found}, and nothing was installed{'' if ask else '. To agree, add --yes'}")
        say(f"Installing deck {__version__} in {name}:{clean(site.folder)}")
        await install(transport, site)
        if not await one.check():
            raise UserError(one.failure)

    _on_host(hosts, name, check_and_install)
    return one


def clean_up(config: Config, name: str, ask: Ask | None) -> None:
    hosts = _hosts(config, [name], ask)
    _on_host(hosts, name, lambda: uninstall(hosts.transport(name)))


def _hosts(config: Config, names: Sequence[str], ask: Ask | None) -> Hosts:
    return Hosts(Fleet(), config, Watch(inf), lambda: None, names=names, ask=ask)


def _on_host(hosts: Hosts, name: str, work: Callable[[], Awaitable[None]]) -> None:
    async def run() -> None:
        try:
            await work()
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
        finally:
            hosts.close()

    asyncio.run(run())
