"""Runs a command as an agent: its start, heartbeats while it runs, and how it ended."""

import os
import signal
import subprocess
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from deck.bus.delivery import PARENT_VARIABLE, Deliver
from deck.model.problems import UserError
from deck.sources.spool.schema import check

BEAT = 30.0

_PASSED_ON = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT)


def run_job(
    command: Sequence[str],
    fields: dict[str, Any],
    deliver: Deliver,
    warn: Callable[[str], None],
    every: float = 0,
) -> int:
    """Returns the command's exit status. A failure to report neither stops nor delays the command."""
    program = _text(os.path.basename(command[0]))  # arguments may hold secrets, so they are not reported
    fields = {
        "agent_id": f"{uuid.uuid4().hex[:8]}-{program}", "label": fields.get("agent_id", program),
        "role": "job", "cwd": _folder(), "interval": BEAT, **fields,
    }  # fmt: skip
    start, agent, beat = check({**fields, "type": "spawned"}), fields["agent_id"], fields["interval"]
    ended = threading.Event()

    def report(line: bytes) -> None:
        try:
            deliver([line])
        except UserError as error:
            warn(f"not reported: {error}")

    def keep_beating() -> None:
        report(start)
        while not ended.wait(beat or None):
            report(check({"agent_id": agent, "type": "heartbeat", "interval": beat}))

    with ThreadPoolExecutor(1) as reporting:
        reporting.submit(keep_beating)
        try:
            status, ending = _run(command, {**os.environ, PARENT_VARIABLE: agent})
        finally:
            ended.set()
        reporting.submit(report, check({"agent_id": agent, "interval": every, **ending}))
    if status in (126, 127) and ending["why"].startswith("could not"):
        warn(f"{program} {ending['why']}")
    return status


def _run(command: Sequence[str], environment: dict[str, str]) -> tuple[int, dict[str, str]]:
    try:
        child = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        status = 127 if isinstance(error, FileNotFoundError) else 126
        return status, {"type": "error", "why": f"could not be started: {error.strerror}"}
    asked = set[int]()

    def pass_on(number: int, frame: object) -> None:
        asked.add(number)
        if number not in _FROM_KEYS or not _in_foreground():  # a terminal signals the whole group itself
            child.send_signal(number)

    for number in _PASSED_ON:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, pass_on)
    code = child.wait()
    why = f"exited with status {code}" if code >= 0 else f"ended by signal {-code}"
    if code and asked:
        ending = {"type": "returned", "status": "stopped", "why": f"told to stop, and {why}"}
    else:
        ending = {"type": "error" if code else "returned", "why": why}
    return code if code >= 0 else 128 - code, ending


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _folder() -> str | None:
    try:
        return _text(os.getcwd())
    except OSError:
        return None


def _text(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")
