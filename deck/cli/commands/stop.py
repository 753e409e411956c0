import click


@click.command("stop")
@click.argument("names", nargs=-1, required=True, metavar="AGENT...")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--host", "hosts", multiple=True, metavar="NAME", help="This host too, over SSH. Repeatable.")
@click.option("--read-only", is_flag=True, help="Stop nothing.")
def command(names: tuple[str, ...], yes: bool, hosts: tuple[str, ...], read_only: bool) -> None:
    """Interrupt an agent, and end its process and all below it. It names them, and asks first.

    \b
    Examples:
      deck stop 3f2a91
      deck stop 3f2a91 77c0de --yes
    """
    import asyncio

    from deck.cli.reports.launches import with_agents
    from deck.control.lifecycle import Lifecycle
    from deck.model.agent import Agent
    from deck.model.problems import UserError
    from deck.model.text import brief

    async def stop(lifecycle: Lifecycle, agents: list[Agent]) -> None:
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
        if not (yes or click.confirm("Stop?", err=True)):
            raise click.Abort
        results = await asyncio.gather(*map(lifecycle.stop, plans.values()), return_exceptions=True)
        failures = []
        for agent_id, result in zip(plans, results, strict=True):
            if isinstance(result, UserError):
                failures.append(f"{brief(agent_id)}: {result}")
            elif isinstance(result, BaseException):
                raise result
            else:
                click.echo(f"Stopped {brief(agent_id)}.")
        if failures:
            raise UserError("\n".join(failures))

    with_agents(names, hosts, stop, read_only=read_only)
