import os
import signal
import sys
import threading
from contextlib import suppress

import click

from deck.collector.service import Service
from deck.collector.setup import local_collector
from deck.collector.wire import GREETING, Report, frame, read_orders
from deck.config.file import Config
from deck.sources.live.watching import announce_watching


@click.command("collect", hidden=True)
def command() -> None:
    """Run this host's collector on stdin and stdout. deck starts it, here or over SSH.

    \b
    Example:
      ssh NAME deck collect
    """
    if sys.stdout.isatty():
        raise click.UsageError("this speaks deck's wire format, which is not for a terminal")
    # It ends when its listener does.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, lambda *_: None)  # SIG_IGN would pass to the programs that it starts
    config = Config.load()
    announce_watching()
    # A stray print in a source must not reach the wire.
    with open(os.dup(1), "wb", buffering=1 << 16) as wire, open(0, "rb", buffering=0) as orders:
        os.dup2(2, 1)

        def send(report: Report) -> None:
            wire.write(frame(report))

        def act(payload: bytes) -> str:
            from deck.control.executor import execute

            return execute(config, payload)

        with suppress(BrokenPipeError):
            wire.write(GREETING)
            Service(local_collector(config, send), wire.flush, act).run(read_orders(orders))
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join()  # so that no action is left half done
        os._exit(0)  # its other threads are blocked in reads, and it has nothing to save
