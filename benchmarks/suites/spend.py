"""From a key to the painted Spend view, on a synthetic ledger of the size that so much history makes."""

import os
import random
import statistics
import time
from contextlib import closing
from unittest.mock import patch

from benchmarks.bench import DECK, Figure
from benchmarks.screen import Screen
from deck.history.spend import tables
from deck.history.spend.entries import Entry, Workplace
from deck.history.spend.ledger import LedgerStore
from deck.history.spend.segments import Packed
from deck.model.events import Response
from deck.model.tokens import Tokens

# What a gigabyte of real Claude Code transcripts holds.
AGENTS_PER_GB, RESPONSES_EACH, SECONDS_APART = 7000, 10, 30
DAYS, PROJECTS = 365, 40
MODELS = ("claude-opus-4-6", "claude-sonnet-4-5", "claude-haiku-4-5")
DRAWN = 100  # ms


def run(bench):
    gigabytes, runs = bench.pick(0.02, 1, 10), bench.pick(1, 3, 5)
    environment = bench.environment(bench.scratch / "home")
    with patch.dict(os.environ, environment, clear=True):
        _write_ledger(int(gigabytes * AGENTS_PER_GB))
    bench.time_command([*DECK, "usage", "--all"], environment)
    times = {"opened": [], "by week": [], "by project": [], "by session": [], "a session's agents": []}
    for _ in range(runs):
        with Screen(bench, environment, size=(100, 40)) as screen:
            screen.wait_for("Spend")
            screen.wait_for_rest(10)
            times["opened"].append(screen.time_key("8", showing="dollars a day"))
            screen.wait_for_rest(10)
            times["by week"].append(screen.time_key("Right", showing="└"))
            screen.time_key("Right", showing="└")
            times["by project"].append(screen.time_key("Right", showing="project-"))
            screen.send("Right", "Right", "Right")
            screen.wait_for_rest(10)
            times["by session"].append(screen.time_key("Right", showing="claude 0"))
            screen.wait_for_rest(10)
            times["a session's agents"].append(screen.time_key("Enter", showing=": 2 agents"))
    for name, own in times.items():
        what = f"Spend on a synthetic ledger of {gigabytes} GB of history, {name}"
        yield Figure(what, statistics.median(own), "ms", at_most=DRAWN)


def _write_ledger(agents):
    """Every other agent is a subagent."""
    chance, now = random.Random(1), time.time()
    with closing(LedgerStore()) as store, store.write() as db:
        for number in range(agents):
            agent, parent = f"claude:{number:08}", f"claude:{number - 1:08}"
            if number % 2 == 0:
                start = now - chance.uniform(1, DAYS) * 86_400
                place = Workplace(f"/work/project-{chance.randrange(PROJECTS)}")
            model = chance.choice(MODELS)
            responses = [
                Response(start + n * SECONDS_APART, agent, chance.getrandbits(60), model, _tokens(chance))
                for n in range(RESPONSES_EACH)
            ]
            parents = {agent: (1, parent)} if number % 2 else {}
            entry = Entry(responses, places={agent: (start, place)}, parents=parents)
            tables.add_nameless(db, Packed.of(entry), reader=0, read_at=0, gone=False)


def _tokens(chance):
    return Tokens(70, chance.randrange(450), chance.randrange(110_000), 2900)
