"""Events that share a stamp."""

import itertools

import pytest

from deck.sources.spool.source import SpoolSource
from deck.sources.spool.ties import Ties
from tests.support.bus import event, spool
from tests.support.watching import Watching

WHOLE = 1_780_000_000
FINE = WHOLE + 0.123456
STAMPS = pytest.mark.parametrize("ts", [WHOLE, WHOLE + 0.125, FINE])


def look():
    return Watching(SpoolSource).look(WHOLE + 10)


@STAMPS
@pytest.mark.parametrize("kinds", list(itertools.permutations(["spawned", "tool_call", "error"])))
def test_an_ending_is_last(ts, kinds):
    spool(*(event("a", kind, ts=ts, status="running") for kind in kinds))
    assert look()["a"].status == "failed"


@STAMPS
@pytest.mark.parametrize("between", [0, 600])
@pytest.mark.parametrize(("words", "status"), [("paused running", "running"), ("running paused", "blocked")])
def test_the_rest_keep_their_order(ts, between, words, status):
    for word in words.split():
        spool(event("a", "status", ts=ts, status=word))
        spool(*(event(f"other-{n}", "heartbeat", ts=ts) for n in range(between)))
    assert look()["a"].status == status


def test_a_whole_second_outlasts_many_fine_stamps():
    ties = Ties()
    first = ties.time_of("a", "status", WHOLE)
    for n in range(5000):
        ties.time_of(f"other-{n}", "note", FINE + n * 1e-5)
    assert ties.time_of("a", "status", WHOLE) > first


@STAMPS
def test_a_long_batch_stays_in_order_and_before_the_next_stamp(ts):
    ties = Ties()
    times = [ties.time_of("a", kind, ts) for kind in ("spawned", *["note"] * 2000, "error")]
    times += [ties.time_of("a", kind, ts + 2e-6) for kind in ("spawned", "note")]
    assert times == sorted(set(times))
