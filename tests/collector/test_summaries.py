"""Summaries give what the events would, through the real collector, index and intake."""

import sqlite3
import tempfile
import time
from math import inf
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from deck.analysis.cost.prices import PriceBook
from deck.collector.collector import Collector
from deck.collector.index.database import Index
from deck.collector.setup import collect_once
from deck.collector.wire import Progress, Watch
from deck.config.file import Config
from deck.hosts.intake.intake import Intake
from deck.hosts.intake.replicas import Replicas
from deck.model import events as e
from deck.model.cost.tariffs import Period, Tariff, rates
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL
from deck.model.status import Status
from deck.model.tokens import Modifiers, Tokens
from deck.present.agent_json import agent_json
from deck.sources.source import Listing, Reading, Source
from tests.support.processes import Processes

T = 1_780_000_000.0
EVENTS, SUMMARIES = Watch(-inf), Watch(-inf, summaries_before=inf)
TARIFFS = {
    ("", "usual"): Tariff(
        (
            Period(
                (rates(200_000, 6, 22.5, 0.6, None, None), rates(0, 3, 15, 0.025, None, None)),
                per_search=0.01,
            ),
        ),
        factors={"speed=fast": 6.0},
    ),
    ("", "odd"): Tariff(
        (
            Period((rates(0, 9, 9, None, None, None),), start=T + 30),
            Period((rates(150_000, 2, 2, None, None, None), rates(0, 1, 1, None, None, None))),
        )
    ),
}

times = st.integers(10, 60).map(T.__add__)
words, models = st.sampled_from(["one", "two"]), st.sampled_from(["usual", "usual", "odd", "unlisted"])
tokens = st.builds(
    Tokens, st.integers(0, 9), st.integers(0, 9), st.sampled_from([7, 140_000, 160_000, 210_000])
)


def events_of(agents, keys):
    agents, names = st.sampled_from(agents), st.sampled_from([*agents, "x:alias", "x:absent"])
    return st.one_of(
        st.builds(
            e.Response, times, agents, keys, models, tokens, copied=st.booleans(),
            web_searches=st.integers(0, 1),
            modifiers=st.sampled_from([None, None, Modifiers("fast"), Modifiers(tier="flex")]),
            recorded_cost=st.sampled_from([None, 0.25]),
        ),
        st.builds(e.ToolCall, times, agents, keys, words, copied=st.booleans()),
        st.builds(e.ToolResult, times, agents, keys),
        st.builds(e.Reply, times, agents, words, maybe_last=st.booleans()),
        st.builds(e.StatusChange, times, agents, st.sampled_from(Status), words, hearsay=st.booleans()),
        st.builds(e.Link, times, agents, names, st.sampled_from(e.Rank)),
        st.builds(e.Label, times, agents, words),
        st.builds(e.Profile, times, agents, cwd=st.sampled_from(["", "/a/shop", "/b/shop"]), branch=words),
        st.builds(e.Alias, times, agents, st.just("x:alias")),
        st.builds(e.Restart, times, agents),
        st.builds(e.FileChange, times, agents, keys, words, st.integers(0, 3), st.none() | st.integers(0, 3)),
        st.builds(e.Commit, times, agents, keys, words),
    )  # fmt: skip


def file_number(number):
    """Most are about their own agents, with their own keys. Some are forks, or speak of another's agent."""
    own = events_of([f"x:{number}", f"x:{number}-child"], st.integers(number * 100 + 1, number * 100 + 30))
    fork, other = events_of([f"x:{number}"], st.integers(1, 5)), events_of(["x:0"], st.integers(1, 5))
    contents = (st.lists(kind, min_size=1, max_size=14) for kind in (own, own, own | fork, own | other))
    return st.tuples(st.just(f"/home/{number}.log"), st.one_of(*contents))


any_file = st.integers(0, 4).flatmap(file_number)


class Files(Source):
    """Its files are lists of events, which only grow."""

    engine = "x"

    def __init__(self, files):
        super().__init__({"HOME": "/nowhere"}, Config())
        self.files = files

    def scan(self, problems):
        return (Listing(name, T, str(len(events))) for name, events in self.files.items())

    def touched(self, path):
        return iter(())

    def read(self, origin, cursor):
        if origin not in self.files:
            raise FileNotFoundError
        start = int(cursor or 0)
        events = e.unpack(e.pack(self.files[origin][start : start + 5]))
        end = start + len(events)
        return Reading(events, b"%d" % end, fresh=not cursor, more=end < len(self.files[origin]))

    def observe(self, processes):
        return []


class Listener:
    def __init__(self, folder, homes, watch, offset=0.0):
        self.fleet, self.watch, self.collectors, self.wanted = Fleet(), watch, [], set()
        self.replicas, self.book = Replicas(self.fleet), PriceBook(Config())
        self.book._find = lambda models: TARIFFS
        self.intakes = {host: Intake(self.replicas, host) for host in homes}
        for host, files in homes.items():
            self.intakes[host].offset = 0 if host == LOCAL else offset
            index = Index(Path(folder, f"{host}.sqlite"))
            self.collectors.append(Collector([Files(files)], index, Processes(), self.intakes[host].take))

    def look(self):
        for collector in self.collectors:
            collect_once(collector, self.watch, lambda done, total: None)
        while True:
            self.replicas.settle(final=True)
            self.book.price(self.fleet)
            if not (inexact := self.fleet.inexact() - self.wanted):
                return self.picture()
            self.want(self.wanted | inexact)

    def want(self, agents):
        self.wanted = set(agents)
        for collector in self.collectors:
            collector.want(agents)
            collector.read_all()
            collector.index.close()

    def picture(self, t=inf):
        return [agent_json(agent) for agent in self.fleet.frame_at(t, T + 9000).agents()]


changes = st.one_of(
    st.tuples(st.just("write"), any_file),
    st.tuples(st.sampled_from(["delete", "copy", "want", "let go"]), st.integers(0, 4)),
)


@settings(max_examples=60)
@given(st.lists(any_file, min_size=2, max_size=5), st.lists(changes, max_size=4))
def test_summaries_equal_the_full_fold_through_any_changes(start, steps):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as apart:
        homes = {LOCAL: (files := dict(start))}
        running = Listener(folder, homes, SUMMARIES)
        for what, which in [("", 0), *steps]:
            name = f"/home/{which}.log"
            if what == "write":
                files[which[0]] = files.get(which[0], []) + which[1]
            elif what == "delete":
                files.pop(name, None)
            elif what == "copy" and name in files:
                files.setdefault(f"/backup/{which}.log", files[name])
            elif what in ("want", "let go"):
                running.want([f"x:{which}"] if what == "want" else [])
            expected = Listener(apart, homes, EVENTS).look()
            assert running.look() == expected
            assert Listener(folder, homes, SUMMARIES).look() == expected


@settings(max_examples=40)
@given(
    st.lists(any_file, min_size=1, max_size=4), st.sampled_from(["shared", "behind", "fork"]), st.booleans()
)
def test_two_hosts_summaries_equal_the_full_fold(start, relation, both_remote):
    ours = dict(start)
    theirs = {
        "shared": ours,
        "behind": {name: events[: len(events) // 2 + 1] for name, events in ours.items()},
        "fork": {
            "/home/fork.log": [
                replace(event, agent="x:fork", copied=True)
                for event in start[-1][1]
                if type(event) is e.Response
            ]
        },
    }[relation]
    homes = {"a" if both_remote else LOCAL: ours, "b": theirs}
    with tempfile.TemporaryDirectory() as folder:
        expected = Listener(folder, homes, EVENTS).look()
        assert Listener(folder, homes, SUMMARIES).look() == expected


def session(name, start=T, model="usual"):
    return [
        e.Delivery(start, name, 1, e.HUMAN, e.Verb.PROMPT, "a secret plan"),
        e.Response(start + 1, name, e.key_of(name), model, Tokens(5, 5)),
        e.Reply(start + 2, name, "Done"),
        e.StatusChange(start + 3, name, Status.DONE, "its turn ended"),
    ]


TWO = {"/home/a.log": session("x:a"), "/home/b.log": session("x:b", T + 10)}


def test_events_come_when_wanted_and_leave_again(tmp_path):
    listener = Listener(tmp_path, {LOCAL: TWO}, SUMMARIES)
    before, fleet = listener.look(), listener.fleet
    assert not fleet.tracks and len(before) == 2
    assert (fleet.frame_at(T + 1).missing, listener.picture(T + 1)) == (["x:a"], [])
    listener.want(["x:a"])
    assert (list(fleet.tracks), list(fleet.summaries)) == (["x:a"], ["x:b"])
    assert (fleet.frame_at(T + 1).missing, listener.picture(T + 1)[0]["last_reply"]) == ([], None)
    listener.want([])
    assert listener.look() == before and not fleet.tracks


def test_no_moment_shows_a_part_of_an_agents_events(tmp_path):
    files = {"/home/a.log": [e.Response(T + n, "x:a", n + 1, "usual", Tokens(1)) for n in range(20)]}
    listener = Listener(tmp_path, {LOCAL: files}, SUMMARIES)
    before, [collector], pictures = listener.look(), listener.collectors, []
    take = collector.send
    collector.send = lambda report: (take(report), pictures.append(listener.picture()))
    listener.want(["x:a"])
    listener.want([])
    listener.look()
    assert len(pictures) > 5 and all(picture == before for picture in pictures)


def test_a_shared_home_needs_no_events(tmp_path):
    listener = Listener(tmp_path, {LOCAL: TWO, "box": TWO}, SUMMARIES)
    assert [agent["host"] for agent in listener.look()] == [LOCAL, LOCAL] and not listener.fleet.tracks


def test_another_hosts_summaries_are_on_our_clock_and_cleaned(tmp_path):
    homes = {"box": {"/home/a.log": [*session("x:a"), e.Label(T, "x:a", "red\x1b[31m")]}}
    listener = Listener(tmp_path, homes, SUMMARIES, offset=500.0)
    assert listener.look() == Listener(tmp_path, homes, EVENTS, offset=500.0).look()
    assert not listener.fleet.tracks and "\x1b" not in listener.picture()[0]["label"]


def test_an_impossible_summary_gives_way_to_the_events(tmp_path):
    homes = {"box": {"/home/a.log": [*session("x:a"), e.Reply(time.time() + 1e7, "x:a", "From the future")]}}
    assert Listener(tmp_path, homes, SUMMARIES).look()[0]["last_reply"] == "Done"


def test_a_new_collector_withdraws_what_went_away_meanwhile(tmp_path):
    listener = Listener(tmp_path, {"box": TWO}, SUMMARIES)
    listener.look()
    (intake := listener.intakes["box"]).begin()
    collector = Collector(
        [Files({"/home/b.log": TWO["/home/b.log"]})], Index(tmp_path / "box.sqlite"), Processes(), intake.take
    )
    collect_once(collector, SUMMARIES, lambda done, total: None)
    assert len(listener.picture()) == 2
    intake.take(Progress(0, 0, complete=True))
    assert [agent["id"] for agent in listener.picture()] == ["x:b"]


def test_a_summary_is_made_once_and_goes_with_its_file(tmp_path, monkeypatch):
    files = dict(TWO)
    Listener(tmp_path, {LOCAL: files}, SUMMARIES).look()
    monkeypatch.delattr("deck.collector.index.summariser.summarise")
    del files["/home/a.log"]
    assert len(Listener(tmp_path, {LOCAL: files}, SUMMARIES).look()) == 1
    assert sqlite3.connect(tmp_path / "local.sqlite").execute(
        "SELECT count(*) FROM summaries"
    ).fetchone() == (1,)


def test_without_an_index_the_events_come(tmp_path):
    (tmp_path / "file").touch()
    listener = Listener(tmp_path / "file", {LOCAL: TWO}, SUMMARIES)
    assert len(listener.look()) == 2 and not listener.fleet.summaries
