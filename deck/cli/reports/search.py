"""Runs `deck search` on every host, and prints what it finds."""

import gc
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence

import click
from msgspec.structs import replace

from deck.cli.reports.output import MOST_PROBLEMS_SHOWN, print_json, show_progress, warn, warn_of
from deck.collector.discovery import Discovery
from deck.config.file import Config
from deck.history.search.search import Search
from deck.model.origin import LOCAL
from deck.model.problems import UserError
from deck.model.search import Findings, Match, Terms
from deck.model.text import clean
from deck.present import units
from deck.present.search_query import SearchQuery, marked_phrases, places_of
from deck.present.search_results import SearchResults, around_match, results_json

INDENT = 12  # cells before a snippet


def run_search(query: SearchQuery, terms: Terms, hosts: Sequence[str], *, prepare: bool) -> SearchResults:
    gc.disable()  # a report is short-lived
    config, results, most = Config.load(), SearchResults([LOCAL]), terms.most_agents
    discovery = Discovery(config)
    search = Search(discovery.sources)
    if prepare:
        problems = [one for findings in _with_progress(search.prepare()) for one in findings.problems]
        if not query:  # a search would report them itself
            warn_of((LOCAL, one) for one in (*discovery.problems, *problems))
            return results
    if query.fleet_filter:  # which of them count is known only afterwards
        terms = replace(terms, most_agents=None)
    # This machine is first, because its search may fork, and connecting starts threads.
    if query.covers(LOCAL):
        results.take(LOCAL, Findings(problems=discovery.problems))
        for findings in _with_progress(search.find(terms)):
            results.take(LOCAL, findings)
    results.finish(LOCAL)
    if hosts or config.has_table("hosts"):
        from deck.cli.ssh_questions import terminal_ask
        from deck.hosts.search import search_other_hosts

        search_other_hosts(config, hosts, terminal_ask(), query, terms, results)
    matches = results.ranked
    results.keep(_filtered(matches, query.fleet_filter, hosts) if query.fleet_filter else matches, most)
    return results


def _with_progress(parts: Iterable[Findings]) -> Iterator[Findings]:
    for findings in parts:
        show_progress(findings.done, findings.total)
        yield findings
    show_progress(sys.maxsize, sys.maxsize)


def _filtered(matches: list[Match], text: str, hosts: Sequence[str]) -> list[Match]:
    from deck.cli.reports.load import load
    from deck.cli.scope import Scope
    from deck.present.agent_filter import AgentFilter

    if (query := AgentFilter(text)).mistake:
        raise UserError(query.mistake)
    frame = load(Scope(hosts=tuple(hosts)), summaries=True).frame
    return [match for match in matches if (agent := frame.get(match.agent)) and query.matches(agent)]


def print_results(results: SearchResults, query: SearchQuery, *, as_json: bool) -> None:
    if as_json:
        print_json(**results_json(results))
    elif results.matches:
        phrases = marked_phrases(query.terms)
        click.echo("\n\n".join("\n".join(_lines(match, phrases)) for match in results.ranked))
    else:
        click.echo("Nothing was found.")
    reasons = results.why_incomplete
    for reason in reasons[:MOST_PROBLEMS_SHOWN]:
        warn(f"incomplete: {reason}")
    if rest := reasons[MOST_PROBLEMS_SHOWN:]:
        warn(f"and {units.plural(len(rest), 'more reason')}: see --json")


def _lines(match: Match, phrases: Sequence[str]) -> list[str]:
    host = "" if match.host == LOCAL else f"@{match.host}"
    age = f"{units.age(max(time.time() - match.updated, 0))} ago" if match.updated else ""
    facts = "  ".join(filter(None, (match.project, match.branch, host, age, match.agent)))
    lines = [f"{_styled(clean(match.label), bold=True)}  {clean(facts)}".strip()]
    for hit in match.hits:
        text = clean(hit.snippet)
        if sys.stdout.isatty():
            text = _fitted(text, phrases, shutil.get_terminal_size().columns - INDENT)
        for start, end in reversed(places_of(phrases, text)):
            text = text[:start] + _styled(text[start:end], reverse=True) + text[end:]
        lines.append(f"  {hit.kind:<{INDENT - 2}}{text}")
    return [*lines, "  and more"] if match.has_more else lines


def _fitted(text: str, phrases: Sequence[str], room: int) -> str:
    from rich.cells import cell_len, set_cell_size

    for start, _ in places_of(phrases, text)[:1]:
        text = around_match(text, start, room)
    return text if cell_len(text) <= room else set_cell_size(text, max(room - 1, 0)) + "…"


def _styled(text: str, *, bold: bool | None = None, reverse: bool | None = None) -> str:
    return text if os.environ.get("NO_COLOR") else click.style(text, bold=bold, reverse=reverse)
