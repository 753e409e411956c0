from typing import TYPE_CHECKING, Any

import click

from deck.cli.options import json_option
from deck.cli.reports.inbox import is_default_range, load_inbox, note_cleared, reaching_back
from deck.cli.reports.load import LoadedFleet, load
from deck.cli.reports.output import print_json, print_table, warn_of
from deck.cli.scope import Scope, scope_options
from deck.model.prompts import Prompt
from deck.model.text import brief
from deck.present import units
from deck.present.inbox_items import InboxItem, item_json
from deck.present.labels import short_ids
from deck.present.outline import place_of
from deck.present.prompts import prompt_text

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
    prompts: dict[str, Prompt] = {}

    async def ask_hosts(loaded: LoadedFleet, hosts: "Hosts | None") -> None:
        if asking := [agent for agent in loaded.frame.agents() if agent.asks]:
            from deck.cli.reports.answers import read_prompts

            prompts.update(await read_prompts(loaded, hosts, asking))

    is_default = is_default_range()
    scope = reaching_back(scope) if is_default else scope
    loaded = load(scope, while_connected=ask_hosts if scope.at is None else None, summaries=True)
    inbox = load_inbox(loaded, begin=True)
    if is_default:
        note_cleared(inbox, loaded)
    items = inbox.seen if seen else inbox.items
    items = [_as_asked(item, prompts.get(item.id)) for item in items]
    if as_json:
        print_json(items=[_json_of(item, prompts.get(item.id)) for item in items])
    elif items:
        _print(items, loaded.frame.clock)
    else:
        click.echo("Nothing is marked as seen." if seen else "Nothing waits for you.")
    warn_of(loaded.fleet.problems())


def _as_asked(item: InboxItem, prompt: Prompt | None) -> InboxItem:
    """A script's call may not say which of its commands asks."""
    if prompt and prompt.command:
        return item._replace(text=brief(f"{prompt.tool} {prompt.command}", 2000))
    return item


def _json_of(item: InboxItem, prompt: Prompt | None) -> dict[str, Any]:
    return item_json(item, prompt.offered if prompt else None) | {"prompt": prompt and prompt_text(prompt)}


def _print(items: list[InboxItem], clock: float) -> None:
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
