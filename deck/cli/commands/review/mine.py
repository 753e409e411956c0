import click

from deck.cli.options import json_option
from deck.cli.scope import Scope, scope_options


@click.command("mine")
@scope_options
@click.option("--by", type=click.Choice(["project", "engine", "type"]), help="Mine each of these apart.")
@click.option(
    "--runs", "path", metavar="STEPS", help="List the runs behind a step, or steps joined by '>', instead."
)
@click.option(
    "--top", type=click.IntRange(1, 1000), default=10, show_default=True, help="Rows in each table."
)
@click.option("--profiles", "show_profiles", is_flag=True, help="Show what has been learned from history.")
@click.option("--learn", is_flag=True, help="Add the runs that have ended to the profiles, and stop.")
@json_option
def command(
    scope: Scope, by: str | None, path: str | None, top: int, show_profiles: bool, learn: bool, as_json: bool
) -> None:
    """Find what runs do, in what order, and where the time and money go.

    A step is type:name, such as tool:shell or subagent:Explore. A TARGET may be a folder of AgentFlow traces.

    \b
    Examples:
      deck mine --since 30d --by project
      deck mine --all --runs 'tool:edit > tool:shell'
      deck mine ./traces --json
    """
    from deck.cli.reports import mining as report

    if not learn and not show_profiles:
        report.report(scope, by, path, top, as_json)
    elif scope.targets or scope.hosts or scope.at:
        raise click.UsageError("profiles are of this machine's whole history: give no TARGET, --host or --at")
    else:
        report.profiles(as_json=as_json, quiet=not show_profiles)
