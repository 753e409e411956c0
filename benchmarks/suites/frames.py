"""What one write, and one seek, cost the fleet when very many agents are at work."""

import gc
import random
import time

from benchmarks.bench import Figure, percentile
from deck.__main__ import GC_THRESHOLDS
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import Origin
from deck.model.tokens import Tokens

START, SECONDS, STEPS = 1_780_000_000.0, 500, 8


def run(bench):
    usual = gc.get_threshold()
    gc.set_threshold(*GC_THRESHOLDS)  # as deck runs. One full collection costs as much as ten steps
    try:
        yield from _measure(bench)
    finally:
        gc.set_threshold(*usual)


def _measure(bench):
    agents, samples = bench.pick((100, 3), (2000, 10), (10_000, 20))
    chance = random.Random(1)
    for shape, is_one_family in (("one family", True), ("separate sessions", False)):
        fleet, name = _at_work(agents, chance, is_one_family), f"{agents:,} agents in {shape}"
        fleet.live(now := START + SECONDS)

        def write(number, fleet=fleet, now=now):
            agent = f"x:{chance.randrange(agents)}"
            fleet.add(Origin("local", "x", agent), _step(now + number, agent, chance))
            fleet.live(now + number)

        yield Figure(f"one write, {name}, p95", _p95(write, samples), "ms", at_most=10)
        fleet.frame_at(middle := START + SECONDS / 2)
        for kind, seek in (
            ("a step", lambda number, fleet=fleet, t=middle: fleet.frame_at(t + number / 20)),
            ("a far seek", lambda _, fleet=fleet: fleet.frame_at(START + chance.uniform(0, SECONDS))),
        ):
            yield Figure(f"{kind}, {name}, p95", _p95(seek, samples), "ms", at_most=33)


def _step(t, agent, chance):
    key = chance.getrandbits(50)
    return [
        e.Request(t, agent),
        e.Response(t + 0.1, agent, key, "model", Tokens(9, 90)),
        e.ToolCall(t + 0.2, agent, key, "Bash"),
        e.ToolResult(t + 0.3, agent, key),
    ]


def _at_work(agents, chance, is_one_family):
    fleet = Fleet()
    for number in range(agents):
        agent = f"x:{number}"
        events = [e.Link(START, agent, "x:0")] if number and is_one_family else [e.Label(START, agent, "Job")]
        for t in sorted(chance.uniform(1, SECONDS - 1) for _ in range(STEPS)):
            events += _step(START + t, agent, chance)
        fleet.add(Origin("local", "x", agent), events)
    return fleet


def _p95(work, samples):
    """In CPU time, which other work on the machine does not change."""
    costs = []
    for number in range(1, samples + 1):
        start = time.process_time()
        work(number)
        costs.append((time.process_time() - start) * 1000)
    return percentile(costs, 95)
