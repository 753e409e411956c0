"""`deck serve`: opens the ports, and keeps the fleet, the feed, the webhook and the traces going."""

import asyncio
import errno
import gc
import ipaddress
import logging
import os
from collections.abc import Awaitable, Callable, Sequence

from aiohttp import web
from aiohttp.http import HttpProcessingError

from deck.bus.hub import Hub
from deck.bus.live_fleet import LiveFleet
from deck.bus.outlets.notifier import Notifier
from deck.bus.outlets.webhook import Webhook
from deck.bus.routes import Routes
from deck.bus.token import load_token
from deck.config.file import Config
from deck.config.sections import guards
from deck.config.sections.bus import Section
from deck.model.problems import UserError
from deck.sources.spool.store import prepare

Say = Callable[[str], None]


async def serve(config: Config, settings: Section, host_names: Sequence[str], say: Say) -> None:
    """Until cancelled. The first thing said is where it listens."""
    load_token()
    try:
        prepare()  # so that it is watched from the start
    except OSError as error:
        raise UserError(f"{error.filename}: cannot be made: {error.strerror}") from None
    hub = Hub(live := LiveFleet(config, host_names))
    services: list[Callable[[], Awaitable[None]]] = [live.run, hub.run]
    webhook = Webhook(settings.webhook, say) if settings.webhook else None
    if webhook:
        services.append(webhook.run)
    if webhook or config.get(guards.Section).on_alert:
        services.append(Notifier(live, webhook, say).run)
    if settings.otlp:
        from deck.bus.outlets.traces import Traces

        services.append(Traces(live, settings.otlp, say).run)
    # Events hold no cycles, and a full pass over them would hold up every listener.
    gc.set_threshold(50_000, 20, 100)
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(Routes(hub).application(), access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        http = await _open(runner, settings.bind, settings.http_port, "--http-port")
        shared = settings.ws_port == settings.http_port != 0
        ws = http if shared else await _open(runner, settings.bind, settings.ws_port, "--ws-port")
        say(f"serving http://{http} and ws://{ws}")
        if not all(ipaddress.ip_address(address[0]).is_loopback for address in runner.addresses):
            say("other machines can connect, and nothing is encrypted: trust the network, or add a TLS proxy")
        async with asyncio.TaskGroup() as group:
            for service in services:
                group.create_task(_restart_on_error(service, say))
    finally:
        await runner.cleanup()


async def _open(runner: web.AppRunner, address: str, port: int, option: str) -> str:
    try:
        await web.TCPSite(runner, address, port).start()
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        if number == errno.EADDRINUSE:
            advice = f"Is another `deck serve` running? Choose another with {option}"
            raise UserError(f"port {port} on {address} is in use. {advice}") from None
        why = os.strerror(number) if number > 0 else error
        raise UserError(f"cannot listen on {address}, port {port}: {why}") from None
    host, port = runner.addresses[-1][:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def _restart_on_error(service: Callable[[], Awaitable[None]], say: Say) -> None:
    """A fault in one service must not stop events from being stored."""
    while True:
        try:
            await service()
        except Exception as error:
            say(f"{service.__qualname__} failed, and starts again: {error!r}")
        await asyncio.sleep(1)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A malformed request gets a 400. Its traceback would be noise, and might quote the token."""
    clients = HttpProcessingError | web.RequestPayloadError | ConnectionError
    return not (record.exc_info and isinstance(record.exc_info[1], clients))
