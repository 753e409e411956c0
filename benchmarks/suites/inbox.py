"""The inbox's queue. An update's time should follow what changed, and stay well under that of a frame."""

import statistics
import time

from benchmarks.bench import Figure
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.model.status import Status
from deck.present.inbox import Inbox, SeenMarks


def finish(fleet, number, t):
    agent = f"claude:s{number}"
    events = [e.Reply(t, agent, "Done."), e.StatusChange(t + 0.001, agent, Status.DONE, "its turn ended")]
    fleet.add(Origin(LOCAL, "claude", agent), events)


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return (time.perf_counter() - start) * 1000, result


def run(bench):
    now, fleet, size = time.time(), Fleet(), bench.pick(200, 10_000, 10_000)
    for number in range(size):
        finish(fleet, number, now - number - 1)
    inbox = Inbox(SeenMarks(start=now - 100.5))
    built, _ = timed(inbox.update, fleet.live(now))
    assert len(inbox.to_review) == 100
    yield Figure(f"the inbox of {size:,} sessions, from nothing", built, "ms")
    frames, updates = [], []
    for step in range(30):
        finish(fleet, size - 1 - step, now + step)
        spent, frame = timed(fleet.live, now + step)
        frames.append(spent)
        updates.append(timed(inbox.update, frame)[0])
    assert len(inbox.to_review) == 130
    yield Figure("the inbox after one of them finishes", statistics.median(updates), "ms")
    share = statistics.median(updates) / statistics.median(frames)
    yield Figure("that, as a share of making the frame", share, "x", at_most=1)
