"""Asks a tmux server which pane a terminal is, for a process whose environment cannot be read."""

import os
import subprocess

import psutil

TIMEOUT = 0.5  # seconds


def variables_for(server: psutil.Process, tty: str) -> dict[str, str]:
    """What the pane's environment would say. Empty if this is no tmux server, or has no such pane."""
    if not server.name().startswith("tmux") or server.uids().real != os.getuid():
        return {}
    addresses = (one.laddr for one in server.net_connections("unix"))
    socket = next((path for path in map(str, addresses) if os.path.isabs(path)), "")
    if not socket:
        return {}
    # Its own program, as a client of another version may not be understood.
    command = [server.exe(), "-S", socket, "list-panes", "-a", "-F", "#{pane_tty} #{pane_id}"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        return {}
    panes = dict(line.split(" ", 1) for line in os.fsdecode(done.stdout).splitlines())
    return {"TMUX": f"{socket},{server.pid},0", "TMUX_PANE": panes[tty]} if tty in panes else {}
