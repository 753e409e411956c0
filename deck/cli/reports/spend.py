"""Gathers what `deck usage` prints."""

import gc
from contextlib import closing

from deck.analysis.cost.prices import PriceBook
from deck.analysis.cost.usage import Request, Survey, Usage, pricing
from deck.cli.reports.output import show_progress
from deck.cli.scope import Scope
from deck.collector.discovery import Discovery
from deck.collector.spend_desk import read_into
from deck.config.file import Config
from deck.config.sections.hosts import Section as HostsSection
from deck.history.spend.ledger import Ledger, find_agents
from deck.history.spend.messages import Prepare
from deck.model.origin import LOCAL
from deck.model.problems import Problem, UserError
from deck.sources.live.processes import SystemProcesses

Problems = list[tuple[str, Problem]]


def gather_usage(scope: Scope, request: Request) -> tuple[Usage, Problems]:
    if scope.targets or (scope.at and scope.at.is_span):
        try:
            return _of_frame(scope, request)
        except UserError:
            if not (agents := _known_to_ledger(scope)):
                raise
            request = request._replace(only=tuple(("agent", agent) for agent in agents))
    gc.disable()
    book = PriceBook(config := Config.load())
    with closing(Ledger()) as ledger:
        # This machine is first, because its work may fork, and connecting starts threads.
        with book.readied():
            discovery = Discovery(config)
            discovery.look(SystemProcesses())
            own = discovery.problems + read_into(ledger, discovery.sources, show_progress)
            survey = _survey(ledger, book)
        if scope.hosts or config.get(HostsSection).names:
            usage, problems = _with_other_hosts(config, scope, request, ledger, book)
        else:
            usage, problems = survey.ask(request, ledger), survey.problems
    return usage, [(LOCAL, problem) for problem in own + book.problems] + problems


def _known_to_ledger(scope: Scope) -> set[str]:
    """The agents under the targets, if each names just one in the ledger. Their transcripts may be gone."""
    found = [] if scope.at and scope.at.is_span else list(map(find_agents, scope.targets))
    if any(len(named) != 1 for named in found):
        return set()
    return {agent for named in found for below in named.values() for agent in below}


def _survey(ledger: Ledger, book: PriceBook) -> Survey:
    return Survey({LOCAL: ledger.prepare(pricing(ledger.prepare(Prepare()), book, with_ids=False))})


def _of_frame(scope: Scope, request: Request) -> tuple[Usage, Problems]:
    from deck.analysis.cost.fleet_ledger import entries_of
    from deck.cli.reports.load import load

    loaded = load(scope)
    with closing(Ledger.holding(entries_of(loaded.fleet, loaded.frame))) as ledger:
        return _survey(ledger, loaded.prices).ask(request, ledger), loaded.fleet.problems()


def _with_other_hosts(
    config: Config, scope: Scope, request: Request, ledger: Ledger, book: PriceBook
) -> tuple[Usage, Problems]:
    import asyncio
    from math import inf

    from deck.cli.ssh_questions import terminal_ask
    from deck.collector.wire import Watch
    from deck.hosts.hosts import Hosts
    from deck.hosts.ledgers import Ledgers
    from deck.model.fleet import Fleet

    async def ask_all() -> tuple[Usage, Problems]:
        hosts = Hosts(Fleet(), config, Watch(inf), lambda: None, names=scope.hosts, ask=terminal_ask())
        ledgers = Ledgers({LOCAL: ledger, **{one.host: one for one in hosts.remote}}, book)
        async with hosts.connected(hosts.remote):
            survey = await ledgers.survey(refresh=True)
            return await ledgers.usage(survey, request), survey.problems + ledgers.problems

    return asyncio.run(ask_all())
