import os

import click

from deck.cli.options import json_option


@click.command("new")
@click.argument("engine")
@click.argument("prompt", nargs=-1, metavar="[-- PROMPT]")
@click.option("--in", "folder", metavar="DIR", help="Where it works. [default: here; on a host, its home]")
@click.option("--host", default="local", metavar="NAME", help="Start it on this host, over SSH.")
@click.option("--worktree", default="", metavar="NAME", help="In a new git worktree, on a new branch.")
@click.option("--name", default="", help="What to call it.")
@click.option("--read-only", is_flag=True, help="Start nothing.")
@json_option
def command(
    engine: str,
    prompt: tuple[str, ...],
    folder: str | None,
    host: str,
    worktree: str,
    name: str,
    read_only: bool,
    as_json: bool,
) -> None:
    """Start an agent in a tmux window that outlives deck. A PROMPT of `-` is read from stdin.

    \b
    Examples:
      deck new claude -- 'Fix the rounding in cart.py'
      deck new codex --host build-box --in '~/shop' --worktree totals --name Totals -- 'Round once'
    """
    import asyncio

    from deck.cli.prompt_argument import read_prompt
    from deck.cli.reports.launches import connected_to, print_start
    from deck.config.file import Config, suggest
    from deck.control.launch.launches import LONGEST_PROMPT, Launch
    from deck.control.lifecycle import Lifecycle
    from deck.model.fleet import Fleet
    from deck.model.origin import LOCAL
    from deck.model.problems import UserError
    from deck.sources.registry import source_points

    config, fleet = Config.load(), Fleet()
    if engine not in (engines := [point.name for point in source_points(config)]):
        raise UserError(f"no such engine as {engine!r}. {suggest(engine, engines)}")
    place = os.path.abspath(os.path.expanduser(folder or ".")) if host == LOCAL else folder or "~"
    text = read_prompt(prompt, LONGEST_PROMPT)
    launch = Launch(engine=engine, folder=place, prompt=text, name=name, worktree=worktree)

    async def start() -> None:
        async with connected_to(host, fleet, config) as hosts:
            lifecycle = Lifecycle(fleet, hosts, read_only=read_only)
            await print_start(host, lifecycle.start(host, launch), as_json=as_json)

    asyncio.run(start())
