import click

from deck.analysis.brief import Brief
from deck.cli.options import json_option
from deck.cli.reports.inbox import load_inbox
from deck.cli.reports.load import load
from deck.cli.reports.output import print_json, warn_of
from deck.cli.scope import Scope, scope_options


@click.command("brief")
@scope_options
@json_option
def command(scope: Scope, as_json: bool) -> None:
    """Print the 24-hour check-in, in Markdown.

    It says what is stuck on you, failed, went silent, was refused or finished, and what that day cost.

    \b
    Examples:
      deck brief
      deck brief --since 7d > week.md
    """
    loaded = load(scope)
    brief = Brief.of(loaded.fleet, loaded.frame, scope.since, loaded.links, load_inbox(loaded))
    if as_json:
        print_json(**brief.as_json())
    else:
        click.echo(brief.markdown())
    warn_of(loaded.fleet.problems())
