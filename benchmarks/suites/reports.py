"""Each report, warm, on a small history and on a large one."""

from benchmarks import homes
from benchmarks.bench import DECK, Figure

REPORTS = ("ls", "ls --all", "signals --all", "health", "brief", "check", "mine --all", "doctor")


def run(bench):
    for size in bench.pick([2], [5, 100], [5, 1000]):
        home, _ = homes.home(bench.inputs, size)
        environment = {
            **bench.environment(bench.scratch / f"home{size}"),
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        }
        bench.time_command([*DECK, "ls", "--all"], environment)
        for report in REPORTS:
            seconds, _ = bench.time_command(
                [*DECK, *report.split()], environment, bench.pick(1, 3, 3), check=report != "check"
            )
            yield Figure(f"deck {report}, {size:,} MB", seconds, "s")
