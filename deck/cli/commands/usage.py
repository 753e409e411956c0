import sys
from typing import TYPE_CHECKING

import click

from deck.cli.reports.output import print_json, print_table, problems_json, warn_of
from deck.cli.scope import Scope, json_option, scope_options
from deck.config.file import Config
from deck.config.sections.hosts import Section as HostsSection
from deck.model.problems import Problem
from deck.model.text import clean
from deck.model.tokens import Tokens
from deck.present import units

if TYPE_CHECKING:
    from deck.analysis.cost.usage import Usage, UsageRow

Problems = list[tuple[str, Problem]]


@click.command("usage")
@scope_options
@click.option(
    "--by",
    type=click.Choice(["day", "model", "project", "engine", "host"]),
    default="day",
    show_default=True,
    help="What a row is. Days are in your time zone.",
)
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def command(scope: Scope, by: str, as_json: bool, as_csv: bool) -> None:
    """Print tokens and cost.

    Only responses in the range count, each once. A `?` is a model with no known price, and `+?` ends a
    sum that leaves some out.

    \b
    Examples:
      deck usage --since 7d
      deck usage --all --by model --csv
    """
    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    usage, problems = _gather(scope, by)
    rows = usage.in_order()
    if as_json:
        print_json(
            by=by,
            rows=[{by: name or None, **row.as_json()} for name, row in rows],
            total=usage.total().as_json(),
            unpriced_models=sorted(usage.unpriced_models),
            recorded_models=sorted(usage.recorded_models),
            problems=problems_json(problems),
        )
    elif as_csv:
        _print_csv(by, rows)
    elif rows:
        _print_table(by, rows, usage.total())
    else:
        click.echo("No responses in this range. Try `deck usage --all`, or `deck doctor`.", err=True)
    if names := usage.unpriced_models - {""}:
        extras = f" (used with {_listed(usage.unpriced_extras)})" if usage.unpriced_extras else ""
        advice = "`deck doctor` shows how to set one"
        click.echo(clean(f"deck: no price for {_listed(names)}{extras}. {advice}"), err=True)
    if names := usage.recorded_models - {""}:
        click.echo(clean(f"deck: the cost of {_listed(names)} is as the engine recorded it"), err=True)
    warn_of(problems)


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names)[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _gather(scope: Scope, by: str) -> tuple["Usage", Problems]:
    from deck.analysis.cost.usage import usage_of_frame
    from deck.collector.inventory import Outdated

    config = Config.load()
    if scope.targets or scope.at or scope.hosts or config.get(HostsSection).names:
        from deck.cli.reports.load import load

        loaded = load(scope)
        return usage_of_frame(loaded.fleet, loaded.frame, by, scope.since), loaded.fleet.problems()
    try:
        return _from_survey(config, scope, by, indexed=True)
    except Outdated:
        return _from_survey(config, scope, by, indexed=False)


def _from_survey(config: Config, scope: Scope, by: str, *, indexed: bool) -> tuple["Usage", Problems]:
    from deck.analysis.cost.prices import PriceBook
    from deck.analysis.cost.usage import usage_of_inventory
    from deck.cli.reports.history import local_inventory, problems_in

    book = PriceBook(config)
    with book.readied(), local_inventory(config, indexed=indexed) as found:
        usage = usage_of_inventory(found, book, by, scope.since)
        found.problems["deck", "prices"] = book.problems
    return usage, problems_in(found)


def _print_table(by: str, rows: list[tuple[str, "UsageRow"]], total: "UsageRow") -> None:
    buckets = list(total.tokens.as_json())

    def cells(name: str, row: "UsageRow") -> list[str]:
        tokens = row.tokens
        counts = [*(getattr(tokens, bucket) for bucket in buckets), tokens.total]
        cost = units.dollars(row.cost, row.unpriced_tokens)
        return [name or "?", f"{row.responses:,}", *map(units.count, counts), cost]

    header = [word.replace("_", " ").upper() for word in (by, "responses", *buckets, "tokens", "cost")]
    table = [cells(*pair) for pair in [*rows, ("total", total)]]
    split = range(len(buckets) + 1, 1, -1)
    print_table(header, table, right=range(1, len(header)), shrink=(0,), leave=(1, *split))


def _print_csv(by: str, rows: list[tuple[str, "UsageRow"]]) -> None:
    """With no row for the total, so that a column can be summed."""
    import csv

    writer = csv.writer(sys.stdout, lineterminator="\n")
    buckets = Tokens.__struct_fields__
    writer.writerow([by, "responses", *buckets, "cost_usd", "unpriced_tokens"])
    for name, row in rows:
        fields = row.as_json()
        counts = [fields["tokens"].get(bucket, 0) for bucket in buckets]
        cost = "" if fields["cost_usd"] is None else f"{fields['cost_usd']:.8f}"
        writer.writerow([_never_a_formula(clean(name)), row.responses, *counts, cost, row.unpriced_tokens])


def _never_a_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
