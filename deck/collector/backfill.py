"""Indexes and summarises a long history on all cores, for a collector that cannot fork since it has threads.

It is a child process that fills the shared index, as another deck might. The collector does what it leaves.
"""

import os
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen

from deck.collector.index import indexer, summariser
from deck.collector.setup import local_collector
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.config.interpreter import module_argv


def backfill(scope: Watch, pause: float) -> Iterator[int]:
    """Yields how many origins are done, at least every `pause` seconds. Closing it ends the child."""
    command = module_argv(__name__, str(scope.since), str(scope.events_since))
    done = 0
    with (
        suppress(OSError),
        Popen(command, bufsize=0, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL) as child,
    ):
        try:
            while child.stdout:
                if select.select([child.stdout], [], [], pause)[0]:
                    if not (marks := child.stdout.read(1 << 16)):
                        return
                    done += len(marks)
                yield done
        finally:
            child.kill()


def _fill(since: float, before: float, marks: int) -> None:
    """Writes bytes to show progress. That fails once the collector has gone, which ends the work."""
    collector, reported = local_collector(Config.load(), lambda report: None), 0
    listed, index = list(collector.scan()), collector.index
    for done in indexer.update_on_all_cores(index, collector.sources, indexer.stale_among(listed, index), {}):
        reported += os.write(marks, bytes(done - reported))
    for _ in summariser.summarise_on_all_cores(index, listed, since, before):
        os.write(marks, b"\0")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(5)
    _fill(float(sys.argv[1]), float(sys.argv[2]), sys.stdout.fileno())
    os._exit(0)  # it has nothing to save, and the collector is waiting
