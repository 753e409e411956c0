"""Gives a report the profiles of this machine's history, brought up to date."""

import time
from math import inf

from deck.analysis.mining import history
from deck.analysis.mining.profiles import ENOUGH_RUNS, Profiles
from deck.analysis.mining.runs import Records
from deck.cli.loading import Loaded, load
from deck.cli.scope import Scope
from deck.config.sections.guards import Section
from deck.model.problems import UserError

OVERLAP = 3600.0  # a run that had only just ended may have looked unfinished last time


def learn() -> Profiles:
    """Reads only what has happened since the last time. Raises UserError if the result cannot be kept."""
    past = history.load_history()
    known = 0 < past.learned <= time.time()
    loaded = load(Scope(since=past.learned - OVERLAP if known else -inf))
    try:
        return Profiles(history.learn(past, Records(loaded.fleet, loaded.frame)))
    except OSError as error:
        raise UserError(f"the profiles cannot be stored: {error}") from None


def profiles_for(scope: Scope, loaded: Loaded) -> Profiles:
    """Runs from elsewhere have no history here, so many of them together teach what their steps are like."""
    if not loaded.config.get(Section).learn:
        return Profiles()
    profiles = Profiles.load()
    if not scope.paths and profiles.stale(time.time()):
        try:
            profiles = learn()
        except UserError:
            return profiles  # a cache that cannot be written costs only the learned limits
    if (scope.paths or scope.hosts) and len(loaded.frame.roots) >= ENOUGH_RUNS:
        runs = (run for _, run in history.summaries(Records(loaded.fleet, loaded.frame)))
        own = history.profiles_of(runs, with_sizes=False)
        profiles.fill({key: profile for key, profile in own.items() if key})
    return profiles
