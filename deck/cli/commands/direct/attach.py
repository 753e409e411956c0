import sys
from typing import TYPE_CHECKING

import click

from deck.cli.reports.output import warn
from deck.cli.scope import make_scope
from deck.model.problems import UserError

if TYPE_CHECKING:
    from deck.control.attach_target import AgentLocation
    from deck.control.lifecycle import Lifecycle
    from deck.hosts.hosts import Hosts


@click.command("attach")
@click.argument("agent")
@click.option("--host", "names", multiple=True, metavar="NAME", help="Look on this host too. Repeatable.")
@click.option("--read-only", is_flag=True, help="Look, but type nothing.")
def command(agent: str, names: tuple[str, ...], read_only: bool) -> None:
    """Open an agent's terminal on the whole screen. ctrl+] leaves it.

    AGENT is an id, or a prefix of a native id. You get its tmux pane; else the engine's own way to join it;
    else a shell in its working folder.

    \b
    Example:
      deck attach 3f2a --host build-box
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise click.UsageError("attaching needs a terminal")
    import asyncio
    import gc

    from deck.cli.reports.load import load
    from deck.cli.ssh_questions import terminal_ask
    from deck.control.attach_target import locate_agent
    from deck.control.lifecycle import Lifecycle
    from deck.hosts.hosts import Hosts

    scope = make_scope((agent,), hosts=names)
    loaded = load(scope)
    gc.enable()
    if loaded.opened.mock:
        raise UserError("mock agents have no terminal")
    if len(loaded.frame.roots) != 1:
        raise UserError(f"{agent} holds {len(loaded.frame.roots)} agents. Name one by its id: see `deck ls`")
    hosts = Hosts(loaded.fleet, loaded.config, scope.watch, lambda: None, names=names, ask=terminal_ask())
    location = locate_agent(loaded.frame.roots[0], loaded.fleet, hosts)
    sys.exit(
        asyncio.run(_attach(location, hosts, Lifecycle(loaded.fleet, hosts, read_only=read_only), read_only))
    )


async def _attach(location: "AgentLocation", hosts: "Hosts", lifecycle: "Lifecycle", read_only: bool) -> int:
    from deck.control.attach_target import AttachKind, find_attach_target, move_focus
    from deck.control.full_screen import Ended, take_over

    try:
        attach_to = await find_attach_target(location)
        if await move_focus(attach_to, only_from_side=False):
            return 0
        attach_to.check_allowed(read_only=read_only)
        if attach_to.kind is AttachKind.RESUME and not click.confirm(
            f"{attach_to.question} (No gives a shell.)", err=True
        ):
            attach_to = attach_to.as_shell()
        if attach_to.kind is AttachKind.SHELL:
            warn(f"only a shell: {attach_to.remark}")
        resumes = attach_to.kind is AttachKind.RESUME
        needed = [one for one in hosts.remote if resumes and one.host == location.host]
        async with hosts.connected(needed):
            if resumes:
                attach_to = await lifecycle.resume_to_attach(attach_to)
                if await move_focus(attach_to, only_from_side=False):
                    return 0
            return int(await take_over(attach_to, read_only=read_only) != 0)
    except Ended as ended:
        return ended.status
    finally:
        hosts.close()
