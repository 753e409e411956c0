import click

from deck.cli.options import host_option, yes_option
from deck.cli.scope import make_scope

MOST_NAMED = 20


@click.command("forget")
@click.argument("target")
@yes_option
@host_option
def command(target: str, yes: bool, hosts: tuple[str, ...]) -> None:
    """Delete all that deck holds of a session, on every host. It names the session, and asks first.

    That is its copy in the archive, its spend, its name, marks and remarks, and the caches. TARGET is an
    agent's id, a unique prefix of its native id, or a file or folder. The engine's own files stay.

    \b
    Examples:
      deck forget 3f2a91
      deck forget 3f2a91 --yes
    """
    import asyncio

    asyncio.run(_forget(make_scope((target,), hosts=hosts).targets[0], hosts, yes=yes))


async def _forget(target: str, hosts: tuple[str, ...], *, yes: bool) -> None:
    from deck.cli.reports.output import confirm
    from deck.cli.reports.sessions import connected_for, describe
    from deck.control.requests import FindSpend, Forget
    from deck.model.events import BUS
    from deck.model.problems import UserError
    from deck.model.text import brief
    from deck.present.targets import find

    async with connected_for(target, hosts) as found:
        failures = [f"{host} could not be reached: {why}" for host, why in found.links.items() if why]
        reached = [host for host, why in found.links.items() if not why]
        roots = {agent.root.id: agent.root for agent in find(found.frame, found.fleet, target)}
        agents = {agent.id for root in roots.values() for agent in root.walk()}
        sessions = {name: describe(root) for name, root in roots.items()}
        # The ledger also knows agents whose transcripts are gone.
        for host in reached:
            spent = (await found.driver.ask(host, FindSpend(list(roots) or [target]))).spenders
            for name, below in spent.items():
                sessions.setdefault(name, f"{brief(name)}, of which only its spend is left")
                agents.update(below)
        if not sessions:
            raise UserError("\n".join([f"deck holds nothing of {target}", *failures]))
        if len(sessions) > 1 and not target.startswith("/"):
            raise UserError(f"{target} could be {', '.join(list(sessions)[:5])}. Type more of it")
        for line in list(sessions.values())[:MOST_NAMED]:
            click.echo(line, err=True)
        if len(sessions) > MOST_NAMED:
            click.echo(f"and {len(sessions) - MOST_NAMED} more", err=True)
        question = f"Delete all that deck holds of this on {', '.join(reached)}? It cannot be undone"
        confirm(question, yes=yes)
        origins = found.origins_of(roots.values())
        keys = sorted({(origin.engine, origin.name) for origin in origins})
        for host in reached:
            try:
                await found.driver.ask(host, Forget(sorted(agents), keys))
                click.echo(f"Forgotten on {host}.")
            except UserError as error:
                failures.append(f"{host} may still hold some of it: {error}")
    if any(origin.engine != BUS for origin in origins):
        click.echo("If its engine still has it, deck will read it again: delete it there first.", err=True)
    if any(name.startswith(f"{BUS}:") for name in agents):
        failures.append("what it reported stays in the spool: see `deck spool --prune`")
    if failures:
        raise UserError("\n".join(failures))
