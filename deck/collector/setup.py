"""Makes this machine's collector, to run as a service or once."""

import os
from collections.abc import Callable

from deck.collector.collector import Collector
from deck.collector.discovery import Discovery
from deck.collector.index import indexer, summariser
from deck.collector.index.database import Index, index_path
from deck.collector.wire import Report, Watch
from deck.config.file import Config
from deck.history.search.cache import forget_unlisted
from deck.history.spend.outcomes import Outcomes
from deck.sources.live.processes import SystemProcesses
from deck.sources.source import Listed


def local_collector(config: Config, send: Callable[[Report], None]) -> Collector:
    discovery = Discovery(config)
    sources = list(discovery.sources.values())
    collector = Collector(
        sources, Index(index_path(sources, discovery.given_roots())), SystemProcesses(), send
    )
    collector.discovery = discovery
    collector.set_problems("sources", list(discovery.problems))
    return collector


def collect_once(collector: Collector, scope: Watch, progress: Callable[[int, int], None]) -> list[Listed]:
    """Report everything in scope as it stands now. Returns every origin."""
    from deck.history.spend.ledger import keep_spend  # a service starts sooner without it

    collector.scope, index = scope, collector.index
    collector.discover()
    for target in filter(os.path.isabs, scope.targets):
        collector.follow_path(target)
    listed = list(collector.scan())
    forget_unlisted((engine, listing.origin) for engine, listing in listed)
    stale, spend = indexer.stale_among(listed, index), Outcomes()
    for done in indexer.update_on_all_cores(index, collector.sources, stale, {}, spend):
        progress(done, len(stale))
    for _ in summariser.summarise_on_all_cores(index, listed, scope.since, scope.events_since):
        pass
    for engine, listing in () if index.usable else listed:
        collector.consider(engine, listing, wanted=True)  # without the index, any may be a relative
    scan = collector.observe()
    collector.find_relatives(again=True)
    collector.read_all()
    if scope.events_since > scope.since:
        for _ in collector.settle(listed):
            pass
        collector.read_all()
    collector.limits.read_index(scope.since)
    if scan:
        collector.send(scan)
    collector.set_problems("index", [index.problem] if index.problem else [])
    collector.report_answers()
    collector.set_problems("spend", keep_spend(collector.sources, listed, ready=spend))
    collector.prompt_log.close()
    index.close()
    return listed
