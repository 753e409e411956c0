import sys
import time
from dataclasses import replace
from math import inf, nextafter
from typing import TYPE_CHECKING, Any

import click

from deck.cli.options import json_option
from deck.cli.reports.output import print_json, print_table, problems_json, warn, warn_of
from deck.cli.scope import DEFAULT_WINDOW, Scope, scope_options
from deck.cli.times import When, WhenType
from deck.model.text import clean
from deck.model.tokens import Tokens
from deck.present import units

if TYPE_CHECKING:
    from deck.analysis.cost.usage import Usage, UsageRow
    from deck.history.spend.messages import Tally


@click.command("usage")
@scope_options
@click.option("--until", type=WhenType(), help="Only what came before this time, or before so long ago.")
@click.option(
    "--by",
    type=click.Choice(["day", "week", "month", "model", "project", "engine", "host", "session"]),
    default="day",
    show_default=True,
    help="What a row is. Days are in your time zone, and weeks begin on Monday.",
)
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def command(scope: Scope, until: When | None, by: str, as_json: bool, as_csv: bool) -> None:
    """Print tokens and cost.

    Only responses in the range count, each once, even if their transcripts have since been deleted. A `?` is
    a model with no known price, and `+?` ends a sum that leaves some out.

    \b
    Examples:
      deck usage --since 7d
      deck usage --since yesterday --until today --by session
      deck usage --all --by model --csv
    """
    from deck.analysis.cost.usage import Request, totals_json
    from deck.cli.reports.spend import gather_usage

    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    scope, end = _range(scope, until)
    usage, problems = gather_usage(scope, Request(by, scope.since, end, with_notes=True))
    notes = usage.notes
    if as_json:
        print_json(
            by=by,
            rows=[{**_names(by, row), **totals_json(row.totals)} for row in usage.rows],
            total=totals_json(usage.total),
            unpriced_models=sorted(notes.unpriced_models),
            recorded_models=sorted(notes.recorded_models),
            problems=problems_json(problems),
        )
    elif as_csv:
        _print_csv(by, usage)
    elif usage.rows:
        _print_table(by, usage)
    else:
        click.echo("No responses in this range. Try `deck usage --all`, or `deck doctor`.", err=True)
    if usage.total.gone_responses:
        amounts = f"{units.count(usage.total.gone_tokens)} tokens"
        amounts += f" ({units.dollars(usage.total.gone_cost)})" if usage.total.gone_cost else ""
        warn(f"{amounts} of this are from transcripts that are gone")
    if names := notes.unpriced_models - {""}:
        extras = f" (used with {_listed(notes.unpriced_extras)})" if notes.unpriced_extras else ""
        advice = "`deck doctor` shows how to set one"
        warn(f"no price for {_listed(names)}{extras}. {advice}")
    if names := notes.recorded_models - {""}:
        warn(f"the cost of {_listed(names)} is as the engine recorded it")
    warn_of(problems)


def _range(scope: Scope, until: When | None) -> tuple[Scope, float]:
    """Also returns the first moment that no longer counts."""
    is_past = scope.at is not None and not scope.at.is_span
    now = scope.at.seconds if scope.at and is_past else time.time()
    end = nextafter(now, inf) if is_past else inf
    if until is None:
        return scope, end
    end = min(end, until.before(now))
    if scope.since > -inf and click.get_current_context().params["since"] is None:
        return replace(scope, since=end - DEFAULT_WINDOW), end
    if end <= scope.since:
        raise click.UsageError("--until must be later than --since")
    return scope, end


def _names(by: str, row: "UsageRow") -> dict[str, Any]:
    where = {"project": row.project or None, "host": row.host} if by == "session" else {}
    return {by: row.name or None, **where}


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names)[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _print_table(by: str, usage: "Usage") -> None:
    buckets = list(usage.total.tokens.as_json())
    named = [by, "project"] if by == "session" else [by]

    def cells(names: list[str], totals: "Tally") -> list[str]:
        tokens = totals.tokens
        counts = [*(getattr(tokens, bucket) for bucket in buckets), tokens.total]
        cost = units.dollars(totals.cost, int(totals.unpriced_tokens))
        return [*names[: len(named)], f"{totals.responses:,.0f}", *map(units.count, counts), cost]

    header = [word.replace("_", " ").upper() for word in (*named, "responses", *buckets, "tokens", "cost")]
    table = [cells([row.name or "?", row.project or "?"], row.totals) for row in usage.rows]
    table.append(cells(["total", ""], usage.total))
    first = len(named)
    leave = (first, *range(first + len(buckets), first, -1))
    print_table(header, table, right=range(first, len(header)), shrink=range(first), leave=leave)


def _print_csv(by: str, usage: "Usage") -> None:
    """With no row for the total, so that a column can be summed."""
    import csv

    from deck.analysis.cost.usage import totals_json

    writer = csv.writer(sys.stdout, lineterminator="\n")
    buckets = Tokens.__struct_fields__
    writer.writerow([by, "responses", *buckets, "cost_usd", "unpriced_tokens"])
    for row in usage.rows:
        fields = totals_json(row.totals)
        counts = [fields["tokens"].get(bucket, 0) for bucket in buckets]
        cost = "" if fields["cost_usd"] is None else f"{fields['cost_usd']:.8f}"
        name = _never_a_formula(clean(row.name))
        writer.writerow([name, fields["responses"], *counts, cost, fields["unpriced_tokens"]])


def _never_a_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
