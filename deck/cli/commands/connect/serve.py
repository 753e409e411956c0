import os
import signal
import threading
from contextlib import suppress
from typing import Any

import click
from msgspec.structs import replace

from deck.cli.options import host_option
from deck.cli.reports.output import warn
from deck.config.file import Config
from deck.config.sections.bus import Section

_PORT = click.IntRange(0, 65535)


@click.command("serve")
@click.option("--http-port", type=_PORT, metavar="PORT", help="0 takes any that is free. [default: 9893]")
@click.option("--ws-port", type=_PORT, metavar="PORT", help="The WebSocket's. [default: 9892]")
@click.option("--bind", metavar="ADDRESS", help="Where to listen. [default: 127.0.0.1]")
@click.option("--webhook", metavar="URL", help="Post alerts and needs-you changes here.")
@click.option("--otlp", metavar="URL", help="Send finished runs here as OpenTelemetry spans.")
@host_option
@click.option("--until-eof", is_flag=True, hidden=True)
def command(hosts: tuple[str, ...], until_eof: bool, **chosen: Any) -> None:
    """Run the event bus: POST /event, GET /health, /agents and /metrics, and a WebSocket of all events.

    Every request needs the token that `deck token` prints. Defaults are in the config's [bus] table.

    \b
    Examples:
      deck serve
      deck serve --host ct241 --otlp http://localhost:4318
    """
    import asyncio

    from deck.bus.server import serve

    if chosen["bind"] == "":
        raise click.BadParameter("give an address, such as 127.0.0.1", param_hint="--bind")
    config = Config.load()
    settings = replace(config.get(Section), **{name: v for name, v in chosen.items() if v is not None})

    async def until_stopped() -> None:
        serving = asyncio.create_task(serve(config, settings, hosts, _say))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        if until_eof:
            threading.Thread(target=_stop_at_eof, daemon=True).start()
        with suppress(asyncio.CancelledError):
            await serving

    asyncio.run(until_stopped())


def _say(message: str) -> None:
    with suppress(OSError):  # whoever was reading has gone
        warn(message)


def _stop_at_eof() -> None:
    while os.read(0, 1024):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
