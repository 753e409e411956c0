"""A deck that stays open for months holds only what is in range, and never cuts off a healthy host."""

import time
from math import inf

import pytest

from deck.collector.wire import Batch, Progress, Scan, Watch
from deck.config.file import Config
from deck.config.key_table import KeyTable
from deck.hosts.hosts import Hosts
from deck.hosts.intake import intake
from deck.hosts.intake.intake import Intake
from deck.hosts.intake.replicas import Replicas
from deck.model import events as e
from deck.model import observations
from deck.model.fleet import Fleet
from deck.model.observations import Observation, Presence
from deck.model.origin import Origin
from deck.model.problems import Problem
from deck.model.status import Status
from deck.model.store import tails

T = 1_780_000_000.0


def session(fleet, name, t=T):
    agent, child = f"claude:{name}", f"claude:{name}-child"
    origin = Origin("local", "claude", name)
    events = [
        e.Request(t, agent),
        e.Alias(t, agent, f"{agent}-alias"),
        e.Link(t, child, f"{agent}-alias"),
        e.Sent(t, agent, e.key_of(name), child, e.Verb.MESSAGE, "hello"),
    ]
    fleet.add(origin, events)
    fleet.observe("local", t + 1, [Observation(agent, Presence.BLOCKED, "a prompt")])
    fleet.observe("local", t + 2, [Observation(f"{agent}-alias", Presence.BLOCKED, "a prompt")])
    fleet.observe("local", t + 3, [])
    return origin


def entries(holder):
    """How many keys its tables have, and those of its parts."""
    parts = [part for part in vars(holder).values() if type(part).__module__.startswith("deck.")]
    tables = [table for one in (holder, *parts) for table in vars(one).values() if isinstance(table, dict)]
    return sum(map(len, tables))


def test_a_session_that_is_taken_back_leaves_nothing():
    fleet, sizes = Fleet(), []
    for batch in range(2):
        origins = [session(fleet, f"{batch}-{n}") for n in range(20)]
        assert len(fleet.live(T + 9).roots) == 20 and fleet.ledger.blocks.count_until(inf) == 40
        for origin in origins:
            fleet.retract(origin)
        assert fleet.frame_at(T + 1.5).roots == []
        assert (list(fleet.observations), fleet.ledger.lines.count_until(inf)) == ([], 0)
        sizes.append(entries(fleet))
    assert sizes[0] == sizes[1]


def test_a_rewritten_transcript_keeps_what_was_observed():
    fleet = Fleet()
    origin = session(fleet, "one")
    fleet.add(origin, [e.Request(T, "claude:one")], fresh=True)
    assert fleet.frame_at(T + 1.5).get("claude:one").status is Status.BLOCKED


def test_a_session_that_never_wrote_is_forgotten_once_the_range_has_passed_it():
    fleet = Fleet()
    idle = {name: Observation(f"claude:{name}", Presence.IDLE, "idle") for name in ("old", "new", "open")}
    session(fleet, "recorded")
    fleet.observe("local", T + 4, [idle["old"], idle["open"]])
    fleet.observe("local", T + 5, [idle["new"], idle["open"]])
    fleet.observe("local", T + 99, [idle["open"]])
    Hosts(fleet, Config(), Watch(T), lambda: None).rewatch(Watch(T + 50))
    kept = {seen.agent.removeprefix("claude:") for seen in fleet.observations}
    assert kept == {"recorded", "recorded-alias", "new", "open"}


@pytest.fixture
def fleet():
    return Fleet()


@pytest.fixture
def host(fleet, monkeypatch):
    monkeypatch.setattr(intake, "MOST_BYTES", 20_000)
    monkeypatch.setattr(intake, "MOST_AGENTS", 10)
    host = Intake(Replicas(fleet), "far")
    host.begin()
    host.take(Progress(0, 0, True))
    return host


def requests(start, count):
    return e.pack([e.Request(T + number, "claude:long") for number in range(start, start + count)])


def test_what_is_trimmed_does_not_count_against_a_host(host, fleet, monkeypatch):
    monkeypatch.setattr(tails, "TAIL", 10)
    monkeypatch.setattr(tails, "LONGEST", 20)
    fleet.tails.keys = KeyTable()
    for start in range(0, 5000, 10):
        host.take(Batch("claude", "long", requests(start, 10)))
    assert fleet.length_of(Origin("far", "claude", "long")) == 5000
    fleet.tails.is_paused = True
    with pytest.raises(intake.FloodError):
        host.take(Batch("claude", "long", requests(5000, 200)))


def test_a_trimmed_origin_is_never_held_whole_after_a_reconnection(host, fleet, monkeypatch):
    monkeypatch.setattr(tails, "TAIL", 10)
    monkeypatch.setattr(tails, "LONGEST", 20)
    fleet.tails.keys = KeyTable()
    for _ in range(2):
        for start in range(0, 1000, 10):
            host.take(Batch("claude", "long", requests(start, 10), fresh=not start))
        host.end(T)
        host.begin()
    assert fleet.live(T + 1000).get("claude:long").state.updated == T + 999


def test_endless_changes_of_status_lose_only_the_oldest(host, fleet, monkeypatch):
    monkeypatch.setattr(observations, "MOST_BYTES", 20_000)
    steady = Observation("claude:steady", Presence.IDLE, "idle")
    for n in range(400):
        presence = Presence.BLOCKED if n % 2 else Presence.BUSY
        host.take(Scan(T + n, [steady, Observation("claude:one", presence, "so it says")]))
        blocks = fleet.ledger.blocks.count_until(inf)
    held, frame = list(fleet.observations), fleet.live(time.time())
    assert len(held) < 50 and blocks == sum(seen.presence is Presence.BLOCKED for seen in held)
    assert frame.get("claude:one").status is Status.BLOCKED
    assert frame.get("claude:steady").status is Status.IDLE


def test_agents_that_have_left_the_range_do_not_count_against_their_host(host, fleet):
    for n in range(200):
        host.take(Batch("claude", f"/{n}.jsonl", e.pack([e.Request(T + n, f"claude:{n}")]), fresh=True))
        host.take(Batch("claude", f"/{n - 1}.jsonl", b"", fresh=True, problems=[]))
    assert [root.id for root in fleet.live(T + 200).roots] == ["claude:199"]


def test_problems_that_replace_each_other_do_not_add_up(host, fleet):
    for n in range(200):
        host.take(Batch("deck", "scan", b"", problems=[Problem("/somewhere", f"{n} " + "x" * 200)]))
    assert fleet.count_problems() == 1
