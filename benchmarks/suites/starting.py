"""`deck new`, `deck stop` and `deck resume`, on a stand-in for an engine that starts at once."""

import statistics
from contextlib import closing

from benchmarks.bench import DECK, Figure
from tests.support.engine import Installed
from tests.support.tmux import Tmux


def run(bench):
    environment = bench.environment(home := bench.scratch / "home") | {"SHELL": "/bin/sh"}
    Installed(home, "claude")
    times = {"new": [], "stop": [], "resume": [], "ls": []}

    def timed(command, *arguments):
        seconds, output = bench.time_command([*DECK, command, *arguments], environment)
        times[command].append(seconds)
        return output.decode().strip()

    with closing(Tmux(environment)) as tmux:
        tmux.start(["cat"])
        environment = environment | {"TMUX": f"{tmux.socket},0,0"}
        for _ in range(bench.pick(1, 5, 15)):
            agent = timed("new", "claude", "--in", home, "--", "Round the totals. " * 5000)
            timed("ls", agent)
            timed("stop", agent, "--yes")
            assert timed("resume", agent) == agent
            timed("stop", agent, "--yes")
    medians = {command: statistics.median(seconds) for command, seconds in times.items()}
    yield Figure("deck new with a 90 KB prompt, until its session is seen", medians["new"], "s", 2)
    yield Figure("deck resume, until its session is seen", medians["resume"], "s", 2)
    yield Figure("deck stop of an idle agent, until it has ended", medians["stop"], "s", 1)
    yield Figure("deck ls of that agent, for comparison", medians["ls"], "s")
