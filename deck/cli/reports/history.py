"""Takes an inventory of this machine's history, for the reports that need no statuses."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from deck.cli.reports.output import show_progress
from deck.collector.inventory import Inventory, take_inventory
from deck.collector.setup import local_collector
from deck.collector.wire import Batch, Report
from deck.config.file import Config
from deck.model.origin import LOCAL
from deck.model.problems import Problem


@contextmanager
def local_inventory(config: Config) -> Iterator[Inventory]:
    """On the way out, the inventory's problems are joined by the collector's own."""
    gc.disable()
    reports: list[Report] = []
    collector = local_collector(config, reports.append)
    try:
        yield (found := take_inventory(collector, show_progress))
    finally:
        collector.index.close()
    collector.set_problems("index", [collector.index.problem] if collector.index.problem else [])
    for report in reports:
        if isinstance(report, Batch) and report.problems is not None:
            found.problems[report.engine, report.origin] = report.problems


def problems_in(found: Inventory) -> list[tuple[str, Problem]]:
    """Each with its host, as a fleet gives them."""
    return [(LOCAL, problem) for key in sorted(found.problems) for problem in found.problems[key]]
