import click

from deck.analysis.health import Health
from deck.cli.options import json_option
from deck.cli.reports.inbox import is_default_range, load_inbox, reaching_back
from deck.cli.reports.load import load
from deck.cli.reports.output import print_json, print_table, warn_of
from deck.cli.scope import Scope, scope_options
from deck.model.text import clean
from deck.present import units


@click.command("health")
@scope_options
@json_option
@click.option("--line", is_flag=True, help="Print one short line, for a status bar.")
def command(scope: Scope, as_json: bool, line: bool) -> None:
    """Count who is active, who needs you and who failed, with their spend. No server is needed.

    \b
    Examples:
      deck health --json
      tmux set -g status-right '#(deck health --line)'
    """
    if as_json and line:
        raise click.UsageError("give --json or --line, not both")
    wider = reaching_back(scope) if is_default_range() else scope  # as `deck inbox` does
    loaded = load(wider, summaries=True)
    frame = loaded.frame.since(scope.since) if wider.since < scope.since else loaded.frame
    health = Health.of(frame, loaded.links, load_inbox(loaded))
    if line:
        click.echo(health.line())
        return
    if as_json:
        print_json(**health.as_json())
    else:
        _print(health)
    warn_of(loaded.fleet.problems())


def _print(health: Health) -> None:
    summary, counted = health.as_json(), ("agents", "active", "needs_you", "failed")
    rows = [*summary["hosts"], {**summary, "name": "all"}][: 1 if len(summary["hosts"]) == 1 else None]
    print_table(
        ("HOST", "AGENTS", "ACTIVE", "NEED YOU", "FAILED"),
        ([row["name"], *("?" if row.get("up") is False else f"{row[n]:,}" for n in counted)] for row in rows),
        right=(1, 2, 3, 4),
    )
    click.echo(
        f"\n{units.count(health.tokens.total)} tokens, {units.dollars(health.cost, health.unpriced_tokens)}"
    )
    click.echo(f"Inbox: {health.to_answer:,} to answer, {health.to_review:,} to review")
    for host in health.down:
        click.echo(clean(f"{host} is down: {health.links[host]}"))
