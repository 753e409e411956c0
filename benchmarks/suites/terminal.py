"""The terminal pane, here and over SSH on loopback: on a tmux pane, and on a shell of deck's own."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.bench import DECK, Figure, cpu_share, percentile
from benchmarks.screen import Screen
from benchmarks.suites.hosts import ONE_WAY, SERVER, working
from tests.support.ssh import Network
from tests.support.tmux import Tmux

# Each key brings a word that is nowhere else on the screen.
ECHO = (
    "import os, tty; tty.setcbreak(0); print('listen' + 'ing', flush=True); n = 0\n"
    "while os.read(0, 1) != b'.': n += 1; print(f'echo{n}x', flush=True)\n"
    "print('stop' + 'ped')"
)


def run(bench):
    environment = bench.environment(bench.scratch / "home") | {"SHELL": "/bin/sh"}
    flood = write_flood(bench.scratch / "flood", bench.pick(1, 10, 10))
    (bench.scratch / "echo.py").write_text(ECHO)
    with closing(Network(environment["HOME"], bench.scratch / "hosts")) as network:
        box = network.host("box", SERVER)
        network.cable("far", box, ONE_WAY)
        listing = subprocess.run(
            [*DECK, "hosts", "--host=far", "--json"], env=environment, capture_output=True
        )
        round_trip = json.loads(listing.stdout)["hosts"][1]["delay_ms"]
        yield Figure("round trip to the far host", round_trip, "ms")
        places = [("here", None, 0), ("over SSH", "box", 0), ("far away", "far", round_trip)]
        for place, host, delay in bench.pick(places[:1], places, places):
            home = box.home if host else Path(environment["HOME"])
            for kind in ("tmux pane", "shell"):
                with closing(Tmux(environment)) as tmux:
                    talk = working(home, "root")
                    if kind == "tmux pane":
                        pane = tmux.start(["/bin/sh"], size=(140, 30))
                        (home / ".claude/sessions").joinpath(f"{os.getpid()}.json").unlink()
                        talk.run_as(int(tmux.fact(pane, "pane_pid")), "idle")
                    with Screen(bench, environment, *[f"--host={host}"] * bool(host)) as screen:
                        attach(screen, kind, host or "local")
                        yield from measure(bench, screen, f"{kind} {place}", delay, flood)
                shutil.rmtree(home / ".claude")


def write_flood(path, megabytes):
    line = "".join(f"\x1b[3{n % 8}mword{n} \x1b[38;2;{n};90;200m日本語\x1b[0m " for n in range(8)) + "\n"
    path.write_bytes(line.encode() * (megabytes * 10**6 // len(line.encode()) + 1))
    return path


def attach(screen, kind, host):
    screen.wait_until(lambda text: "Task root" in text and "idle" in text)
    screen.send("a")
    screen.wait_until(lambda text: any(line.rstrip()[-1:] in ("$", "#") for line in text.split("\n")[10:]))
    screen.wait_until(lambda text: re.search(f"─ .*{kind} .*on {host} ", text), 10)


def measure(bench, screen, name, round_trip, flood):
    screen.send(f"{sys.executable} -IS {bench.scratch}/echo.py", "Enter")
    screen.wait_for("listening")
    delays = []
    for number in range(1, bench.pick(5, 40, 100) + 1):
        screen.settle(0.12, 0.3)
        sent = screen.send("k")
        delays.append((screen.wait_for(f"echo{number}x") - sent) * 1000)
    limit = round(round_trip + 30)
    yield Figure(f"{name}: key echo, median", statistics.median(delays), "ms", limit)
    yield Figure(f"{name}: key echo, p95", percentile(delays, 95), "ms", limit)
    screen.send(".")
    screen.wait_for("stopped")
    sent = screen.send(f"cat {flood}; echo all''through", "Enter")
    seconds = screen.wait_for("allthrough") - sent
    yield Figure(f"{name}: {flood.stat().st_size / 1e6:.0f} MB of output", seconds, "s", 2)
    time.sleep(bench.pick(0, 3, 3))  # a pane counts as busy for two seconds more
    share = cpu_share(screen.pid, bench.pick(0.5, 5, 15))
    yield Figure(f"{name}: deck while it is open and idle", share, "% of a core", bench.pick(None, 3, 3))
