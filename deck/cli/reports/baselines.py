"""Gives a report the profiles of this machine's history, brought up to date."""

import gc
import time
from functools import partial
from math import inf

from deck.analysis.cost.prices import PriceBook
from deck.analysis.mining import history
from deck.analysis.mining.profiles import ENOUGH_RUNS, RunProfiles
from deck.analysis.mining.runs import FleetSnapshot
from deck.cli.reports.load import LoadedFleet
from deck.cli.reports.output import show_progress
from deck.cli.scope import Scope
from deck.collector.setup import collect_once, local_collector
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.config.sections.guards import Section
from deck.hosts.intake.intake import take
from deck.model.fleet import LOCAL, Fleet
from deck.model.problems import UserError

OVERLAP = 3600.0  # a run that had only just ended may have looked unfinished last time


def learn() -> RunProfiles:
    """Reads only this machine, and only what is new. Raises UserError if the result cannot be kept."""
    past = history.load_history()
    known = 0 < past.learned <= time.time()
    config, fleet, since = Config.load(), Fleet(), past.learned - OVERLAP if known else -inf
    gc.disable()
    collect_once(local_collector(config, partial(take, fleet, LOCAL)), Watch(since), show_progress)
    PriceBook(config).price(fleet)
    try:
        return RunProfiles(history.learn(past, FleetSnapshot(fleet, fleet.live(time.time()).since(since))))
    except OSError as error:
        raise UserError(f"the profiles cannot be stored: {error}") from None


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
        runs = (run for _, run in history.summaries(FleetSnapshot(loaded.fleet, loaded.frame)))
        own = history.profiles_of(runs, with_sizes=False)
        profiles.fill({key: profile for key, profile in own.items() if key})
    return profiles
