from typing import TYPE_CHECKING

import click

from deck.cli.reports.inbox import load_inbox
from deck.cli.reports.load import LoadedFleet, load
from deck.cli.reports.output import print_json, print_table, warn_of
from deck.cli.scope import Scope, json_option, scope_options
from deck.present import units
from deck.present.inbox_items import Item, item_json
from deck.present.labels import short_ids
from deck.present.outline import place_of

if TYPE_CHECKING:
    from deck.hosts.hosts import Hosts


@click.command("inbox")
@scope_options
@json_option
@click.option("--seen", is_flag=True, help="List what you have seen instead.")
def command(scope: Scope, as_json: bool, seen: bool) -> None:
    """List what waits for you, most urgent first: prompts, questions, failures and finished work.

    \b
    Examples:
      deck inbox
      deck inbox --since 7d --json
    """
    offered: dict[str, tuple[str, ...]] = {}

    async def ask_hosts(loaded: LoadedFleet, hosts: "Hosts | None") -> None:
        if asking := [agent for agent in loaded.frame.agents() if agent.asks]:
            from deck.cli.reports.answers import read_prompts

            prompts = await read_prompts(loaded, hosts, asking)
            offered.update({name: prompt.offered for name, prompt in prompts.items()})

    loaded = load(scope, while_connected=ask_hosts if as_json and scope.at is None else None)
    inbox = load_inbox(loaded, begin=True)
    items = inbox.seen if seen else inbox.items
    if as_json:
        print_json(items=[item_json(item, offered.get(item.id)) for item in items])
    elif items:
        _print(items, loaded.frame.clock)
    else:
        click.echo("Nothing is marked as seen." if seen else "Nothing waits for you.")
    warn_of(loaded.fleet.problems())


def _print(items: list[Item], clock: float) -> None:
    ids = short_ids(item.agent for item in items)
    rows = (
        [
            item.id,
            item.kind if item.certain else f"{item.kind} ~",
            units.age(clock - item.since) if item.since else "?",
            ids[item.agent.id],
            item.agent.label,
            place_of(item.agent),
            item.text,
        ]
        for item in items
    )
    header = ("ITEM", "KIND", "AGE", "AGENT", "LABEL", "PROJECT", "WHAT")
    print_table(header, rows, right=(2,), shrink=(4, 5, 6), leave=(5, 3))
