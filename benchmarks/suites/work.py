"""`deck diff` and `deck show`, warm. A diff's time should follow its own size, not its transcript's."""

import subprocess

from benchmarks.bench import DECK, Figure
from tests.support.claude import Transcript
from tests.support.work import write

LINES, FILES = 20_000, 200


def run(bench):
    runs = bench.pick(1, 3, 3)
    content = "total = round(sum(items), 2)\n" * (LINES // FILES)
    for size in bench.pick([0], [0, 20], [0, 500]):
        environment = bench.environment(home := bench.scratch / f"home{size}")
        root = Transcript.root(home, cwd=str(home / "shop")).prompt()
        for number in range(FILES):
            write(root, f"{number}.py", content)
            for _ in range(size):
                root.result(root.call(), "x" * (1_000_000 // FILES))
        bench.time_command([*DECK, "ls", "root"], environment)
        for command in ("ls", "diff", "show"):
            seconds, output = bench.time_command([*DECK, command, "root"], environment, runs)
            assert command == "ls" or output.count(b"\n+total") == LINES
            yield Figure(
                f"deck {command}, {LINES:,} changed lines among {size} MB of other calls", seconds, "s"
            )
    subprocess.run(["git", "init", "-q", home / "shop"], env=environment, check=True)
    for number in range(FILES):
        (home / f"shop/{number}.py").write_text(content)
    seconds, output = bench.time_command([*DECK, "diff", "root", "--git"], environment, runs)
    assert output.count(b"\n+total") == LINES
    yield Figure(f"deck diff --git, {LINES:,} lines", seconds, "s")
