import sys

import click

from deck.cli.options import json_option
from deck.cli.scope import Scope, scope_options


def _answer_hook(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from deck.analysis.guards.hook import answer

        click.echo(answer(sys.stdin.buffer), nl=False)
        context.exit()


@click.command("check")
@scope_options
@click.option(
    "--dismiss", multiple=True, metavar="ID", help="Dismiss this alert, or `all` in range. Repeatable."
)
@click.option(
    "--restore", multiple=True, metavar="ID", help="Undo a dismissal, or `all` in range. Repeatable."
)
@click.option("--dismissed", is_flag=True, help="List dismissed alerts too.")
@click.option(
    "--notify", is_flag=True, help="Run guards.on_alert for each alert that it has not been run for."
)
@click.option(
    "--hook", is_flag=True, is_eager=True, expose_value=False, callback=_answer_hook,
    help="Answer a Claude Code PreToolUse hook: refuse the next call of a run that is over a limit.",
)  # fmt: skip
@click.option("--hook-settings", is_flag=True, help="Print the settings that turn that hook on.")
@json_option
def command(
    scope: Scope,
    dismiss: tuple[str, ...],
    restore: tuple[str, ...],
    dismissed: bool,
    notify: bool,
    hook_settings: bool,
    as_json: bool,
) -> None:
    """List the guards' alerts, and exit 1 if there are any or a host cannot be read.

    Guards find hangs, loops, spawn explosions, silent failures, stale pid files, orphan processes,
    drift, bottlenecks, missed heartbeats, spent budgets, full contexts and usage limits.

    \b
    Examples:
      deck check
      deck check --since 7d --json
      deck check --dismiss 3fa9c1
    """
    if hook_settings:
        from deck.cli.reports.hook_settings import print_hook_settings
        from deck.sources.live.hook import tool_hook

        print_hook_settings(tool_hook(), "check")
        return
    from deck.cli.reports import alerts as report

    if dismiss or restore:
        report.change_dismissals(scope, dismiss, restore)
    elif report.report(scope, dismissed=dismissed, notify=notify, as_json=as_json):
        raise SystemExit(1)
