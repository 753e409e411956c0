import click

from deck.cli.options import host_option, json_option


@click.command("resume")
@click.argument("name", metavar="AGENT")
@click.argument("prompt", nargs=-1, metavar="[-- PROMPT]")
@click.option("--fork", is_flag=True, help="Open a copy of the session, which may be running.")
@click.option("--name", "new_name", default="", help="What to call it from now on.")
@host_option
@click.option("--read-only", is_flag=True, help="Start nothing.")
@json_option
def command(
    name: str,
    prompt: tuple[str, ...],
    fork: bool,
    new_name: str,
    hosts: tuple[str, ...],
    read_only: bool,
    as_json: bool,
) -> None:
    """Resume a session that has ended, in a tmux window that outlives deck.

    A PROMPT of `-` is read from stdin.

    \b
    Examples:
      deck resume 3f2a91
      deck resume 3f2a91 --fork -- 'Try it without the cache'
    """
    from deck.cli.prompt_argument import read_prompt
    from deck.cli.reports.launches import print_start
    from deck.cli.reports.named_agents import with_agents
    from deck.control.launch.launches import LONGEST_PROMPT
    from deck.control.lifecycle import Lifecycle
    from deck.hosts.hosts import Hosts
    from deck.model.agent import Agent
    from deck.model.fleet import Fleet

    text = read_prompt(prompt, LONGEST_PROMPT)

    async def resume(fleet: Fleet, reached: Hosts, agents: list[Agent]) -> None:
        lifecycle = Lifecycle(fleet, reached, read_only=read_only)
        host, _ = lifecycle.resumption(agents[0], fork=fork)
        starting = lifecycle.resume(agents[0], fork=fork, prompt=text, name=new_name)
        await print_start(host, starting, as_json=as_json)

    with_agents((name,), hosts, resume)
