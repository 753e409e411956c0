import json
import time
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from deck.cli.options import host_option, json_option
from deck.cli.reports.output import Cell, print_json, print_table, problems_json, warn_of
from deck.cli.scope import Scope
from deck.cli.times import When, WhenType
from deck.model.agent import Agent
from deck.model.limits import WEEK, Window
from deck.present import units
from deck.present.limits import near_time, usage_text, window_json, window_name
from deck.present.outline import place_of

if TYPE_CHECKING:
    from deck.cli.reports.load import LoadedFleet

MOST_AGENTS_SHOWN = 5

Spenders = list[tuple[Agent, int]]


@click.command("limits")
@click.option("--at", type=WhenType(), help="As things stood at that time.")
@host_option
@click.option(
    "--status-line",
    is_flag=True,
    help="Print the settings that let Claude Code's status line record its limits.",
)
@json_option
def command(at: When | None, hosts: tuple[str, ...], status_line: bool, as_json: bool) -> None:
    """Print the usage windows that engines recorded, and the agents that spent tokens in each.

    deck never estimates a percentage and never asks a vendor, so each figure is as old as its reading.

    \b
    Examples:
      deck limits
      deck limits --json
      deck limits --status-line
    """
    from deck.analysis.limits import spenders

    if status_line:
        _print_status_line()
        return
    if at and at.is_span:
        raise click.BadParameter("give a time, such as 2026-06-24T14:30", param_hint="--at")
    loaded, windows = _load(Scope(since=(at.seconds if at else time.time()) - WEEK * 60, at=at, hosts=hosts))
    spent = {window: spenders(loaded.fleet, loaded.frame, window) for window in windows}
    problems = loaded.fleet.problems()
    if as_json:
        limits = [{**window_json(window), "agents": _agents_json(spent[window])} for window in windows]
        print_json(limits=limits, problems=problems_json(problems))
    elif windows:
        _print_windows(spent, loaded.frame.clock)
    else:
        click.echo(
            "No usage limits are recorded. For Claude Code's, see `deck limits --status-line`.", err=True
        )
    warn_of(problems)


def _load(scope: Scope) -> tuple["LoadedFleet", list[Window]]:
    """Reads further back if a window began before the scope."""
    from deck.cli.reports.load import load

    loaded = load(scope)
    windows = loaded.fleet.limits.windows(loaded.frame.clock, known_at=loaded.frame.t)
    start = min((one.start for one in windows if one.start and not one.has_reset), default=scope.since)
    return (load(replace(scope, since=start)) if start < scope.since else loaded), windows


def _agents_json(spent: Spenders) -> list[dict[str, object]]:
    return [{"id": agent.id, "label": agent.label, "host": agent.host, "tokens": n} for agent, n in spent]


def _print_windows(spent: dict[Window, Spenders], now: float) -> None:
    logins = {(window.engine, *login) for window in spent for login in window.logins}
    by_folder = len(logins) > len({(engine, host) for engine, host, _ in logins})
    rows: list[list[Cell]] = []
    for window, agents in spent.items():
        where = (f"{host}:{folder}" if by_folder else host for host, folder in window.logins)
        rows.append([
            window_name(window),
            (usage_text(window), "red" if window.reached else ""),
            near_time(window.resets_at, now) if window.resets_at else "?",
            f"{units.age(now - window.observed_at)} ago",
            units.count(sum(tokens for _, tokens in agents)) if agents else "",
            ", ".join(where),
        ])  # fmt: skip
        for agent, tokens in agents[:MOST_AGENTS_SHOWN]:
            rows.append([f"  {agent.label}", "", "", "", units.count(tokens), place_of(agent)])
        if rest := agents[MOST_AGENTS_SHOWN:]:
            rows.append([f"  and {len(rest)} more", "", "", "", units.count(sum(n for _, n in rest)), ""])
    print_table(("WINDOW", "USED", "RESETS", "READ", "TOKENS", "WHERE"), rows, right=(1, 4), shrink=(0, 5))


def _print_status_line() -> None:
    from deck.config.file import Config
    from deck.sources.registry import load_sources

    for source in load_sources(Config.load())[0]:
        if offer := source.status_line():
            click.echo(json.dumps(offer.settings, indent=2))
            click.echo(f"Merge this into {offer.path}. deck does not change that file.", err=True)
