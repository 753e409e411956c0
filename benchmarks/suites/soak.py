"""A long time under load. Each event should cost as much at the end as at the start."""

from benchmarks.bench import Figure, cpu_share, megabytes, percentile
from benchmarks.load import EVENTS_PER_SECOND, LOAD, busy_agents, writing
from benchmarks.screen import Screen


def run(bench):
    home, (parts, seconds) = bench.scratch / "home", bench.pick((2, 1), (2, 15), (4, 900))
    environment, members = bench.environment(home), busy_agents(home)
    with Screen(bench, environment) as screen:
        screen.wait_for("Busy ")
        with writing(members):
            for part in range(1, parts + 1):
                with screen.drained():
                    before, share = megabytes(screen.pid), cpu_share(screen.pid, seconds)
                each = (megabytes(screen.pid) - before) * 1e6 / (seconds * EVENTS_PER_SECOND)
                keys = [
                    screen.time_key(key, showing=word) for key, word in (("+", "at 2x"), ("-", "at 1x")) * 10
                ]
                name = f"{LOAD}, until {part * seconds:,} s"
                yield Figure(f"{name}: memory gained for each event", each, "B")
                yield Figure(f"{name}: CPU", share, "% of a core", at_most=30)
                yield Figure(f"{name}: key to paint, p95", percentile(keys, 95), "ms")
            yield Figure(f"{LOAD}: memory of all processes at the end", megabytes(screen.pid), "MB")
