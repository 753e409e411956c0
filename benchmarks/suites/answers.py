"""From a key on deck's screen to the engine reading the answer, here and over SSH."""

import json
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from benchmarks.bench import DECK, Figure
from benchmarks.screen import Screen
from benchmarks.suites.hosts import ONE_WAY, SERVER
from deck.control.channel import RECENT_READ
from tests.support.dialogs import AtPrompts
from tests.support.running import until
from tests.support.ssh import Network
from tests.support.tmux import Tmux

BETWEEN_KEYS = 2.2  # seconds, after which the screen does not wait to see whether the key is held


def run(bench):
    environment = bench.environment(bench.scratch / "home")
    with closing(Network(environment["HOME"], bench.scratch / "hosts")) as network:
        box = network.host("box", SERVER)
        network.cable("far", box, ONE_WAY)
        listing = subprocess.run(
            [*DECK, "hosts", "--host=far", "--json"], env=environment, capture_output=True
        )
        round_trip = json.loads(listing.stdout)["hosts"][1]["delay_ms"]
        places = [
            ("here", Path(environment["HOME"]), [], 0),
            ("far away", box.home, ["--host=far"], round_trip),
        ]
        for place, home, options, delay in bench.pick(places[:1], places, places):
            rounds = bench.pick(1, 3, 9)
            # deck waits longer for a pane that has just read a key, in case that was an Escape.
            pauses = {"a quiet pane": bench.pick(1, RECENT_READ, RECENT_READ), "the pane again": BETWEEN_KEYS}
            with closing(Tmux(environment)) as tmux:
                engine = AtPrompts(tmux, home, [f"make step{number}x" for number in range(2 * rounds)])
                with Screen(bench, environment, "--view=inbox", *options) as screen:
                    for name, pause in pauses.items():
                        median = statistics.median(answer_one(screen, engine, pause) for _ in range(rounds))
                        limit = round(delay + 100)
                        yield Figure(
                            f"key to engine, {name}, {place}", median, "ms", bench.pick(None, limit, limit)
                        )
                engine.talk.path.unlink()


def answer_one(screen, engine, pause):
    number = len(engine.typed())
    screen.wait_until(lambda text: f"step{number}x" in text and "y allow" in text)
    time.sleep(pause)
    sent = time.time()
    screen.send("y")
    _, read = until(lambda: engine.typed()[number:])[0]
    return (float(read) - sent) * 1000
