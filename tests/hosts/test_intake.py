"""One fleet fed by hand, as by collectors on other hosts."""

import time
from math import inf, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deck.collector.wire import Batch, Progress, Scan, WireError
from deck.hosts.intake import intake
from deck.hosts.intake.intake import FloodError, Intake
from deck.hosts.intake.replicas import Replicas
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.observations import Observation, Presence, Terminal
from deck.model.origin import Origin
from deck.model.status import Status
from deck.model.tokens import Tokens
from deck.present.agent_json import agent_json

T, AGENT = 1_780_000_000.0, "claude:one"
NOTES = [e.Note(T + n, AGENT, f"note {n}") for n in range(6)]
ALIVE = Observation(AGENT, Presence.BUSY, "its process is busy")
FOREIGN = Observation(AGENT, Presence.FOREIGN, "its process is on another machine")


class Far(Intake):
    def __init__(self, replicas, host, offset=0.0):
        super().__init__(replicas, host)
        self.offset, self.path = offset, f"/{host}/home/one.jsonl"
        self.begin()

    def send(self, events, fresh=False, engine="claude"):
        self.take(Batch(engine, self.path, e.pack(events), fresh))
        return self

    def finish(self, *observations):
        self.take(Scan(time.time() + self.offset, list(observations)))
        self.take(Progress(0, 0, True))
        return self


@pytest.fixture
def replicas():
    return Replicas(Fleet())


def agent(replicas, later=0):
    return replicas.fleet.live(time.time() + later).get(AGENT)


def texts(replicas):
    return [event.text for event in replicas.fleet.events_of(AGENT)]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["more", "again", "settle"])), max_size=40))
def test_copies_that_arrive_in_any_order_count_once(steps):
    replicas = Replicas(Fleet())
    hosts = {name: Far(replicas, name, offset) for name, offset in zip("abc", (0, 64.5, -900), strict=True)}
    sent = dict.fromkeys(hosts, 0)
    for name, step in steps:
        if step == "more":
            hosts[name].send(NOTES[sent[name] : sent[name] + 2], fresh=not sent[name])
            sent[name] = min(sent[name] + 2, len(NOTES))
        elif step == "again":
            hosts[name].end(time.time())
            hosts[name].begin()
            hosts[name].send(NOTES[: sent[name]], fresh=True).finish()
        else:
            replicas.settle()
        assert texts(replicas) == [note.text for note in NOTES[: len(texts(replicas))]]
    replicas.settle()
    assert len(texts(replicas)) == max(sent.values())


def test_the_host_that_runs_an_agent_proves_it_alive_and_sets_its_clock(replicas):
    Far(replicas, "a").send([e.Request(T, AGENT)], fresh=True).finish(FOREIGN)
    Far(replicas, "b", 100).send([e.Request(T, AGENT)], fresh=True).finish(ALIVE)
    replicas.settle()
    one = agent(replicas)
    assert (one.host, one.status, one.certain, one.started) == ("b", Status.RUNNING, True, T - 100)


def test_of_two_proofs_of_life_the_one_still_heard_counts(replicas):
    Far(replicas, "a").send([e.Request(T, AGENT)], fresh=True).finish(ALIVE)
    Far(replicas, "b").send([e.Request(T, AGENT)], fresh=True).finish(ALIVE).end(time.time())
    assert (agent(replicas).host, agent(replicas).certain) == ("a", True)


def test_a_copy_takes_over_when_the_counted_one_is_deleted(replicas):
    a, b = (Far(replicas, name).send(NOTES, fresh=True) for name in "ab")
    a.send([], fresh=True)
    assert (len(texts(replicas)), agent(replicas).host) == (6, "b")
    b.send([], fresh=True)
    assert agent(replicas) is None


def test_what_the_fleet_held_before_is_not_doubled(replicas):
    Far(replicas, "a").send(NOTES, fresh=True)
    Far(Replicas(replicas.fleet), "b").send(NOTES, fresh=True)
    assert len(texts(replicas)) == 6


def test_files_that_only_share_a_name_both_count(replicas):
    Far(replicas, "a").send(NOTES[:3], fresh=True)
    Far(replicas, "b").send(NOTES[3:], fresh=True)
    assert len(texts(replicas)) == 6


def test_silence_does_not_finish_an_agent_whose_host_is_out_of_reach(replicas):
    host = Far(replicas, "a").send([e.Reply(time.time(), AGENT, "Let me look", maybe_last=True)]).finish()
    assert agent(replicas, 3600).status is Status.DONE
    host.end(time.time())
    stale = agent(replicas, 3600)
    assert (stale.status, stale.certain, stale.subtree.running) == (Status.RUNNING, False, 0)
    assert agent_json(stale)["stale"] and "out of reach" in stale.why


def test_an_exit_during_an_outage_does_not_show_before_the_last_words(replicas):
    started = [e.Request(T, AGENT)]
    host = Far(replicas, "a").send(started, fresh=True).finish(ALIVE)
    host.end(time.time())
    host.begin()
    host.take(Scan(time.time(), []))
    assert agent(replicas).status is Status.RUNNING
    host.send([*started, e.StatusChange(T + 1, AGENT, Status.DONE, "it ended its turn")], fresh=True).finish()
    assert (agent(replicas).status, agent(replicas).stale) == (Status.DONE, 0)


def test_an_origin_rewritten_during_an_outage_is_swapped_whole(replicas):
    host = Far(replicas, "a").send(NOTES, fresh=True).finish()
    host.end(time.time())
    host.begin()
    host.send(NOTES[1:2], fresh=True)
    assert len(texts(replicas)) == 6
    host.finish()
    assert texts(replicas) == ["note 1"]


@pytest.mark.parametrize(
    "absurd",
    [
        *(e.Note(t, AGENT, "x") for t in (nan, inf, -inf, 1e300, -1e300, time.time() + 1e7)),
        e.Heartbeat(T, AGENT, nan),
        e.Response(T, AGENT, 1, "m", Tokens(-5)),
        e.Response(T, AGENT, 1, "m", Tokens(1 << 62)),
        e.Statement(T, AGENT, 1, (e.Note(nan, AGENT, "x"),)),
        e.Statement(T, AGENT, 1, (e.Statement(T, AGENT, 2, ()),)),
    ],
)
@pytest.mark.parametrize("engine", ["claude", e.BUS])
def test_an_impossible_event_is_left_out_and_the_rest_kept(replicas, absurd, engine):
    Far(replicas, "a").send([NOTES[0], absurd], engine=engine)
    assert texts(replicas) == ["note 0"]
    assert [p.message for _, p in replicas.fleet.problems()] == [
        "left out 1 event with an impossible time or count"
    ]


def test_text_is_cleaned_and_cut_and_a_terminal_keeps_its_own_clock(replicas):
    hostile = "\x1b]0;x\x07\u202e" + "w" * 1_000_000
    seen = Observation(AGENT, Presence.BLOCKED, hostile, started=T, terminal=Terminal(7, T), host="local")
    host = Far(replicas, "a", 100).send(
        [e.Label(T, AGENT, hostile), e.ToolCall(T, AGENT, 1, hostile, hostile)]
    )
    host.take(Scan(nan, [seen, Observation("claude:two", Presence.BUSY, "", since=nan)]))
    one = agent(replicas)
    for text in (one.label, one.why, one.tool.name, one.tool.summary):
        assert text.isprintable() and len(text) < 21_000
    assert (one.seen.host, one.seen.started, one.terminal.started) == ("a", T - 100, T)
    assert replicas.fleet.live(time.time()).totals.agents == 1


def test_a_flood_meets_a_limit(replicas, monkeypatch):
    with pytest.raises(WireError, match="length <= 500"):
        Far(replicas, "a").send(NOTES * 100)
    monkeypatch.setattr(intake, "MOST_AGENTS", 3)
    with pytest.raises(FloodError):
        Far(replicas, "b").send([e.Request(T, f"claude:{n}") for n in range(4)])
    monkeypatch.setattr(intake, "MOST_BYTES", 5000)
    host = Far(replicas, "c")
    for _ in range(50):
        host.send(NOTES, fresh=True)  # what is replaced does not add up
    with pytest.raises(FloodError):
        for _ in range(50):
            host.send(NOTES)


def test_an_event_names_its_origin_among_diverged_copies_of_one_file():
    fleet, copies = Fleet(), {}
    for path, count in (("/short/one.jsonl", 1), ("/long/one.jsonl", 3)):
        copies[path] = [e.Note(T + n, AGENT, "the same words", at=n) for n in range(count)]
        e.set_origin(copies[path], e.origin_digest(path))
        fleet.add(Origin("a", "claude", path), copies[path])
    short, long = (events[0] for events in copies.values())
    assert [fleet.origin_of(event).name for event in (short, long)] == list(copies)
    assert e.without_origin(short) == e.without_origin(long)


@pytest.mark.parametrize("offset", [0, 64.3])
def test_a_transcript_that_was_continued_on_two_hosts_loses_neither_part(replicas, offset):
    here, there = Far(replicas, "a"), Far(replicas, "b", offset)
    here.send([*NOTES[:3], NOTES[3]], fresh=True).finish()
    there.send([*NOTES[:3], NOTES[4]], fresh=True).finish()
    replicas.settle()
    here.send([NOTES[5]])
    replicas.settle(final=True)
    assert sorted(texts(replicas)) == [note.text for note in NOTES]
    there.send([], fresh=True)
    assert sorted(texts(replicas)) == [note.text for note in NOTES if note is not NOTES[4]]
