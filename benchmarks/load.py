"""A hundred Claude Code agents that write a thousand records a second between them."""

import multiprocessing
import os
import random
import time
from contextlib import contextmanager

from benchmarks.fleets import Live, step_lines

AGENTS, RECORDS_PER_SECOND = 100, 1000
EVENTS_PER_SECOND = RECORDS_PER_SECOND * 4 / 3
LOAD = f"{AGENTS} agents writing {RECORDS_PER_SECOND:,} records a second"


def busy_agents(home):
    roots = [Live.root(home, f"s{number}").prompt(f"Busy {number}") for number in range(AGENTS // 10)]
    for number, root in enumerate(roots):
        root.run_as(os.getpid()).rename(home / f".claude/sessions/{number}.json")
    return roots + [root.spawn(f"a{root.session}x{n}", background=True) for root in roots for n in range(9)]


@contextmanager
def writing(members):
    writer = multiprocessing.get_context("fork").Process(target=_write_steadily, args=[members], daemon=True)
    writer.start()
    try:
        yield
    finally:
        writer.kill()
        writer.join()


def _write_steadily(members):
    chance, start, written = random.Random(2), time.monotonic(), 0
    files = [
        (
            member.path.open("ab", buffering=0),
            {"sessionId": member.session, "version": "2.1.358", **member.common},
        )
        for member in members
    ]
    while True:
        file, common = chance.choice(files)
        for line in step_lines(common, time.time(), chance):
            written += bool(file.write(line))
        time.sleep(max(start + written / RECORDS_PER_SECOND - time.monotonic(), 0))
