"""Keeps a summary of each run that has ended, and works the profiles out from them. Both are caches."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from math import ceil
from pathlib import Path

import msgspec
from msgspec import Struct, field

from deck.analysis.mining import sizes
from deck.analysis.mining.profiles import (
    ENOUGH_RUNS,
    FEWEST_MOVES,
    VERSION,
    RunProfile,
    StoredProfiles,
    profiles_file,
    scope_keys,
)
from deck.analysis.mining.runs import FleetSnapshot, run_of
from deck.analysis.mining.steps import Move, RunOutcome, by_tool, moves_of
from deck.analysis.mining.timings import percentile
from deck.config.paths import cache_folder, machine_file, write_cache
from deck.model.agent import oldest_first
from deck.model.location.folders import folder_name

MOST_RUNS = 10_000
RUNS_PER_PROFILE = 1000  # the latest, so that a profile follows a change of habit
SAMPLES_PER_STEP = 12  # from one run, so that no long run outweighs the rest


class RunSummary(Struct, array_like=True, gc=False):
    engine: str
    project: str  # its key
    ended: float
    failed: bool
    sizes: dict[str, float]
    seconds: dict[str, list[float]]  # by step
    moves: list[Move]
    tool_moves: list[Move]


class RunHistory(Struct):
    learned: float = 0.0
    runs: dict[str, RunSummary] = field(default_factory=dict)


def summaries(records: FleetSnapshot) -> Iterator[tuple[str, RunSummary]]:
    for root in oldest_first(records.roots):
        trails = records.trails_of(root)
        run = run_of(root, trails.__getitem__, records.within, records.clock)
        if not run.ended or len(run.steps) < 2:
            continue
        seconds = defaultdict[str, list[float]](list)
        for step in (step for trail in trails.values() for step in trail.worked):
            seconds[step.name].append(step.seconds or 0.0)
        turns, totals = sizes.spawns_by_turn(root, trails[root.id]).values(), root.subtree
        measured: dict[str, float] = {
            "depth": sizes.depth_of(root, trails.__getitem__, records.within).levels,
            "agents": 1 + max(map(len, turns), default=0),
            "spawns_per_minute": len(sizes.busiest_minute([t for starts in turns for t in starts])),
            "repeats": max(trail.repeats.longest for trail in trails.values()),
        }
        if totals.tokens:
            measured["tokens"] = totals.tokens
        if totals.tokens and not totals.unpriced_tokens:
            measured["dollars"] = totals.cost
        if seconds:
            measured["silence"] = max(map(max, seconds.values()))
        sampled = {name: one[:: ceil(len(one) / SAMPLES_PER_STEP)] for name, one in seconds.items()}
        failed, moves = run.outcome is RunOutcome.FAILED, sorted(moves_of(run))
        yield run.id, RunSummary(
            run.engine, run.project_key, totals.updated, failed, measured, sampled, moves,
            tool_moves=sorted(moves_of(by_tool(run))),
        )  # fmt: skip


def profiles_of(runs: Iterable[RunSummary], *, with_sizes: bool = True) -> dict[str, RunProfile]:
    scopes = defaultdict[str, list[RunSummary]](list)
    for run in sorted(runs, key=lambda run: -run.ended):
        for key in scope_keys(run.engine, run.project):
            if len(scopes[key]) < RUNS_PER_PROFILE:
                scopes[key].append(run)
    return {key: _profile(key, found, with_sizes) for key, found in scopes.items()}


def _profile(key: str, runs: list[RunSummary], with_sizes: bool) -> RunProfile:
    engine, _, project = key.partition("/")
    scope = f"{engine} in {folder_name(project)}" if project else engine or "the fleet"
    profile = RunProfile(scope, len(runs), sum(run.failed for run in runs))
    if len(runs) < ENOUGH_RUNS:
        return profile
    measured, seconds = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    for run in runs:
        for name, size in run.sizes.items() if with_sizes else ():
            measured[name].append(size)
        for name, samples in run.seconds.items():
            seconds[name] += samples
    profile.p95 = {n: percentile(sorted(one), 0.95) for n, one in measured.items() if len(one) >= ENOUGH_RUNS}
    for name, samples in seconds.items():
        samples.sort()
        profile.steps[name] = len(samples), percentile(samples, 0.5), percentile(samples, 0.95)
    profile.moves = _recurring(move for run in runs for move in run.moves)
    profile.tool_moves = _recurring(move for run in runs for move in run.tool_moves)
    long = [run for run in runs if len(run.moves) >= FEWEST_MOVES]
    scored = long if len(long) >= ENOUGH_RUNS else runs
    scores = sorted(len(profile.moves.intersection(run.moves)) / len(run.moves) for run in scored)
    profile.conformance = percentile(scores, 0.05)
    return profile


def _recurring(moves: Iterable[Move]) -> set[Move]:
    """Those of more than one run, since a single one may be the very run that is being judged."""
    return {move for move, count in Counter(moves).items() if count > 1}


def load_history() -> RunHistory:
    try:
        return msgspec.msgpack.decode(_history_file().read_bytes(), type=RunHistory)
    except (OSError, ValueError):
        return RunHistory()


def learn(history: RunHistory, batches: Iterable[FleetSnapshot], now: float) -> dict[str, RunProfile]:
    """Add the runs that have ended, and store the result. Raises OSError if it cannot be stored."""
    for records in batches:
        history.runs.update(summaries(records))
    latest = sorted(history.runs.items(), key=lambda item: item[1].ended)[-MOST_RUNS:]
    history.learned, history.runs = now, dict(latest)
    profiles = profiles_of(history.runs.values())
    packed = {key: msgspec.Raw(msgspec.msgpack.encode(one)) for key, one in profiles.items()}
    write_cache(_history_file(), msgspec.msgpack.encode(history))
    write_cache(profiles_file(), msgspec.msgpack.encode(StoredProfiles(now, packed)))
    return profiles


def forget_runs(agents: Collection[str]) -> None:
    """The profiles are worked out again when they are next needed. Raises OSError."""
    history, in_use = load_history(), {_history_file(), profiles_file()}
    for other in {*cache_folder().glob("history-*"), *cache_folder().glob("profiles-*")} - in_use:
        other.unlink(missing_ok=True)  # of another release, which this one cannot edit
    if forgotten := history.runs.keys() & agents:
        history.runs = {agent: run for agent, run in history.runs.items() if agent not in forgotten}
        write_cache(_history_file(), msgspec.msgpack.encode(history))
        profiles_file().unlink(missing_ok=True)


def _history_file() -> Path:
    return machine_file(cache_folder(), f"history-{VERSION}")
