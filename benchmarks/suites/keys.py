"""From a key to the painted screen, in every view, on a crowd and in one long run."""

import statistics
import time
from itertools import pairwise

from benchmarks.bench import Figure, megabytes, percentile
from benchmarks.fleets import crowd
from benchmarks.screen import Screen

VIEWS = ("Tree", "Waves", "Seats", "Graph", "Signals", "Insights")
MOVES = {"Graph": ("S-Left", "S-Right")}
SEEKS = ("[", "]", ",", ".")
PAINT = 33


def run(bench):
    samples = bench.pick(2, 20, 60)
    agents, events = bench.pick((40, 2000), (1000, 100_000), (10_000, 1_000_000))
    yield from _tenth(bench, agents // 10, events // 10)
    yield from _crowd(bench, agents, events, samples)
    yield from _one_run(bench, *bench.pick((20, 1000), (200, 20_000), (200, 100_000)), samples)


def _environment(bench, home):
    return {**bench.environment(bench.scratch / "home"), "CLAUDE_CONFIG_DIR": str(home / ".claude")}


def _p95(screen, keys, samples):
    """Each key is pressed in a run of its own, so that every press changes something."""
    run = 1 if "S-Left" in keys else min(samples, 10)
    presses = [key for _ in range(0, samples, run * len(keys)) for key in keys for _ in range(run)]
    return percentile(list(filter(None, map(screen.time_key, presses))), 95)


def _tenth(bench, agents, events):
    """To show how loading and memory grow."""
    fleet = f"{agents:,} agents and {events:,} events"
    with Screen(bench, _environment(bench, crowd(bench.inputs, agents, events)), "--all") as screen:
        screen.wait_until(lambda text: "Job " in text and "reading history" not in text)
        yield Figure(f"loading {fleet}, no index", time.perf_counter() - screen.launched, "s")
        screen.wait_for_rest(bench.pick(1, 10, 60))
        yield Figure(f"memory of all processes, {fleet}", megabytes(screen.pid), "MB")


def _crowd(bench, agents, events, samples):
    fleet = f"{agents:,} agents and {events:,} events"
    with Screen(bench, _environment(bench, crowd(bench.inputs, agents, events)), "--all") as screen:
        screen.wait_for("Job ")
        loading = []
        while not loading or ("reading history" in screen.text() and len(loading) < 400):
            loading += [screen.time_key(key, showing=word) for key, word in (("+", "at 2x"), ("-", "at 1x"))]
        yield Figure(f"key to paint while {fleet} load, p95", percentile(loading, 95), "ms", at_most=PAINT)
        screen.wait_until(lambda text: "reading history" not in text)
        yield Figure(f"loading {fleet}, no index", time.perf_counter() - screen.launched, "s")
        screen.wait_for_rest(bench.pick(1, 10, 60))
        yield from _views(screen, fleet, samples, VIEWS[:-1])
        screen.send("L", "1", "/")
        screen.wait_for_rest(2)
        typing = [screen.time_key(key, showing="/" + "part"[:n]) for n, key in enumerate("part", 1)]
        yield Figure(f"filter, {fleet}, slowest key", max(typing), "ms", at_most=100)
        yield Figure(f"memory of all processes, {fleet}", megabytes(screen.pid), "MB", at_most=400)
        screen.send("C-c")
        yield from _views(screen, fleet, samples, VIEWS[-1:])
        yield from _mining(screen, fleet, samples)
        yield Figure(
            f"memory of all processes, {fleet}, after mining them all", megabytes(screen.pid), "MB", 400
        )


def _mining(screen, fleet, samples):
    """Mining waits for the playhead to rest, so these seeks are spaced to fall in the midst of it."""
    painted, mined = [], []
    screen.send("L")
    for number in range(samples):
        time.sleep(0.15 + number % 10 * 0.04)
        painted.append(screen.time_key("[]"[number // 10 % 2]))
    yield Figure(
        f"seek to paint while Insights mines, {fleet}, p95",
        percentile(list(filter(None, painted)), 95),
        "ms",
        at_most=PAINT,
    )
    for _ in range(1 + samples // 20):
        screen.send("L")
        screen.wait_for_rest(10)
        sent = screen.send("[")
        # Results that come before the next frame do not make deck write the page's title again.
        screen.wait_until(lambda text: "PAST" in text and "Bottlenecks" in text)
        mined.append(time.perf_counter() - sent)
    yield Figure(f"seek to Insights' new results, {fleet}", statistics.median(mined), "s")


def _views(screen, fleet, samples, views):
    for view in views:
        screen.send("L", str(VIEWS.index(view) + 1), *["l"] * (view == "Signals"), "g")
        screen.wait_for_rest(3)
        moves = _p95(screen, MOVES.get(view, ("j", "k")), samples)
        yield Figure(f"key to paint, {view}, {fleet}, p95", moves, "ms", at_most=PAINT)
        screen.send("[", "[")
        yield Figure(
            f"seek to paint, {view}, {fleet}, p95", _p95(screen, SEEKS, 2 * samples), "ms", at_most=PAINT
        )


def _one_run(bench, agents, events, samples):
    home = crowd(bench.inputs, agents, events, family=agents)
    fleet = f"one run of {agents} agents and {events:,} events"
    with Screen(bench, _environment(bench, home), "replay", "s0000000") as screen:
        screen.wait_for("Job ")
        screen.wait_for_rest(bench.pick(1, 10, 20))
        yield from _views(screen, fleet, samples, VIEWS)
        screen.send("4", "L", *["["] * 12, "Space")
        screen.wait_for("▶")
        frames, start, seconds = [], time.perf_counter(), bench.pick(0.5, 3, 10)
        while time.perf_counter() < start + seconds:
            screen.read(1)
            frames.append(time.perf_counter())
            screen.settle(0.005)
        gaps = [later - earlier for earlier, later in pairwise(frames)]
        yield Figure(
            f"Graph playing {agents} agents", 1 / statistics.mean(gaps), "frames a second", at_least=20
        )
