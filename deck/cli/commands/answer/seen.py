import time
from contextlib import closing

import click

from deck.cli.options import host_option
from deck.cli.reports.inbox import load_inbox, reaching_back
from deck.cli.reports.load import load
from deck.cli.reports.output import warn_of
from deck.cli.scope import make_scope
from deck.cli.times import When, WhenType
from deck.config.seen import SeenStore
from deck.model.problems import UserError
from deck.present.inbox import marks_for
from deck.present.units import plural


@click.command("seen")
@click.argument("agents", nargs=-1, metavar="[AGENT]...")
@click.option("--all", "everything", is_flag=True, help="All that `deck inbox` lists, except prompts.")
@click.option("--undo", is_flag=True, help="Mark the agents' work as unseen.")
@click.option("--since", type=WhenType(), help="With --all, how far back to look.")
@host_option
def command(
    agents: tuple[str, ...], everything: bool, undo: bool, since: When | None, hosts: tuple[str, ...]
) -> None:
    """Mark finished work as seen, which takes it out of the inbox of every deck on this machine.

    \b
    Examples:
      deck seen 3f2a91
      deck seen --all
    """
    if bool(agents) == everything:
        raise click.UsageError("name some agents, or give --all")
    if undo and everything:
        raise click.UsageError("--undo needs the agents' names")
    scope = make_scope(agents, since, hosts=hosts)
    loaded = load(scope if since else reaching_back(scope), summaries=True)
    if loaded.opened.recordings:
        raise UserError("the agents of a scene or a trace cannot be marked")
    inbox = load_inbox(loaded)
    named = (inbox.item_of(root.id) for root in loaded.frame.roots)
    items = inbox.to_review if everything else list(filter(None, named))
    if blocked := [item.agent.id for item in items if not item.can_be_seen]:
        raise UserError(f"{blocked[0]} waits for an answer, so nothing was marked. See `deck inbox`")
    with closing(SeenStore()) as store:
        store.write(marks_for(items, seen=not undo), time.time())
    click.echo(f"Marked {plural(len(items), 'item')} as {'unseen' if undo else 'seen'}.")
    warn_of(loaded.fleet.problems())
