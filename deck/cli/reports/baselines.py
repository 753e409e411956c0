"""Gives a report the profiles of this machine's history, brought up to date."""

import gc
import time
from collections.abc import Iterator
from functools import partial
from math import inf
from operator import attrgetter

from deck.analysis.cost.prices import PriceBook
from deck.analysis.mining import run_history
from deck.analysis.mining.profiles import ENOUGH_RUNS, RunProfiles
from deck.analysis.mining.runs import FleetSnapshot, is_run
from deck.cli.reports.load import LoadedFleet
from deck.cli.reports.output import show_progress
from deck.cli.scope import Scope
from deck.collector.setup import collect_once, local_collector
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.config.key_table import KeyTable
from deck.config.sections.guards import Section
from deck.hosts.intake.intake import take
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL
from deck.model.problems import UserError

OVERLAP = 3600.0  # a run that had only just ended may have looked unfinished last time
MOST_CALLS = 25_000  # in one batch. A longer run is like no other, and teaches nothing


def learn() -> RunProfiles:
    """Reads only this machine, and only what is new. Raises UserError if the result cannot be kept."""
    past = run_history.load_history()
    known = 0 < past.learned <= time.time()
    since = past.learned - OVERLAP if known else -inf
    gc.disable()
    try:
        return RunProfiles(run_history.learn(past, _in_batches(since), time.time()))
    except OSError as error:
        raise UserError(f"the profiles cannot be stored: {error}") from None


def _in_batches(since: float) -> Iterator[FleetSnapshot]:
    """The latest runs, of which only some have their events in memory at a time."""
    config, fleet = Config.load(), Fleet()
    collector, book = local_collector(config, partial(take, fleet, LOCAL)), PriceBook(config)
    fleet.tails.keys = KeyTable()  # living sessions come as events, however long they are
    listed = collect_once(collector, Watch(since, summaries_before=inf), show_progress)
    fleet.tails.is_paused = True
    roots = sorted(
        filter(is_run, fleet.live(time.time()).since(since).roots), key=attrgetter("subtree.updated")
    )
    batches, room = list[list[str]](), 0
    for root in roots[-run_history.MOST_RUNS :]:
        if (calls := sum(agent.state.tool_calls for agent in root.walk())) <= MOST_CALLS:
            if calls >= room:
                batches.append([])
                room = MOST_CALLS
            batches[-1].append(root.id)
            room -= calls
    for number, batch in enumerate(batches):
        collector.want(agent for root in batch for agent in fleet.family_of(root))
        for _ in collector.settle(listed) if number else ():
            pass
        collector.read_all()
        book.price(fleet)
        frame = fleet.live(time.time())
        yield FleetSnapshot(fleet, frame, filter(None, map(frame.get, filter(fleet.has_events, batch))))
    collector.index.close()


def profiles_for(scope: Scope, loaded: LoadedFleet) -> RunProfiles:
    """Runs from elsewhere have no history here, so many of them together teach what their steps are like."""
    if not loaded.config.get(Section).learn:
        return RunProfiles()
    profiles = RunProfiles.load()
    if not scope.paths and profiles.stale(time.time()):
        try:
            profiles = learn()
        except UserError:
            return profiles  # a cache that cannot be written costs only the learned limits
    if (scope.paths or scope.hosts) and len(loaded.frame.roots) >= ENOUGH_RUNS:
        runs = (run for _, run in run_history.summaries(FleetSnapshot(loaded.fleet, loaded.frame)))
        own = run_history.profiles_of(runs, with_sizes=False)
        profiles.fill({key: profile for key, profile in own.items() if key})
    return profiles
