"""Stops a background session, by way of the supervisor that runs it."""

import subprocess

from deck.model.problems import UserError
from deck.model.text import brief
from deck.sources.live.protocols import LiveSource
from deck.sources.live.terminal import Target, command_for


def stop_job(source: LiveSource, target: Target) -> None:
    import psutil

    try:
        # Its own executable, since the PATH of a command over SSH may lack it.
        command = command_for((psutil.Process(target.terminal.pid).exe(), "stop"), target.terminal.job)
        if not command:
            raise UserError("its job has no usable id")
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (psutil.Error, OSError, subprocess.TimeoutExpired) as error:
        raise UserError(f"`claude stop` failed: {error}") from None
    if done.returncode:
        raise UserError(
            f"`claude stop` failed: {brief((done.stderr or done.stdout).decode(errors='replace'))}"
        )
