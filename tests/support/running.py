import asyncio
import json
import subprocess
import sys
import time

DECK = [sys.executable, "-m", "deck"]
PATIENCE = 30


def deck(*arguments, status=0, stdin=None):
    """Run the real command, and check its exit status."""
    done = subprocess.run(
        [*DECK, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == status, done.stderr
    return done


def deck_json(*arguments, status=0):
    return json.loads(deck(*arguments, "--json", status=status).stdout)


def until(condition):
    """Wait for a true value, and return it."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


async def eventually(condition):
    """As `until`, inside an event loop."""
    async with asyncio.timeout(PATIENCE):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value
