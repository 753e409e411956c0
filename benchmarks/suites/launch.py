"""From typing `deck` to the first real rows, and what it costs to leave open."""

import os
import shutil
import statistics
import time

from benchmarks import homes
from benchmarks.bench import Figure, cpu_share, megabytes
from benchmarks.fleets import Live
from benchmarks.screen import Screen

SESSIONS = 20


def run(bench):
    sizes = bench.pick([2], [100], [1000, 10_000])
    histories = {f"{size:,} MB of history": homes.home(bench.inputs, size)[0] for size in sizes}
    histories |= {"the given history": bench.history} if bench.history else {}
    for number, (name, history) in enumerate(histories.items()):
        home = bench.scratch / f"home{number}"
        environment = {**bench.environment(home), "CLAUDE_CONFIG_DIR": str(history / ".claude")}
        for one in range(SESSIONS):
            session = Live.root(home, f"s{one}", time.time() - 4000).prompt(f"Resting {one}")
            session.reply().run_as(os.getpid(), "idle").rename(home / f".claude/sessions/{one}.json")
        yield from _launches(bench, environment, home, name, None if number else 150)
    for size in bench.pick([1], [20, 200], [200, 2000]):
        yield _one_file_open(bench, size)


def _one_file_open(bench, size):
    history, _ = homes.home_of_one_file(bench.inputs, size)
    environment = {
        **bench.environment(bench.scratch / f"file{size}"),
        "CLAUDE_CONFIG_DIR": str(history / ".claude"),
    }
    with Screen(bench, environment, "--all") as screen:
        screen.wait_until(lambda text: "marathon" in text and "reading history" not in text)
        screen.wait_for_rest(bench.pick(1, 10, 60))
        with screen.drained():
            time.sleep(bench.pick(0, 3, 30))  # deck gives memory back once it has been at rest
        return Figure(
            f"memory of all processes, one file of {size:,} MB open", megabytes(screen.pid), "MB", 150
        )


def _first_rows(screen):
    return screen.wait_for("Resting") - screen.launched


def _launches(bench, environment, home, history, most_megabytes):
    runs, cold, warm = bench.pick(1, 3, 5), [], []
    for _ in range(runs):
        shutil.rmtree(home / ".cache", ignore_errors=True)
        with Screen(bench, environment) as screen:
            cold.append(_first_rows(screen))
    yield Figure(f"first rows, {history}, no index", statistics.median(cold), "s", at_most=1)
    with Screen(bench, environment) as screen:
        _first_rows(screen)
        screen.wait_until(lambda text: "reading history" not in text)
    for _ in range(runs):
        with Screen(bench, environment) as screen:
            warm.append(_first_rows(screen))
    yield Figure(f"first rows, {history}, warm", statistics.median(warm), "s", at_most=0.5)
    with Screen(bench, environment) as screen:
        _first_rows(screen)
        screen.wait_until(lambda text: "reading history" not in text)
        screen.wait_for_rest(bench.pick(1, 10, 200))
        seconds = bench.pick(1, 10, 60)
        with screen.drained():
            time.sleep(bench.pick(0, 0, 75))  # past the one-off learning of guards' limits
        screen.wait_for_rest(bench.pick(1, 10, 200))
        share = cpu_share(screen.pid, seconds)
        yield Figure(f"idle, {history}, {SESSIONS} live sessions", share, "% of a core", at_most=0.5)
        yield Figure(f"memory of all processes, {history}", megabytes(screen.pid), "MB", most_megabytes)
        yield Figure(
            "output while the screen read the same", _needless_output(screen, seconds / 4), "B", at_most=0
        )


def _needless_output(screen, seconds):
    """Ages do change, so only output that leaves the picture as it was counts."""
    wasted, deadline = 0, time.monotonic() + seconds
    screen.settle()
    while time.monotonic() < deadline:
        before = screen.tmux("capture-pane", "-p", "-e")
        written = screen.settle(0.25)
        wasted += written if screen.tmux("capture-pane", "-p", "-e") == before else 0
    return wasted
