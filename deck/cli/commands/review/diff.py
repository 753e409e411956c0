import time
from math import inf

import click

from deck.cli.reports.agent_reader import BodyReader, agent_options
from deck.cli.reports.output import warn, warn_of
from deck.cli.times import When, WhenType
from deck.hosts.diffs import fetch_diff
from deck.model.agent import Agent
from deck.model.problems import UserError
from deck.present.review.diff import Turn, changed_files, checkout_files, turns_of, unified_diff
from deck.present.units import plural


@click.command("diff")
@agent_options
@click.option("--turn", type=int, metavar="N", help="Only that turn. The first is 1, and the last is -1.")
@click.option("--since", type=WhenType(), help="Only since a time, or a span such as 2h.")
@click.option("--subtree", is_flag=True, help="Also its descendants' changes.")
@click.option(
    "--git", is_flag=True, help="Git's diff of its whole checkout instead, whoever made the changes."
)
async def command(
    agent: Agent, reader: BodyReader, turn: int | None, since: When | None, subtree: bool, git: bool
) -> None:
    """Print an agent's changes as a unified diff.

    They come from its own record, one patch for each edit. Most edits that shell commands made are not
    in it, and `--git` shows those too.

    \b
    Examples:
      deck diff 3f2a91
      deck diff 3f2a91 --turn -1 --subtree
      deck diff 3f2a91 --git
    """
    loaded = reader.loaded
    if git and (turn is not None or since or subtree or loaded.frame.t < inf):
        raise click.UsageError("--git shows the checkout as it is now, so it takes no turn, time or subtree")
    if git:
        diff = await reader.checkout_diff(agent)
        files, folder = checkout_files(diff), diff.root
        base = f"commit {diff.head[:7]}" if diff.head else "an empty repository"
        warn(f"all of {diff.root} against {base}, whoever changed it")
    else:
        now = min(loaded.frame.t, loaded.opened.clock(time.time()))
        start = -inf if since is None else since.before(now)
        chosen = None if turn is None else _turn(agent, turn)
        changed = changed_files(agent, subtree=subtree, turn=chosen, since=start)
        files, folder = await fetch_diff(loaded.fleet, reader.fetch, changed), agent.cwd
        if not subtree and len(changed_files(agent, subtree=True, turn=chosen, since=start)) > len(changed):
            warn("its descendants changed other files. See them with --subtree")
    if files:
        click.echo("\n".join(unified_diff(files, folder)))
    else:
        warn("no changes" if git else "no changes are recorded")
    warn_of(loaded.fleet.problems())


def _turn(agent: Agent, number: int) -> Turn:
    turns = turns_of(agent)
    if not 1 <= abs(number) <= len(turns):
        raise UserError(f"there is no turn {number}: it has {plural(len(turns), 'turn')}")
    return turns[number - 1 if number > 0 else number]
