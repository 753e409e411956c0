"""Asks a host, at this moment, whether a process is still the one that was observed, and in which pane."""

import os
from contextlib import suppress
from typing import NamedTuple

from deck.config.file import Config
from deck.control import tmux
from deck.hosts.local import Local
from deck.hosts.transport import Transport, run
from deck.model.observations import Observation, Terminal
from deck.model.problems import UserError
from deck.model.text import brief
from deck.sources.engine import Engine
from deck.sources.live.processes import SystemProcesses, stat_fields
from deck.sources.registry import load_source
from deck.sources.source import SourceError

_OWN_STAT = "/proc/self/stat"
SAME_START = 2.5  # seconds. Each side rounds the boot time and the age to a whole second

# The first line is the start, state, process group, foreground group and stdin. Its arguments follow.
# ps will not do on Linux: it is often missing from a container, where it also misjudges starts.
_PROBE = r"""
pid=$1
if [ -r /proc/self/stat ]; then
    stat=$(cat "/proc/$pid/stat") || exit
    set -- ${stat##*) }
    boot=$(sed -n 's/^btime //p' /proc/stat)
    echo "$((boot + ${20} / $(getconf CLK_TCK))) $1 $3 $6 $(readlink "/proc/$pid/fd/0")"
    tr '\0' '\n' <"/proc/$pid/cmdline"
else
    set -- $(ps -o etime= -o stat= -o pgid= -o tpgid= -o tty= -p "$pid")
    age=$(echo "${1:?}" | awk -F '[-:]' '{ split("1 60 3600 86400", unit, " ")
        for (i = NF; i; i--) age += $i * unit[NF - i + 1]; print age }')
    echo "$(($(date +%s) - age)) $2 $3 $4 /dev/$5"
    ps -ww -o args= -p "$pid" | tr ' ' '\n'
fi
"""


class Occupant(NamedTuple):
    in_front: bool  # what is typed at its terminal goes to its process group
    stdin: str
    arguments: list[str]


def _stream_of(pid: int, descriptor: int) -> str:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/fd/{descriptor}")
    return ""


def _probe_here(pid: int) -> str:
    """What `_PROBE` prints. Its six processes would take a third of the time that an answer has."""
    processes = SystemProcesses()
    if len(fields := stat_fields(pid)) < 6:
        return ""
    state, _, group, _, _, front, *_ = fields
    started, stdin = (processes.terminal(pid) or Terminal()).started, _stream_of(pid, 0)
    return "\n".join([f"{started:.0f} {state} {group} {front} {stdin}", *processes.arguments(pid)])


async def occupant(transport: Transport, terminal: Terminal) -> Occupant | None:
    """None if it has ended."""
    if isinstance(transport, Local) and os.path.exists(_OWN_STAT):
        said = _probe_here(terminal.pid)
    else:
        probe = ["/bin/sh", "-c", _PROBE, "deck", str(terminal.pid)]
        said = os.fsdecode((await run(transport, probe, timeout=10)).output)
    first, *arguments = said.split("\n")
    try:
        started, state, group, front, stdin = first.split(" ", 4)
        if abs(int(started) - terminal.started) > SAME_START or state[:1] in "ZX":
            return None
    except ValueError:
        return None
    return Occupant(group == front and state[0] not in "Tt", stdin, arguments)


async def find_pane(transport: Transport, terminal: Terminal) -> tuple[tmux.Pane, Occupant]:
    """A process inherits TMUX_PANE, so only its tty shows that the pane is its own."""
    if (found := await occupant(transport, terminal)) is None:
        raise UserError(f"its process {terminal.pid} has ended")
    panes = await tmux.list_panes(transport, tmux.Server(terminal.tmux_socket, terminal.tmux_program))
    own = [pane for pane in panes if (pane.id, pane.tty) == (terminal.tmux_pane, terminal.tty)]
    if not own:
        raise UserError(f"tmux pane {brief(terminal.tmux_pane)} is not the terminal of its process")
    return min(own, key=lambda pane: int(pane.session[1:])), found  # the oldest session is the user's own


async def listening_pane(transport: Local, terminal: Terminal, engine: Engine) -> tmux.Pane:
    """Keys that the agent does not read are left for the shell, which would run them."""
    pane, found = await find_pane(transport, terminal)
    if not found.in_front:
        raise UserError("its process is suspended or in the background")
    line = engine.command_line
    reads_pane = found.stdin == pane.tty or (line.prompt_on_stdin and _stream_of(terminal.pid, 1) == pane.tty)
    if not reads_pane or set(found.arguments[1:]) & set(line.headless):
        raise UserError("its process does not read from the keyboard")
    return pane


def observe_now(engine: str, config: Config) -> list[Observation]:
    """With a new source, so that nothing comes from a cache."""
    try:
        return load_source(engine, config).observe(SystemProcesses())
    except (OSError, SourceError) as error:
        raise UserError(f"its engine's state cannot be read: {error}") from None
