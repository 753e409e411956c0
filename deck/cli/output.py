"""Results go to stdout; progress and problems go to stderr."""

import json
import os
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import click

from deck.model.contract import SCHEMA
from deck.model.fleet import LOCAL
from deck.model.problems import Problem
from deck.model.text import clean
from deck.model.units import plural

MOST_PROBLEMS_SHOWN = 5

Cell = str | tuple[str, str]  # text, perhaps with a colour


def print_json(**fields: Any) -> None:
    """All in ASCII, so that no character in it can act on a terminal."""
    indent = 2 if sys.stdout.isatty() else None
    click.echo(json.dumps({"schema": SCHEMA, **fields}, indent=indent).replace("\x7f", "\\u007f"))


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    *,
    right: Collection[int] = (),
    shrink: Sequence[int] = (),
) -> None:
    """`right` names the columns that align right, and `shrink` those that may be cut to fit a terminal."""
    from rich.cells import cell_len, set_cell_size

    table = [
        [(clean(c), "") if isinstance(c, str) else (clean(c[0]), c[1]) for c in row]
        for row in [header, *rows]
    ]
    widths = [max(cell_len(row[column][0]) for row in table) for column in range(len(header))]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else 200
    while shrink and sum(widths) + 2 * (len(widths) - 1) > room:
        widest = max(shrink, key=widths.__getitem__)
        if widths[widest] <= 8:
            break
        widths[widest] -= 1
    coloured = not os.environ.get("NO_COLOR")

    def draw(text: str, colour: str, column: int) -> str:
        spare = widths[column] - cell_len(text)
        shown = set_cell_size(text, widths[column] - 1) + "…" if spare < 0 else text
        shown = click.style(shown, fg=colour) if colour and coloured else shown
        return " " * spare + shown if column in right else shown + " " * spare

    click.echo("\n".join("  ".join(draw(*cell, n) for n, cell in enumerate(row)).rstrip() for row in table))


def problems_json(problems: Iterable[tuple[str, Problem]]) -> list[dict[str, Any]]:
    return [{"path": p.path, "message": p.message, "host": host, "minor": p.minor} for host, p in problems]


def warn_of(problems: Iterable[tuple[str, Problem]]) -> None:
    serious = [(host, problem) for host, problem in problems if not problem.minor]
    for host, problem in serious[:MOST_PROBLEMS_SHOWN]:
        where = problem.path if host == LOCAL else f"{host}:{problem.path}".removesuffix(":")
        click.echo(clean(f"deck: {where}: {problem.message}"), err=True)
    if rest := serious[MOST_PROBLEMS_SHOWN:]:
        click.echo(f"deck: and {plural(len(rest), 'more problem')}: see `deck doctor`", err=True)


def show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty() and total > 100:
        line = f"reading history: {done:,} of {total:,}" if done < total else ""
        click.echo(f"\r\x1b[K{line}", err=True, nl=False)
