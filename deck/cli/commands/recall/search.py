import time

import click
from msgspec.structs import replace

from deck.cli.options import host_option, json_option
from deck.cli.reports.search import print_results, run_search
from deck.present.search_query import parse_query

HITS_SHOWN = 3


class SearchCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`-word` is a term, which click would take for options."""
        end = args.index("--") if "--" in args else len(args)
        negated = [one for one in args[:end] if one[:1] == "-" and one[:2] != "--" and one != "-h"]
        others = [one for one in args[:end] if one not in negated]
        return super().parse_args(ctx, [*others, "--", *negated, *args[end + 1 :]] if negated else args)


@click.command("search", cls=SearchCommand)
@click.argument("words", nargs=-1, metavar="QUERY...")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Stop at the N best agents.")
@click.option("--all-hits", is_flag=True, help=f"Every hit of an agent, and not {HITS_SHOWN}. JSON has all.")
@host_option
@click.option("--prepare", is_flag=True, help="First parse all of this host's history, for later searches.")
@json_option
def command(
    words: tuple[str, ...],
    limit: int | None,
    all_hits: bool,
    hosts: tuple[str, ...],
    prepare: bool,
    as_json: bool,
) -> None:
    """Search all history: titles, prompts, replies, thinking, commands, patches and tool output.

    One argument is one phrase, and several must all occur in an agent. Case is ignored, and a leading `-`
    negates. The fields are project: branch: file: engine: model: host: status: role: is: since: and in:.

    \b
    Examples:
      deck search retry
      deck search "connection reset" since:30d
      deck search file:cart.py
      deck search in:prompt,reply rounding --json
    """
    query = parse_query(words, time.time())
    if not (query or prepare):
        raise click.UsageError("say what to search for")
    most_hits = None if as_json or all_hits else HITS_SHOWN
    results = run_search(
        query, replace(query.terms, most_agents=limit, most_hits=most_hits), hosts, prepare=prepare
    )
    if query:
        print_results(results, query, as_json=as_json)
