"""Stops one session in Codex's daemon, which goes on running a turn after its terminal has closed."""

import os
import time
from typing import TYPE_CHECKING

from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.sources.codex.live.liveness import SOCKET
from deck.sources.live.processes import SystemProcesses
from deck.sources.live.protocols import LiveSource
from deck.sources.live.terminal import Target
from deck.sources.records import dig, string
from deck.sources.source import SourceError

if TYPE_CHECKING:
    from deck.sources.codex.live.daemon import Daemon

TIMEOUT = 5.0


def stop_job(source: LiveSource, target: Target) -> None:
    """Ends the turn and the running commands of the root, and of each of its subagents."""
    from deck.sources.codex.live.daemon import Daemon

    job, failure = target.terminal.job, "its daemon does not run it"
    family = [
        seen for seen in source.observe(SystemProcesses()) if seen.terminal and seen.terminal.job == job
    ]
    threads = dict.fromkeys([job, *(seen.agent.partition(":")[2] for seen in family)])
    for socket in filter(os.path.exists, (os.path.join(root, SOCKET) for root in source.roots)):
        try:
            with Daemon(os.path.realpath(socket), experimental=True) as daemon:
                loaded = dig(daemon.call("thread/loaded/list"), "data") or ()
                if job in loaded:
                    return _stop(daemon, [thread for thread in threads if thread in loaded])
        except SourceError as error:
            failure = str(error)
    raise UserError(failure)


def _stop(daemon: "Daemon", threads: list[str]) -> None:
    def is_active(thread: str) -> bool:
        status = string(dig(daemon.call("thread/read", threadId=thread), "thread", "status", "type"))
        if not status:
            raise Unconfirmed("its daemon does not say whether it still runs")
        return status == "active"

    deadline = time.monotonic() + TIMEOUT
    # A child's ending can wake its parent, so it goes round until all are at rest.
    while active := list(filter(is_active, threads)):
        if time.monotonic() > deadline:
            raise Unconfirmed("its daemon still runs its turn")
        for thread in active:
            for turn in dig(daemon.call("thread/turns/list", threadId=thread, limit=1), "data") or ():
                daemon.call("turn/interrupt", threadId=thread, turnId=dig(turn, "id"))
        time.sleep(0.1)
    for thread in threads:
        daemon.call("thread/backgroundTerminals/clean", threadId=thread)
