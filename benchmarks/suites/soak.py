"""A long time under load. Each event should cost as much at the end as at the start."""

from benchmarks.bench import Figure, cpu_share, megabytes
from benchmarks.load import EVENTS_PER_SECOND, LOAD, busy_agents, writing
from benchmarks.screen import Screen


def run(bench):
    home, half = bench.scratch / "home", bench.pick(1, 15, 900)
    environment, members = bench.environment(home), busy_agents(home)
    with Screen(bench, environment) as screen:
        screen.wait_for("Busy ")
        with writing(members), screen.drained():
            for name in ("first", "second"):
                before, share = megabytes(screen.pid), cpu_share(screen.pid, half)
                each = (megabytes(screen.pid) - before) * 1e6 / (half * EVENTS_PER_SECOND)
                yield Figure(f"{LOAD}, {name} {half:,} s: memory gained for each event", each, "B")
                yield Figure(f"{LOAD}, {name} {half:,} s: CPU", share, "% of a core", at_most=30)
