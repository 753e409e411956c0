"""Chooses what to attach to: the agent's tmux pane, else the engine's own way to join, else a shell."""

import asyncio
import os
import socket
from dataclasses import dataclass, replace
from enum import Enum

from deck.control import tmux
from deck.control.occupant import find_pane
from deck.hosts.hosts import Hosts
from deck.hosts.transport import Transport, run
from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.observations import LIVING, Presence, Terminal
from deck.model.origin import LOCAL
from deck.model.problems import UserError
from deck.model.text import brief
from deck.present.targets import FILE
from deck.sources.live.processes import tmux_program
from deck.sources.live.terminal import command_for
from deck.sources.registry import description_of

_SHELL = 'cd "${1:-$HOME}" && exec "${SHELL:-/bin/sh}" -l'
# Over SSH a command lacks the PATH of a login, which is where engines tend to be.
_ENGINE = """cd "${1:-$HOME}" || exit; shift
command -v "$1" >/dev/null || PATH=$PATH:$("${SHELL:-/bin/sh}" -lc 'printenv PATH' </dev/null | tail -n 1)
exec "$@"
"""
# EDITOR is set where a new terminal would find it, and may hold arguments. csh takes `-l` only by itself.
_EDITOR = """cd "${1:-$HOME}" || exit
case $SHELL in *csh) login= ;; *) login=-l ;; esac
exec "${SHELL:-/bin/sh}" $login -i -c "exec /bin/sh -c 'eval \\"exec \\${EDITOR:-\\${VISUAL:-vi}} .\\"'"
"""


class AttachKind(Enum):
    PANE = "pane"
    JOIN = "join"
    RESUME = "resume"  # starts a process, so the user is asked first
    SHELL = "shell"
    EDITOR = "editor"


@dataclass(frozen=True)
class AgentLocation:
    """Where an agent can be reached, as far as the fleet knows."""

    owner: Agent  # whose conversation the terminal shows: a subagent's root
    host: str
    transport: Transport
    terminal: Terminal | None
    cwd: str  # not cleaned

    @property
    def conversation(self) -> str:
        """The owner, as its source names it in an `Observation`."""
        return self.owner.seen.agent if self.owner.seen else self.owner.id

    @property
    def has_pane(self) -> bool:
        one = self.terminal
        return bool(one and one.pid > 0 and one.tty and one.tmux_pane and _is_path(one.tmux_socket))

    @property
    def where(self) -> str:
        return f"{LOCAL} ({socket.gethostname()})" if self.host == LOCAL else self.host


@dataclass(frozen=True)
class AttachTarget:
    location: AgentLocation
    kind: AttachKind
    pane: tmux.Pane | None = None
    command: tuple[str, ...] = ()
    cwd: str = ""  # it exists. Empty for the home folder
    remark: str = ""  # why it is not the agent's own pane
    has_tmux: bool = False  # so a resumed session gets a window of its own, and outlives deck

    @property
    def argv(self) -> list[str]:
        script = _EDITOR if self.kind is AttachKind.EDITOR else _ENGINE if self.command else _SHELL
        return ["/bin/sh", "-c", script, "deck", self.cwd, *self.command]

    @property
    def titles(self) -> list[str]:
        """From the fullest to the barest."""
        host, where = self.location.host, self.location.where
        if self.pane:
            return [f"tmux pane {self.pane.id} ({self.pane.name}) on {where}", f"{self.pane.id} on {host}"]
        if self.command:
            return [f"{' '.join(self.command)} on {where}", f"{' '.join(self.command[:2])} on {host}"]
        what = "an editor" if self.kind is AttachKind.EDITOR else "a shell"
        return [f"{what} in {brief(self.cwd) or '~'} on {where}", f"{what} on {host}"]

    @property
    def question(self) -> str:
        """To be answered before resuming."""
        label = brief(self.location.owner.label, 60)
        limit = "" if self.has_tmux else " There is no tmux there, so it ends when you close it."
        return f"{label}: {self.remark}. Start a new one, {self.titles[0]}?{limit}"

    def check_allowed(self, *, read_only: bool) -> None:
        if read_only and self.kind in (AttachKind.RESUME, AttachKind.SHELL):
            raise UserError(f"{self.remark}, and a read-only deck starts nothing")

    def as_shell(self) -> "AttachTarget":
        return replace(self, kind=AttachKind.SHELL, command=())


def locate_agent(agent: Agent, fleet: Fleet, hosts: Hosts | None) -> AgentLocation:
    """`agent` is from a live frame."""
    line = agent.lineage()
    origins = [origin for one in line for origin in fleet.origins_of(one.id)]
    if hosts is None or any(origin.engine == FILE for origin in origins):
        raise UserError("this agent is from a file, so it has no terminal")
    # The nearest process, unless it has no screen and an ancestor's has.
    living = [one for one in reversed(line) if one.terminal]
    holder = next((one for one in living if _has_screen(one.terminal)), living[0] if living else None)
    owner = next(one for one in line if holder is None or one.terminal == holder.terminal)
    if holder and holder.seen:
        # The host that saw the process, whatever any record claims.
        host, terminal = holder.seen.host, holder.terminal
        if all(seen.terminal != terminal for seen in fleet.observations.current(host)):
            raise UserError("this agent's process was recorded, not seen, so it has no terminal")
    else:
        host, terminal = agent.host, None
        if host == socket.gethostname() and host not in hosts.connections:
            host = LOCAL
    transport = hosts.transport(host)
    if agent.stale:
        raise UserError(f"{host} is out of reach")
    return AgentLocation(owner, host, transport, terminal, agent.raw_cwd or owner.raw_cwd)


def _has_screen(terminal: Terminal | None) -> bool:
    return bool(terminal and (terminal.job or (terminal.tty and terminal.tmux_pane)))


def _is_path(text: str) -> bool:
    return text.startswith("/") and "\0" not in text


async def _pane_of(location: AgentLocation) -> tmux.Pane:
    if location.terminal is None or not location.has_pane:
        raise UserError(
            "it does not run in a tmux pane" if location.terminal else "no process of it is in sight"
        )
    pane, _ = await find_pane(location.transport, location.terminal)
    return pane


async def find_attach_target(location: AgentLocation) -> AttachTarget:
    try:
        return AttachTarget(location, AttachKind.PANE, await _pane_of(location))
    except UserError as error:
        remark = str(error)
    owner = location.owner
    engine = (await asyncio.to_thread(description_of, owner.engine)).command_line  # it imports the source
    kind = AttachKind.JOIN
    command = command_for(engine.join, location.terminal.job if location.terminal else "")
    # A second process on a session that is running would fork it.
    may_run = location.terminal or (owner.seen and owner.seen.presence in (*LIVING, Presence.FOREIGN))
    if not may_run and not owner.placeholder:
        kind, command = AttachKind.RESUME, command_for(engine.resume, owner.native_id)
    cwd = owner.raw_cwd if command else location.cwd
    if not await _is_folder(location, cwd):
        remark += f", and {brief(cwd)} is not a folder there" if cwd else ""
        cwd, command = "", command if kind is AttachKind.JOIN else ()
    kind = kind if command else AttachKind.SHELL
    has_tmux = (
        kind is AttachKind.RESUME and not (await run(location.transport, ["tmux", "-V"], timeout=10)).status
    )
    return AttachTarget(location, kind, None, command, cwd, remark, has_tmux)


async def folder_target(location: AgentLocation, kind: AttachKind) -> AttachTarget:
    """A shell or an editor in the agent's folder."""
    if not await _is_folder(location, location.cwd):
        raise UserError(
            f"{brief(location.cwd)} is not a folder there" if location.cwd else "it names no folder"
        )
    return AttachTarget(location, kind, cwd=location.cwd)


async def _is_folder(location: AgentLocation, path: str) -> bool:
    return _is_path(path) and not (await run(location.transport, ["test", "-d", path], timeout=10)).status


def own_pane() -> tuple[tmux.Server, str]:
    """The server and pane in which deck runs, if it runs in tmux."""
    variable = os.environ.get("TMUX", "")
    return tmux.Server(variable.rsplit(",", 2)[0], tmux_program(variable)), os.environ.get("TMUX_PANE", "")


async def move_focus(target: AttachTarget, *, only_from_side: bool) -> bool:
    """If deck is in the pane's own server, take the user there. False if it is not, or is no side pane."""
    (server, own_id), pane, transport = own_pane(), target.pane, target.location.transport
    if not (pane and server.socket and target.location.host == LOCAL):
        return False
    if os.path.realpath(server.socket) != os.path.realpath(pane.server.socket):
        return False
    panes = await tmux.list_panes(transport, server)
    homes = [one for one in panes if one.id == own_id and os.isatty(0) and one.tty == os.ttyname(0)]
    if not homes or (only_from_side and not homes[0].beside_others):
        return False
    # Of the sessions that show deck, the one that the user is looking at.
    watched = [(home, await tmux.list_clients(transport, server, home.session)) for home in homes]
    home, clients = next((pair for pair in watched if pair[1]), watched[0])
    shared = any((one.id, one.session) == (pane.id, home.session) for one in panes)
    address = f"{home.session if shared else pane.session}:{pane.window}.{pane.id}"
    words = ["select-window", "-t", address, ";", "select-pane", "-t", address]
    if clients and not shared:
        words += [";", "switch-client", "-E", "-c", clients[0][0], "-t", address]
    await tmux.ask(transport, server, *words)
    if clients and pane.window != home.window:  # deck is out of sight, so only tmux can say this
        way_back = await tmux.keys_for(transport, home, "last-window" if shared else "switch-client -l")
        await tmux.show_message(transport, home, clients[0][0], f"To go back to deck: {way_back}")
    return True
