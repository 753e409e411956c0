"""What deck costs while many sessions are alive, and none does anything."""

import os
import subprocess
import time
from contextlib import contextmanager

from benchmarks.bench import Figure, cpu_share
from benchmarks.fleets import Live
from benchmarks.screen import Screen

TARGETS = {20: 0.5, 1000: 3}  # percent of a core, by the number of sessions


def run(bench):
    for count in bench.pick([3], [20, 200], [20, 1000]):
        home = bench.scratch / f"home{count}"
        environment = bench.environment(home)
        with resting_sessions(home, count), Screen(bench, environment) as screen:
            screen.wait_for("Resting")
            with screen.drained():
                time.sleep(bench.pick(0, 5, 75))  # past the one-off learning of guards' limits
                share = cpu_share(screen.pid, bench.pick(1, 10, 30))
        yield Figure(f"idle, {count:,} living sessions", share, "% of a core", at_most=TARGETS.get(count))


@contextmanager
def resting_sessions(home, count):
    """Each has a process of its own."""
    processes = [subprocess.Popen(["sleep", "3600"]) for _ in range(count)]
    try:
        for number, process in enumerate(processes):
            session = Live.root(home, f"s{number}").prompt(f"Resting {number}").reply()
            session.run_as(process.pid, "idle")
            os.utime(session.path, (time.time() - 4000,) * 2)
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()
