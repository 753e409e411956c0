from collections.abc import Iterator
from dataclasses import replace

import click

from deck.cli.options import json_option
from deck.cli.reports.load import load
from deck.cli.reports.output import Cell, print_json, print_table, problems_json, warn_of
from deck.cli.scope import Scope, scope_options
from deck.model.agent import oldest_first, pinned_first
from deck.model.frame import Frame
from deck.model.status import GLYPHS, Status
from deck.present import units
from deck.present.agent_json import agent_json
from deck.present.labels import cost_of, doing, short_ids, tokens_of
from deck.present.outline import place_of, whole_outline

_COLOURS = {Status.BLOCKED: "yellow", Status.RUNNING: "green", Status.FAILED: "red", Status.DEAD: "red"}


@click.command("ls")
@scope_options
@click.option("--hidden", is_flag=True, help="Also those that you hid. The JSON always has them.")
@json_option
def command(scope: Scope, hidden: bool, as_json: bool) -> None:
    """Print the tree of agents.

    A TARGET is an agent's id, a unique prefix of its native id, or a file or folder. A `~` after a
    status marks it as inferred.

    \b
    Examples:
      deck ls
      deck ls --since 7d --json
    """
    loaded = load(replace(scope, or_pinned=True), summaries=True)
    frame, problems = loaded.frame, loaded.fleet.problems()
    if as_json:
        print_json(agents=[agent_json(agent) for agent in frame.agents()], problems=problems_json(problems))
    elif frame.roots:
        header = ("", "AGENT", "PROJECT", "ID", "MODEL", "NOW", "TOKENS", "COST", "LAST")
        shown = frame if hidden or scope.targets else frame.only(lambda root: not root.is_hidden)
        print_table(header, _rows(shown), right=(6, 7, 8), shrink=(1, 2, 4, 5), leave=(4, 6, 8, 7, 5, 2))
        if count := len(frame.roots) - len(shown.roots):
            click.echo(f"{count} hidden. Add --hidden to list all.", err=True)
    else:
        click.echo("No agents in this range. Try `deck ls --all`, or `deck doctor`.", err=True)
    warn_of(problems)


def _rows(frame: Frame) -> Iterator[list[Cell]]:
    short = short_ids(frame.agents())
    for row in whole_outline(pinned_first(oldest_first(frame.roots))):
        agent, totals = row.agent, row.agent.subtree
        yield [
            (GLYPHS[agent.status] + ("" if agent.certain else "~"), _COLOURS.get(agent.status, "")),
            f"{row.guide} {agent.label}" if row.guide else agent.label,
            "" if agent.parent and row.guide and agent.host == agent.parent.host else place_of(agent),
            short[agent.id],
            units.badge(agent.state.model),
            doing(agent),
            tokens_of(totals, agent),
            cost_of(totals),
            units.age(frame.clock - totals.updated) if totals.updated else "",
        ]
