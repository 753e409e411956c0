"""The screen with other hosts, served on loopback by OpenSSH if it is installed, else by asyncssh."""

import json
import os
import statistics
import subprocess
import time
from contextlib import closing

import psutil

from benchmarks.bench import DECK, Figure, percentile
from benchmarks.screen import Screen
from tests.support.claude import Transcript
from tests.support.ssh import SSHD, Network

SERVER = "sshd" if SSHD else "asyncssh"
ONE_WAY = 0.02  # seconds that the far host's cable adds


def run(bench):
    environment = bench.environment(bench.scratch / "home")
    with closing(Network(environment["HOME"], bench.scratch / "hosts")) as network:
        yield from spawns(bench, environment, network)
        yield from idle(bench, environment, network)


def working(home, session):
    root = Transcript.root(home, session, start=time.time() - 3600).prompt(f"Task {session}").reply()
    root.run_as(os.getpid(), "idle")
    return root


def spawns(bench, environment, network):
    box = network.host("box", SERVER)
    network.cable("far", box, ONE_WAY)
    root = working(box.home, "root").prompt()
    root.run_as(os.getpid())
    listing = subprocess.run([*DECK, "hosts", "--host=far", "--json"], env=environment, capture_output=True)
    round_trip, delays = json.loads(listing.stdout)["hosts"][1]["delay_ms"], []
    with Screen(bench, environment, "--host=far", size=(140, 70)) as screen:
        screen.wait_for("Task root")
        time.sleep(1)  # for the collector to set up its watch
        for number in range(bench.pick(3, 15, 40)):
            screen.settle(0.1, 0.3)
            root.clock[0], label = time.time() - 3, f"Spawned{number:03}"
            written = time.perf_counter()
            root.spawn(f"child{number}", label)
            delays.append((screen.wait_for(label) - written) * 1000)
    yield Figure("round trip to the host", round_trip, "ms")
    yield Figure("remote spawn on screen, median", statistics.median(delays), "ms", round(round_trip + 100))
    yield Figure("remote spawn on screen, p95", percentile(delays, 95), "ms", round(round_trip + 100))


def idle(bench, environment, network):
    count, seconds = bench.pick((2, 1), (10, 15), (50, 30))
    for number in range(count):
        working(network.host(f"h{number}", SERVER).home, f"h{number}")
    options = [f"--host=h{number}" for number in range(count)]
    with Screen(bench, environment, *options, size=(140, 70)) as screen:
        screen.wait_until(lambda text: all(f"Task h{number} " in text for number in range(count)))
        yield Figure(f"{count} hosts on screen", time.perf_counter() - screen.launched, "s")
        time.sleep(seconds / 5)
        process = psutil.Process(screen.pid)
        process.cpu_percent()
        screen.settle(seconds, seconds)
        share = process.cpu_percent()
        if f"{count + 1}/{count + 1}" not in screen.text():
            raise RuntimeError(f"a host was lost:\n{screen.text()}")
        yield Figure(f"idle screen with {count} hosts", share, "% of a core", 3)
        yield Figure(f"its memory with {count} hosts", process.memory_info().rss / 1e6, "MB")
