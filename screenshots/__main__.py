"""Makes every picture in this folder from the real app, in real tmux."""

import re
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.screen import Screen
from screenshots.svg import svg_of
from tests.support.claude import Transcript
from tests.support.tmux import Tmux

FOLDER = Path(__file__).parent
WIDE, SIDE_PANE = (132, 38), (34, 32)
SHORT = (120, 18)
VIEWS = ("tree", "waves", "seats", "graph", "signals", "insights")
STAND_IN = "printf '\\n A stand-in for an engine.\\n\\n Run alembic upgrade head? [y/n] '; read answer"


def save(screen, name, size, title):
    screen.settle(0.1, 0.3)
    captured = screen.tmux("capture-pane", "-p", "-e", "-N").rstrip("\n")
    (FOLDER / f"{name}.svg").write_text(svg_of(captured, size, title))


def mock_fleet(bench, environment):
    with (
        Screen(bench, environment, "demo", size=WIDE) as wide,
        Screen(bench, environment, "demo", size=SIDE_PANE) as narrow,
    ):
        with narrow.drained():
            wide.wait_until(lambda text: "3 refusals" in text)
        save(narrow, "side-pane", SIDE_PANE, "deck demo")
        wide.send("n")
        for number, view in enumerate(VIEWS, 1):
            wide.send(str(number))
            wide.wait_for_rest(0.5)
            save(wide, view, WIDE, "deck demo")


def inbox(bench, environment):
    with Screen(bench, environment, "demo", "--view", "inbox", size=SHORT) as screen:
        screen.wait_until(
            lambda text: "2 to review" in text and "y allow" in text and re.search(r"\$\d", text)
        )
        save(screen, "inbox", SHORT, "deck demo")


def the_loop(bench, environment):
    with Screen(bench, environment, "demo", size=WIDE) as screen:

        def take(name, expected, *keys):
            for key in keys:
                screen.send(key)
                screen.wait_for_rest(0.2)
            screen.wait_until(lambda text: expected in text)
            save(screen, name, WIDE, "deck demo")

        screen.wait_until(lambda text: "3 refusals" in text)
        take("search", "agents", "\x06", "timeout")
        take("spend", "from cache", "\x1b", "\x1b", "8")
        take(
            "review",
            "1 remark",
            "1",
            "/Add retries\r",
            "v",
            "J",
            "jjjj",
            "c",
            "Set this to 1 for old rows.\r",
        )


def terminal_pane(bench, environment):
    with closing(Tmux(environment)) as agents:
        pane = agents.start(["sh", "-c", STAND_IN], size=(100, 12))
        root = Transcript.root(environment["HOME"], start=time.time() - 50).prompt("Add retries")
        root.spawn("a1", "Review patch", background=True).request()
        root.spawn("a2", "Migrate schema").call("Bash", {"command": "alembic upgrade head"})
        root.run_as(int(agents.fact(pane, "pane_pid")), "waiting", waitingFor="permission prompt")
        with Screen(bench, environment, size=WIDE) as screen:
            screen.wait_until(lambda text: "wants to run" in text)
            screen.send("n", "a")
            screen.wait_until(lambda text: "stand-in" in text)
            screen.wait_for_rest(3)
            save(screen, "terminal", WIDE, "deck")


with tempfile.TemporaryDirectory() as scratch:
    bench = Bench("small", Path(scratch), Path(scratch))
    for take in (mock_fleet, inbox, the_loop, terminal_pane):
        take(bench, {**bench.environment(Path(scratch, take.__name__)), "COLORTERM": "truecolor"})
