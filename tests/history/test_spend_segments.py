"""The ledger keeps a long origin in segments, and its totals do not depend on where they are cut."""

import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from deck.analysis.cost.usage import Request, Survey, pricing
from deck.config.store import Store, store_path
from deck.history.spend import count, segments, tables, update
from deck.history.spend.entries import Entry, Workplace, pack_entry
from deck.history.spend.ledger import Ledger, LedgerStore, MemoryStore, forget
from deck.history.spend.messages import Prepare
from deck.history.spend.schema import MIGRATIONS
from deck.model.events import Response
from deck.model.tokens import Tokens
from deck.sources.storage import skim
from tests.support.claude import START, Transcript
from tests.support.running import deck
from tests.support.spend import counted, own_prices, usage

SIZE = 4


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_SIZE", SIZE)
    monkeypatch.setattr(segments, "TIES_AT_ONCE", 2 * SIZE)
    monkeypatch.setattr(update, "WORTH_A_CURSOR", 0)
    monkeypatch.setattr(update, "RECENT", float("inf"))


def replies(transcript, number):
    for _ in range(number):
        transcript.reply()
    return transcript


def responses(agent, number):
    return [Response(START + n, agent, n + 1, "m", Tokens(10)) for n in range(number)]


@pytest.mark.parametrize("number", [SIZE - 1, SIZE, SIZE + 1, 2 * SIZE, 2 * SIZE + 1])
def test_a_file_may_grow_shrink_and_go_at_any_length(home, number):
    root = replies(Transcript.root(home).prompt(), number)
    assert counted() == {"root": (number, 0)}
    content = root.path.read_bytes()
    replies(root, SIZE)
    assert counted() == {"root": (number + SIZE, 0)}
    root.path.write_bytes(content)
    assert counted() == {"root": (number + SIZE, SIZE)}
    root.path.unlink()
    assert counted() == {"root": (number + SIZE, number + SIZE)}


def test_an_append_opens_only_the_last_segment(home, monkeypatch):
    root, opened, unpack = replies(Transcript.root(home).prompt(), 10 * SIZE + 1), [], count.unpack_entry
    shutil.copy(root.path, root.path.with_name("copy.jsonl"))
    usage()
    monkeypatch.setattr(count, "unpack_entry", lambda content: opened.append(content) or unpack(content))
    root.reply()
    assert usage().total.responses == 10 * SIZE + 2
    assert 1 <= len(opened) <= 3  # its own, and the copy's


def test_memory_does_not_follow_a_file_s_responses(home, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_SIZE", 100)
    monkeypatch.setattr(segments, "TIES_AT_ONCE", 200)
    monkeypatch.setattr(skim, "PIECE_SIZE", 50_000)
    monkeypatch.setattr("deck.history.workers.in_forks", lambda *arguments: ())

    def peak(name, number):
        replies(Transcript.root(home, name).prompt(), number)
        tracemalloc.start()
        usage()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak("first", 1)  # which imports
    assert peak("long", 3000) - peak("short", 500) < 2500 * 100  # a response in memory takes 400 bytes


def test_earlier_sums_follow_an_agent_s_move_and_its_new_parent(home):
    root = Transcript.root(home)
    child = replies(root.child("a1").prompt(), 2 * SIZE + 1)
    assert counted() == {"root": (9, 0)}
    child.meta(parentAgentId="a0")
    assert counted() == {"a0": (9, 0)}
    root.child("a0").prompt()
    assert counted() == {"root": (9, 0)}
    child.common.update(version="9.9.9", cwd="/work/site")
    child.reply()
    assert counted("project") == {"site": (10, 0)}


def test_a_running_total_spans_segments():
    for total in range(100, 700, 100):
        deck("emit", "--agent", "backup", "--type", "token_tick", "--tokens", total)
        assert usage().total.unsplit == total


@pytest.mark.parametrize("since", [0, START + 2.5])
def test_hosts_that_cut_a_sum_differently_count_it_once(monkeypatch, since):
    ledgers, contents = {}, {}
    for host, size, number in (("one", 2, 7), ("two", 3, 8)):
        monkeypatch.setattr(segments, "SEGMENT_SIZE", size)
        ledgers[host] = ledger = Ledger.holding([Entry(responses("x:a", number))])
        contents[host] = ledger.prepare(pricing(ledger.prepare(Prepare()), own_prices(), with_ids=True))
    survey, request = Survey(contents), Request("host", since)
    replies = {host: ledgers[host].query(query) for host, query in survey.queries(request).items()}
    rows = survey.table(request, replies).rows
    assert [(row.name, row.totals.responses) for row in rows] == [("two", 5 if since else 8)]
    for ledger in ledgers.values():
        ledger.close()


@pytest.fixture
def first_version():
    total = Response(START, "bus:job", 99, "", Tokens(unsplit=7))
    entries = [
        pack_entry(Entry(places={"x:root": (START, Workplace("/work/site"))})),
        pack_entry(Entry(responses("x:child", 9), parents={"x:child": (1, "x:root")})),
        pack_entry(Entry(totals=[(5, total)], places={"bus:job": (START, Workplace("/work/jobs"))})),
        b"damaged",
    ]
    with closing(Store(store_path("spend"), MIGRATIONS[:1])) as store, store.write() as db:
        for number, entry in enumerate(entries, 1):
            row = "?, 'x', ?, '', 1, 5.0, 1, NULL, ?, 0"
            db.execute(f"INSERT INTO origins VALUES ({row})", [number, f"/gone/{number}", number])
            db.execute("INSERT INTO entries VALUES (?, x'', ?)", [number, entry])


def test_the_first_version_opens_whole(first_version):
    assert counted() == {"x:root": (9, 9), "bus:job": (1, 1)}
    assert counted("project")["jobs"] == (1, 1)
    assert usage().total.tokens.total == 97 and "damaged" in usage().problems[0]


def test_the_first_version_is_read_even_if_it_cannot_be_written(first_version):
    with closing(MemoryStore()) as memory:
        assert memory.copy_file()
        with memory.read() as db:
            assert db.execute("SELECT count(*) FROM segments").fetchone() == (4,)
    with closing(sqlite3.connect(store_path("spend"))) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)


def cut_short(file, number):
    file.path.write_bytes(b"".join(file.path.read_bytes().splitlines(keepends=True)[: number + 1]))


CHANGES = [
    *[lambda file, number: file.reply(response=f"msg_{number:020}", tokens=(10, int(file.t) % 7, 0, 0))] * 4,
    lambda file, number: replies(file, number),
    lambda file, number: file.child(f"a{number}").prompt().reply(response=f"msg_{number:020}"),
    lambda file, number: file.child(f"a{number}").meta(parentAgentId=f"a{number + 1}"),
    lambda file, number: file.prompt(version=f"3.{number}", cwd=f"/work/other{number}").reply(),
    lambda file, number: shutil.copy(file.path, file.path.with_name(f"copy{number}.jsonl")),
    lambda file, number: shutil.copy(file.path, file.path.parents[1]),
    *[lambda file, number: file.path.unlink()] * 2,
    cut_short,
    lambda file, number: forget({f"claude:a{number}", f"claude:s{number}"}),
]
_STEPS = st.tuples(
    st.integers(0, 2), st.sampled_from(CHANGES), st.integers(0, 5), st.sampled_from([1, 1, 1, 2])
)


@settings(max_examples=40)
@given(st.lists(_STEPS, min_size=10, max_size=20))
def test_sums_that_are_kept_up_equal_sums_made_anew(home, monkeypatch, steps):
    def tables_now():
        return [
            {row.name: astuple(row.totals) for row in usage(by).rows}
            for by in ("agent", "session", "project")
        ]

    shutil.rmtree(home)
    files = [Transcript.root(home, f"s{number}", START + number / 10) for number in range(3)]
    for which, change, number, release in steps:
        monkeypatch.setattr(update, "reader_digest", lambda source, release=release: release)
        change(files[which].prompt(), number)
        usage()
    kept_up = tables_now()
    with closing(LedgerStore()) as store, store.write() as db:
        db.execute("UPDATE origins SET replaced = NULL")
        tables.drop_sums(db)
    assert kept_up == [{name: pytest.approx(row) for name, row in table.items()} for table in tables_now()]


def test_a_long_line_of_descent_or_a_cycle_is_one_session(monkeypatch):
    monkeypatch.setattr(segments, "TIES_AT_ONCE", 100_000)

    def child(agent, parent):
        return Entry([Response(START, agent, 0, "m", Tokens(1))], parents={agent: (1, parent)})

    chain = [child(f"bus:{number + 1}:step", f"*:{number}:step") for number in range(5000)]
    with closing(Ledger.holding([*chain, child("x:b", "x:a"), child("x:a", "x:b")])) as ledger:
        order = pricing(ledger.prepare(Prepare()), own_prices(), with_ids=False)
        rows = Survey({"local": ledger.prepare(order)}).ask(Request("session"), ledger).rows
    assert {row.name: row.totals.responses for row in rows} == {"bus:0:step": 5000, "x:a": 2}
