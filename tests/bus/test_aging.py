"""Spool files that are more than a day old, and descriptions that are repeated."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.present.agent_json import agent_json
from deck.sources.spool import store
from deck.sources.spool.aging import parts_of
from deck.sources.spool.source import SpoolSource
from tests.bus.test_spool import parsed
from tests.support.bus import ago, event, spool
from tests.support.claude import START
from tests.support.running import deck, deck_json
from tests.support.watching import Watching

DAY = 86_400


def fleet_of(*files):
    fleet = Fleet()
    for number, events in enumerate(files):
        fleet.add(Origin(LOCAL, "bus", str(number)), events)
    return fleet


def seen_at(fleet, t, *left_out):
    return [{**agent_json(a), **dict.fromkeys(left_out)} for a in fleet.frame_at(t).agents()]


def put_aside(path, days):
    os.utime(path, (ago(days * DAY), ago(days * DAY)))
    return path.rename(path.with_name(f"old-{20260199 - days}-0000.jsonl"))


def test_a_job_keeps_its_past_and_holds_nobody_elses():
    for days in range(6, 2, -1):
        start = ago(days * DAY + 4000)
        spool(event("job", "spawned", start, label="Indexer") if days == 6 else event("job", "note", start))
        spool(event(f"passer-{days}", "returned", start), event("job", "tool_call", start + 1, tool="Scan"))
        put_aside(
            spool(*(event("job", "heartbeat", start + n * 10, interval=10) for n in range(1, 400))), days
        )
    spool(event("job", "heartbeat", interval=10))
    (job,) = deck_json("ls")["agents"]
    assert (job["label"], job["status"], job["tool_calls"]) == ("Indexer", "running", 4)
    assert job in deck_json("ls", "--all")["agents"] and len(deck_json("ls", "--all")["agents"]) == 5
    watching = Watching(SpoolSource, since=ago(DAY))
    watching.look(ago(0))
    assert list(watching.fleet.tracks) == ["bus:job"] and len(watching.fleet.events_of("bus:job")) < 40


def test_a_file_that_grows_old_while_it_is_watched_counts_once(monkeypatch):
    beats = (event("job", "heartbeat", START + n, interval=1, tokens=7) for n in range(1, 500))
    call = event("job", "tool_call", START, subject="x" * 500 + "the end")
    path = spool(call, *beats, event("other", "tool_call", START))
    watching = Watching(SpoolSource)
    before = list(map(agent_json, watching.look(START + 500).values()))
    os.utime(path, (ago(2 * DAY), ago(2 * DAY)))
    assert list(map(agent_json, watching.look(START + 500).values())) == before
    assert len(watching.fleet.events_of("bus:job")) < 10
    assert "the end" in deck("export", "--all", "--bodies", "-o", "-").stdout
    os.utime(path)
    assert list(map(agent_json, watching.look(START + 500).values())) == before
    assert store.prune(ago(-5)) and watching.look() == {}


BEAT = {"type": "heartbeat", "interval": 10}
STEPS = st.lists(
    st.tuples(
        st.sampled_from([10] * 6 + [1, 16, 18, 70]),
        st.sampled_from(
            [BEAT] * 8
            + [{**BEAT, **more} for more in ({"label": "x"}, {"label": "y"}, {"tokens": 5}, {"tokens": 9})]
            + [{**BEAT, "status": word} for word in ("running", "paused")]
            + [{**BEAT, "type": kind} for kind in ("tool_call", "returned", "error")]
        ),
    ),
    min_size=1,
    max_size=30,
)


@settings(max_examples=150)
@given(STEPS)
def test_thinning_changes_nothing_at_any_moment(steps):
    t, events = START, []
    for gap, fields in steps:
        events.append({**event("job", "", t := t + gap), **fields})
    whole, thinned = fleet_of(parsed("a", events)), fleet_of(*parts_of(parsed("a", events)))
    for moment in range(0, int(t - START) + 40, 3):
        at = START + moment + 0.5
        assert seen_at(thinned, at, "updated_at") == seen_at(whole, at, "updated_at")
    assert seen_at(thinned, t + 1) == seen_at(whole, t + 1)


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(["x", "x", "x", "y", None]), max_size=12), st.randoms(), st.sampled_from([1, 25])
)
def test_a_repeated_description_that_is_left_out_is_never_missed(labels, random, gap):
    events = [event("a", "note", START + n * gap, label=one, model=one, id=n) for n, one in enumerate(labels)]
    mixed = random.sample(events, len(events))
    alone = fleet_of(*(parsed("a", [one]) for one in events))
    assert seen_at(fleet_of(parsed("a", mixed)), START + 999) == seen_at(alone, START + 999)


@pytest.mark.parametrize("fields", [{}, {"label": "x", "host": "h", "parent_id": "p"}])
def test_a_steady_reporter_is_described_once(fields):
    statements = parsed("a", [event("a", "note", START + n, **fields) for n in range(50)])
    assert {len(one.events) for one in statements[1:]} == {1}


def test_an_old_file_is_read_once_and_keeps_its_problems():
    with (path := spool(event("job", "heartbeat", START, interval=1))).open("a") as file:
        file.write("[1]\n")
    path, source = str(put_aside(path, 3)), Watching(SpoolSource).collector.sources["bus"]
    for listing in source.touched(path):
        first = source.read(listing.origin, None)
        again = source.read(listing.origin, first.cursor)
        assert (again.events, again.fresh, again.problems) == ([], False, first.problems)
        assert (len(first.events), len(first.problems)) == ((0, 1) if listing.origin == path else (1, 0))
