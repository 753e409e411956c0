"""Results go to stdout; progress and problems go to stderr."""

import json
import os
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import click

from deck.model.origin import LOCAL
from deck.model.problems import Problem
from deck.model.text import clean
from deck.present.json_version import SCHEMA
from deck.present.units import plural

MOST_PROBLEMS_SHOWN = 5
READABLE, NARROWEST = 20, 6  # cells of a column that is cut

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
    leave: Sequence[int] = (),
) -> None:
    """`right` names the columns that align right.

    To fit a terminal, those in `shrink` may be cut, and those in `leave` are left out, in that order, rather
    than cut the others past reading. Nothing is lost in a pipe.
    """
    from rich.cells import cell_len, set_cell_size

    def measured(cell: Cell) -> tuple[str, int, str]:
        text, colour = (clean(cell), "") if isinstance(cell, str) else (clean(cell[0]), cell[1])
        return text, len(text) if text.isascii() else cell_len(text), colour

    # Most columns hold a few values many times, so each value is laid out once.
    table = [header, *rows]
    columns = [{cell: measured(cell) for cell in set(column)} for column in zip(*table, strict=True)]
    widths = {number: max(size for _, size, _ in column.values()) for number, column in enumerate(columns)}
    if sys.stdout.isatty():
        widths = fitted(widths, shutil.get_terminal_size().columns, shrink, leave)
    coloured = not os.environ.get("NO_COLOR")

    def draw(text: str, size: int, colour: str, column: int) -> str:
        spare = widths[column] - size
        shown = set_cell_size(text, widths[column] - 1) + "…" if spare < 0 else text
        shown = click.style(shown, fg=colour) if colour and coloured else shown
        return " " * spare + shown if column in right else shown + " " * spare

    drawn = [(n, {cell: draw(*parts, n) for cell, parts in columns[n].items()}) for n in widths]
    click.echo("\n".join(["  ".join([cells[row[n]] for n, cells in drawn]).rstrip() for row in table]))


def fitted(wanted: dict[int, int], room: int, shrink: Sequence[int], leave: Sequence[int]) -> dict[int, int]:
    """The widths of the columns that stay."""
    widths, leaving = dict(wanted), list(leave)
    while sum(widths.values()) + 2 * (len(widths) - 1) > room:
        widest = max((column for column in shrink if column in widths), key=widths.__getitem__, default=-1)
        if leaving and widths.get(widest, 0) <= READABLE:
            gone = leaving.pop(0)
            widths = {column: wanted[column] for column in widths if column != gone}
        elif widths.get(widest, 0) > NARROWEST:
            widths[widest] -= 1
        else:
            break
    return widths


def problems_json(problems: Iterable[tuple[str, Problem]]) -> list[dict[str, Any]]:
    return [{"path": p.path, "message": p.message, "host": host, "minor": p.minor} for host, p in problems]


def warn(message: str) -> None:
    click.echo(f"deck: {clean(message)}", err=True)


def warn_of(problems: Iterable[tuple[str, Problem]]) -> None:
    serious = [(host, problem) for host, problem in problems if not problem.minor]
    for host, problem in serious[:MOST_PROBLEMS_SHOWN]:
        where = problem.path if host == LOCAL else f"{host}:{problem.path}".removesuffix(":")
        warn(f"{where}: {problem.message}")
    if rest := serious[MOST_PROBLEMS_SHOWN:]:
        warn(f"and {plural(len(rest), 'more problem')}: see `deck doctor`")


def show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty() and total > 100:
        line = f"reading history: {done:,} of {total:,}" if done < total else ""
        click.echo(f"\r\x1b[K{line}", err=True, nl=False)


def confirm(question: str, *, yes: bool) -> None:
    if not (yes or click.confirm(question, err=True)):
        raise click.Abort
