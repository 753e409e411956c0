"""Searches every host at once. Each searches its own history, and sends only what it finds."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import aclosing
from math import inf, isfinite

from msgspec import DecodeError, json
from msgspec.structs import replace

from deck.collector.wire import Watch
from deck.config.file import Config
from deck.hosts.connection import Connection
from deck.hosts.hosts import Hosts
from deck.hosts.questions import Ask
from deck.model.bodies import body_text
from deck.model.events import LONGEST_ID
from deck.model.fleet import Fleet
from deck.model.problems import Problem, UserError
from deck.model.search import Findings, Hit, Terms
from deck.model.text import PATH_LIMIT, brief
from deck.present.search_query import SearchQuery
from deck.present.search_results import SearchResults

SNIPPET_LIMIT = 5000
MOST_PROBLEMS = 100
LATEST = 1e11  # seconds. No date can be written for a time much later

_FINDINGS = json.Decoder(Findings)


async def search_hosts(
    connections: Iterable[Connection],
    terms: Terms,
    results: SearchResults,
    *,
    changed: Callable[[], None] = lambda: None,
    is_typed: bool = False,
) -> None:
    async def search(connection: Connection) -> None:
        offset, failure = connection.offset, ""
        try:
            if connection.down_since:
                raise UserError(connection.failure)
            parts = connection.rpc.search(replace(terms, since=terms.since + offset), is_typed=is_typed)
            async with aclosing(parts):
                async for part in parts:
                    results.take(connection.host, _validated(_FINDINGS.decode(body_text(part)), offset))
                    changed()
        except (UserError, DecodeError) as error:
            failure = brief(str(error), 600)
        results.finish(connection.host, failure)
        changed()

    await asyncio.gather(*map(search, connections))


def search_other_hosts(
    config: Config,
    names: Sequence[str],
    ask: Ask | None,
    query: SearchQuery,
    terms: Terms,
    results: SearchResults,
) -> None:
    """For a command. It does not wait for any host to index its history."""
    news = asyncio.Event()
    hosts = Hosts(Fleet(), config, Watch(inf), news.set, names=names, ask=ask)

    async def visit(connection: Connection) -> None:
        results.waiting[connection.host] = 0, 0
        listening = asyncio.create_task(connection.stay(asyncio.Event()))
        try:
            while not (connection.hello or connection.down_since):
                news.clear()
                await news.wait()
            await search_hosts([connection], terms, results)
        finally:
            listening.cancel()
            await asyncio.gather(listening, return_exceptions=True)

    asyncio.run(hosts.visit([one for one in hosts.remote if query.covers(one.host)], visit))


def _validated(findings: Findings, offset: float) -> Findings:
    """Clean, within bounds, and by this machine's clock."""

    def local(t: float) -> float:
        return t - offset if isfinite(t) and abs(offset) < t < LATEST else 0.0

    for match in findings.matches:
        match.agent, match.parent = (brief(one, 2 * LONGEST_ID) for one in (match.agent, match.parent))
        match.label, match.project, match.branch = map(brief, (match.label, match.project, match.branch))
        match.updated = local(match.updated)
        match.hits = [Hit(local(hit.t), hit.kind, brief(hit.snippet, SNIPPET_LIMIT)) for hit in match.hits]
    problems = findings.problems[:MOST_PROBLEMS]
    findings.problems = [Problem(brief(one.path, PATH_LIMIT), brief(one.message, 600)) for one in problems]
    return findings
