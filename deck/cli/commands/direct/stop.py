import click

from deck.cli.options import host_option, yes_option


@click.command("stop")
@click.argument("names", nargs=-1, required=True, metavar="AGENT...")
@yes_option
@host_option
@click.option("--read-only", is_flag=True, help="Stop nothing.")
def command(names: tuple[str, ...], yes: bool, hosts: tuple[str, ...], read_only: bool) -> None:
    """Interrupt an agent, and end its process and all below it. It names them, and asks first.

    \b
    Examples:
      deck stop 3f2a91
      deck stop 3f2a91 77c0de --yes
    """
    import asyncio

    from deck.cli.reports.named_agents import with_agents
    from deck.cli.reports.output import confirm
    from deck.control.lifecycle import Lifecycle
    from deck.hosts.hosts import Hosts
    from deck.model.agent import Agent
    from deck.model.fleet import Fleet
    from deck.model.problems import UserError
    from deck.model.prompts import Unconfirmed
    from deck.model.text import brief

    async def stop(fleet: Fleet, reached: Hosts, agents: list[Agent]) -> None:
        lifecycle = Lifecycle(fleet, reached, read_only=read_only)
        plans = {}
        for agent in agents:
            try:
                plan = await lifecycle.plan_stop(agent)
            except UserError as error:
                raise UserError(f"nothing was stopped. {brief(agent.label, 60)}: {error}") from None
            plans[plan.location.owner.id] = plan
        for plan in plans.values():
            click.echo(plan.describe(), err=True)
        if yes and any(plan.inferred and plan.plan.processes for plan in plans.values()):
            raise UserError("nothing was stopped: an inferred process needs your answer, so leave out --yes")
        confirm("Stop?", yes=yes)
        results = await asyncio.gather(*map(lifecycle.stop, plans.values()), return_exceptions=True)
        failures = []
        for agent_id, result in zip(plans, results, strict=True):
            if isinstance(result, UserError):
                outcome = "may not have stopped" if isinstance(result, Unconfirmed) else "was not stopped"
                failures.append(f"{brief(agent_id)} {outcome}: {result}")
            elif isinstance(result, BaseException):
                raise result
            else:
                click.echo(f"Stopped {brief(agent_id)}.")
        if failures:
            raise UserError("\n".join(failures))

    with_agents(names, hosts, stop)
