"""What every suite is given, and what it gives back."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

SIZES = ("tiny", "small", "large")
DECK = [str(Path(sys.executable).with_name("deck"))]


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def missed(self):
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)


@dataclass
class Bench:
    size: str
    scratch: Path  # empty, and removed afterwards
    inputs: Path  # for seeded inputs that are slow to build; suites share it
    history: Path | None = None  # a home that the benchmark did not build

    def pick(self, tiny, small, large):
        return (tiny, small, large)[SIZES.index(self.size)]

    def environment(self, home):
        """Bare, so that nothing reaches the real user's files."""
        Path(home).mkdir(parents=True, exist_ok=True)
        return {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TERM": "xterm-256color"}

    def time_command(self, command, environment, runs=1, check=True):
        """The median seconds, and the last run's output."""
        seconds = []
        for _ in range(runs):
            start = time.perf_counter()
            done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, check=check)
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds), done.stdout


def percentile(values, share):
    return (
        statistics.quantiles(values, n=100, method="inclusive")[share - 1] if len(values) > 1 else values[0]
    )


def family(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def cpu_share(pid, seconds):
    """Percent of one core that a process and its descendants use over the next seconds."""

    def used():
        return sum(sum(process.cpu_times()[:4]) for process in family(pid))

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds * 100


def megabytes(pid):
    """Resident, summed over a process and its descendants."""
    return sum(process.memory_info().rss for process in family(pid)) / 1e6


def offline_prefix():
    """The words that run a peer with no network, if this machine allows that."""
    for words in (["unshare", "-n"], ["unshare", "-rn"]) if shutil.which("unshare") else ():
        if subprocess.run([*words, "true"], capture_output=True).returncode == 0:
            return words
    return None
