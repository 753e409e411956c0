"""All of history, warm: in `ls --all` and in the Tree."""

import statistics
import time

from benchmarks import homes
from benchmarks.bench import DECK, Figure, megabytes
from benchmarks.screen import Screen

TARGETS = {1000: (0.5, None), 10_000: (2, 200)}  # seconds and megabytes, by the megabytes of history


def run(bench):
    sizes = bench.pick([2], [100], [1000, 10_000])
    for size in sizes:
        yield from measure(bench, f"{size:,} MB", homes.home(bench.inputs, size)[0], *TARGETS.get(size, ()))
    if bench.history:
        yield from measure(bench, "the given history", bench.history)


def measure(bench, name, history, most_seconds=None, most_megabytes=None):
    environment = {**bench.environment(bench.scratch / name), "CLAUDE_CONFIG_DIR": str(history / ".claude")}
    command, runs, waits = [*DECK, "ls", "--all"], bench.pick(1, 3, 3), []
    yield Figure(f"ls --all, {name}, no index", bench.time_command(command, environment)[0], "s")
    yield Figure(f"ls --all, {name}", bench.time_command(command, environment, runs)[0], "s", most_seconds)
    for _ in range(runs):
        with Screen(bench, environment) as screen:
            screen.wait_until(lambda text: "1 Tree" in text and "reading history" not in text)
            screen.wait_for_rest(bench.pick(1, 10, 10))
            day, start = megabytes(screen.pid), screen.send("w", "w", "w")
            screen.wait_for("all history")
            waits.append(_last_change(screen, quiet=bench.pick(0.3, 2, 2)) - start)
            screen.wait_for_rest(bench.pick(1, 10, 10))
            memory = megabytes(screen.pid)
    yield Figure(f"Tree, from a day to all history, {name}", statistics.median(waits), "s", most_seconds)
    yield Figure(f"memory of all processes, a day of {name}", day, "MB")
    yield Figure(f"memory of all processes, all of {name}", memory, "MB", most_megabytes)


def _last_change(screen, quiet):
    """The header names the range before it says that history is being read, so wait for a still picture."""
    shown, changed = screen.text(), time.perf_counter()
    while "reading history" in shown or time.perf_counter() < changed + quiet:
        screen.settle(0.02, 0.02)
        if (text := screen.text()) != shown:
            shown, changed = text, time.perf_counter()
    return changed
