"""From a key to the painted preview, review and transcript, here and over SSH."""

import json
import subprocess
import time
from contextlib import closing

from benchmarks.bench import DECK, Figure, percentile
from benchmarks.screen import Screen
from benchmarks.suites.hosts import ONE_WAY, SERVER
from tests.support.claude import START, Transcript
from tests.support.ssh import Network
from tests.support.work import write

PAINT, OPEN = 33, 200  # ms
READING = 0.15  # seconds between keys, which is faster than anyone reads
LINES, RESULT_SIZE = 20_000, 50_000
REPLY = """## Summary

Totals now round **once**, in `total()`. Answer**{number}**. See [the notes](https://example.com/notes).

| File | Change |
|---|---|
| `cart.py` | Rounds at the end |
| `tax.py` | Keeps fractions of a cent |

```python
def total(items):
    return round(sum(item.price for item in items), 2)
```

- All 41 tests pass, and the slow ones are as slow as they were before this change.
- The changelog is still to do.
"""


def run(bench):
    agents, megabytes = bench.pick((3, 8), (20, 20), (40, 500))
    environment = bench.environment(bench.scratch / "home")
    with closing(Network(environment["HOME"], bench.scratch / "hosts")) as network:
        box = network.host("box", SERVER)
        network.cable("far", box, ONE_WAY)
        _write_history(box.home, agents, megabytes)
        with Screen(bench, bench.environment(box.home), "--all") as screen:
            yield from _measure(screen, agents, megabytes, "", round_trip=0)
        listing = subprocess.run(
            [*DECK, "hosts", "--host=far", "--json"], env=environment, capture_output=True
        )
        round_trip = round(json.loads(listing.stdout)["hosts"][1]["delay_ms"])
        yield Figure("round trip to the host", round_trip, "ms")
        with Screen(bench, environment, "--all", "--host=far") as screen:
            yield from _measure(screen, agents, megabytes, " over SSH", round_trip)


def _write_history(home, agents, megabytes):
    """Newest first: the agents with answers, then the one with the long diff and transcript."""
    for number in range(agents):
        root = Transcript.root(home, f"s{number}", start=START - 100 * number).prompt(f"Task {number}")
        write(root, "cart.py", f"changed_by_{number:03} = True\n" * 30)
        root.reply(REPLY.format(number=f"{number:03}"))
    root = Transcript.root(home, "long", start=START - 1e6).prompt("The long one")
    write(root, "long.py", "".join(f"total_{number} = round(sum(items), 2)\n" for number in range(LINES)))
    for _ in range(megabytes * 1_000_000 // RESULT_SIZE):
        root.result(root.call(), "x" * RESULT_SIZE)
    root.prompt("Word " * 200 + "Lastword").reply("Finished")


def _time(screen, key, showing=None):
    screen.settle(READING, READING)
    return screen.time_key(key, showing=showing)


def _measure(screen, agents, megabytes, where, round_trip):
    def figure(name, value, limit):
        return Figure(name + where, value, "ms", at_most=limit + round_trip)

    screen.wait_until(lambda text: "Task 0" in text and "reading history" not in text)
    screen.send("g")
    screen.wait_for_rest(30)
    # The reply's label has asterisks in this word, so only the whole, rendered reply shows it.
    previews = [_time(screen, "j", f"Answer{number:03}") for number in range(1, agents)]
    yield figure("key to the next agent's rendered reply, p95", percentile(previews, 95), PAINT)
    opened = []
    for number in reversed(range(agents)):
        opened.append(_time(screen, "v", f"changed_by_{number:03}"))
        screen.send("v", "k")
        screen.settle()
    yield figure("key to the first review", opened[0], OPEN)
    yield figure("key to a review's diff, p95", percentile(opened[1:], 95), PAINT)
    screen.send("G")
    time.sleep(0.5)
    yield figure(f"opening a {LINES:,}-line diff", _time(screen, "v", "total_1 "), OPEN)
    moves = [_time(screen, key) for key in ("j", "NPage", "NPage", "k", "G", "PPage", "g") * (agents // 3)]
    yield figure(f"key to paint in a {LINES:,}-line diff, p95", percentile(moves, 95), PAINT)
    screen.send("v")
    yield figure(f"opening a {megabytes} MB transcript", _time(screen, "Enter", "Lastword"), OPEN)
    moves = [_time(screen, "PPage") for _ in range(min(agents, megabytes // 4))]
    yield figure(f"key to paint in a {megabytes} MB transcript, p95", percentile(moves, 95), PAINT)
