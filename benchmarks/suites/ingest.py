"""Reading history: `deck usage --all` cold and warm beside its peers, the index, appends and memory."""

import json
import shutil
import statistics
import sys
import time
from pathlib import Path

from benchmarks import homes
from benchmarks.bench import DECK, Figure, offline_prefix

USAGE = [*DECK, "usage", "--all", "--json"]
INDEXING = [*DECK, "doctor", "--json"]
CCUSAGE = ["ccusage", "claude", "daily", "--offline", "--json"]
AGENTSVIEW = ["agentsview", "usage", "daily", "--all", "--offline", "--no-sync", "--json"]

# In a process of its own, as the figure covers every child that a process has ever had.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""


def run(bench):
    size, runs = bench.pick(5, 100, 1000), bench.pick(1, 3, 5)
    home, truth = homes.home(bench.inputs, size)
    cold, warm = yield from _race(bench, f"{size} MB", home, truth, runs)
    bench.time_command(INDEXING, _environment(bench, home))
    for name, pattern in (("index", "index-*"), ("spend ledger", "spend-*.sqlite")):
        share = 100 * sum(path.stat().st_size for path in _cache(bench).rglob(pattern)) / truth["bytes"]
        yield Figure(f"{name}, as a share of the transcripts", share, "%", at_most=10)
    yield Figure(f"usage on {size} MB, cold: largest process", peak := _peak(bench, home), "MB", at_most=150)
    yield from _agentsview(bench, home, runs)
    if bench.history:
        yield from _race(bench, "the given history", bench.history, None, runs)
    home, truth = homes.home(bench.inputs, size * bench.pick(2, 10, 10))
    more = yield from _race(bench, larger := f"{size * bench.pick(2, 10, 10):,} MB", home, truth, 1)
    for name, growth in (
        ("cold", more[0] / cold),
        ("warm", more[1] / warm),
        ("memory", _peak(bench, home) / peak),
    ):
        yield Figure(f"{larger} over {size} MB, {name}", growth, "x", at_most=10)
    yield from _bodies(homes.home(bench.inputs, size)[0])
    yield from _one_file(bench, bench.pick(1, 20, 200), bench.pick(10, 200, 2000))


def _cache(bench):
    return bench.scratch / "cache"


def _environment(bench, home):
    """The home is shared, so whatever a program writes goes elsewhere."""
    elsewhere = {"XDG_CACHE_HOME": _cache(bench), "AGENTSVIEW_DATA_DIR": bench.scratch / "agentsview"}
    return {
        **bench.environment(home),
        "XDG_DATA_HOME": str(_cache(bench) / "data"),  # so that a cold run has no ledger either
        **{k: str(v) for k, v in elsewhere.items()},
        "AGENTSVIEW_NO_DAEMON": "1",
    }


def _race(bench, name, home, truth, runs):
    """Cold is with no ledger and no cached prices, and with the transcripts in the page cache.

    deck and ccusage take turns, so that a slow spell of the machine falls on both.
    """
    for path in home.rglob("*.json*"):
        path.read_bytes()
    colds, warms, theirs, offline = [], [], [], shutil.which("ccusage") and offline_prefix()
    for _ in range(runs):
        if offline:
            theirs.append(bench.time_command([*offline, *CCUSAGE], _environment(bench, home))[0])
        shutil.rmtree(_cache(bench), ignore_errors=True)
        colds.append(_timed_usage(bench, home, truth, 1))
        warms.append(_timed_usage(bench, home, truth, 3))
    yield Figure(f"usage on {name}, cold", cold := statistics.median(colds), "s")
    yield Figure(f"usage on {name}, warm", warm := statistics.median(warms), "s")
    if theirs:
        judged = bench.size == "large"
        yield Figure(f"ccusage on {name}, every run", peer := statistics.median(theirs), "s")
        yield Figure("cold, times as fast as ccusage", peer / cold, "x", at_least=1.5 if judged else None)
        yield Figure("warm, times as fast as ccusage", peer / warm, "x", at_least=6 if judged else None)
    return cold, warm


def _timed_usage(bench, home, truth, runs):
    seconds, output = bench.time_command(USAGE, _environment(bench, home), runs)
    total = json.loads(output)["total"]
    if truth and (total["tokens"], total["responses"]) != (truth["tokens"], truth["responses"]):
        raise AssertionError(f"deck counted {total}, and the home holds {truth}")
    return seconds


def _peak(bench, home):
    shutil.rmtree(_cache(bench), ignore_errors=True)
    return float(bench.time_command([sys.executable, "-c", _PEAK, *USAGE], _environment(bench, home))[1])


def _agentsview(bench, home, runs):
    environment, offline = _environment(bench, home), offline_prefix()
    if offline and shutil.which("agentsview"):
        first, _ = bench.time_command([*offline, "agentsview", "sync"], environment)
        later, _ = bench.time_command([*offline, "agentsview", "sync"], environment, runs)
        query, _ = bench.time_command([*offline, *AGENTSVIEW], environment, runs)
        yield Figure("agentsview, first sync (with a full-text index) and a query", first + query, "s")
        yield Figure("agentsview, later sync and a query", later + query, "s")


def _one_file(bench, smaller, larger):
    appends, sums = {}, {}
    for size in (1, smaller, larger) if smaller > 1 else (smaller, larger):
        home, truth = homes.home_of_one_file(bench.scratch, size)
        peak = _peak(bench, home)
        _timed_usage(bench, home, truth, 1)
        bench.time_command(INDEXING, _environment(bench, home))
        appends[size] = _append(bench, home, Path(truth["path"]))
        sums[size] = _append_spend(bench, home, Path(truth["path"]))
        shutil.rmtree(home)
        yield Figure(f"usage on one file of {size} MB, cold: largest process", peak, "MB", at_most=150)
        yield Figure(f"an append to it, read and indexed, at {size} MB", appends[size] * 1000, "ms")
        yield Figure(f"usage after a new response, at {size} MB", sums[size] * 1000, "ms")
    yield Figure(f"usage after it at {larger} MB over 1 MB", sums[larger] / sums[1], "x", at_most=2)
    yield Figure(f"an append at {larger} MB over one at 1 MB", appends[larger] / appends[1], "x", at_most=2)


def _append(bench, home, path):
    """Against the index that the last run left."""
    from deck.collector.index import indexer
    from deck.collector.index.database import Index
    from deck.config.file import Config
    from deck.sources.claude.source import ClaudeSource

    source = ClaudeSource({"HOME": str(home)}, Config())
    index, seconds = Index(next(_cache(bench).rglob("index-*.sqlite"))), []
    with path.open("rb") as file:
        record = file.readline()
    for _ in range(200):
        with path.open("ab") as file:
            file.write(record)
        start = time.perf_counter()
        stale = [(source.engine, listing) for listing in source.touched(str(path))]
        list(indexer.update(index, {source.engine: source}, stale))
        seconds.append(time.perf_counter() - start)
    if indexer.stale_among(stale, index) or not index.usable:
        raise AssertionError("the appends did not reach the index")
    index.close()
    return statistics.median(seconds)


def _append_spend(bench, home, path):
    """Against the ledger that the last run left."""
    with path.open("rb") as file:
        record, seconds = json.loads(next(line for line in file if b'"usage"' in line)), []
    for number in range(5):
        record["message"]["id"] = f"msg_appended_{number:020}"
        with path.open("a") as file:
            print(json.dumps(record), file=file)
        seconds.append(bench.time_command(USAGE, _environment(bench, home))[0])
    return statistics.median(seconds)


def _bodies(home):
    """Of the largest transcript."""
    from deck.config.file import Config
    from deck.sources.claude.source import ClaudeSource

    source = ClaudeSource({"HOME": str(home)}, Config())
    origin = str(max(home.rglob("*.jsonl"), key=lambda path: path.stat().st_size))
    start = time.perf_counter()
    last = dict(source.all_bodies(origin)[-64:])
    middle = time.perf_counter()
    if source.bodies(origin, list(last)) != list(last.values()):
        raise AssertionError("the two ways of getting bodies disagree")
    yield Figure("a transcript's last 64 bodies", (time.perf_counter() - middle) * 1000, "ms")
    yield Figure("all its bodies, in one pass", Path(origin).stat().st_size / 1e6 / (middle - start), "MB/s")
