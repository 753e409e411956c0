"""The ledger, which skips lines and keeps sums, gives what a fleet of every event gives."""

import os
import shutil
import time
from collections import defaultdict
from contextlib import closing
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.config.file import Config
from deck.history.spend import segments, update
from deck.history.spend.ledger import LedgerStore
from deck.history.spend.tables import entries_of
from deck.model.events import Response
from deck.sources.claude.source import ClaudeSource
from deck.sources.storage import skim
from tests.support.claude import START, Transcript
from tests.support.mutation import LINE_DAMAGE
from tests.support.spend import own_prices, usage
from tests.support.watching import Watching


def reply(file, number, size, **more):
    stop = "end_turn" if size % 3 == 0 else None
    model = "claude-sonnet-4-5" if number else "unheard-of"
    file.reply(
        stop=stop, response=f"msg_{number:020}", model=model, tokens=(size, number + size, 0, 0), **more
    )


STEPS = [
    *[reply] * 6,
    *[lambda file, *_: file.prompt()] * 2,
    lambda file, *_: file.result(file.call(), 'the word "assistant"'),
    lambda file, number, size: reply(file, number, size, requestSessionId="s0"),
    lambda file, number, size: reply(file, number, size, forkedFrom={"sessionId": "s0"}),
    lambda file, *_: file.prompt(forkedFrom={"sessionId": "s0"}),
    lambda file, number, _: file.prompt(uuid=f"{file.session}u{number}", isSidechain=True),
    lambda file, number, size: reply(
        file, number, size, parentUuid=f"{file.session}u{number}", isSidechain=True
    ),
    lambda file, *_: file.write("fork-context-ref"),
    lambda file, *_: file.write("queue-operation", operation="enqueue", content="Next"),
    lambda file, *_: file.reply(model="<synthetic>"),
    lambda file, number, _: file.child(f"a{file.session}{number}", file.session).prompt().reply(),
    lambda file, number, _: file.common.update(version=f"2.1.{number}", cwd=f"/work/other{number}"),
]
_WRITES = st.tuples(
    st.integers(0, 2), st.sampled_from(STEPS), st.integers(0, 3), st.sampled_from([10, 30, 70, 80]),
    st.sampled_from([0, 0, 0, -1, -20, 500, 90_000]), st.sampled_from([None] * 30 + LINE_DAMAGE),
    st.integers(0, 5),
)  # fmt: skip


def full_totals(by, since, until):
    (watching := Watching(ClaudeSource)).look()
    own_prices().price(fleet := watching.fleet)
    totals = defaultdict(lambda: [0, 0, 0.0])
    for agent in fleet.live(START).agents():
        for one in fleet.events_of(agent.id):
            if type(one) is Response and since <= one.t < until:
                row = totals[{"agent": agent.id, "model": one.model, "session": agent.root.id}[by]]
                row[:] = row[0] + 1, row[1] + one.tokens.total, row[2] + (fleet.price(one) or 0)
    return {name: pytest.approx(row) for name, row in totals.items()}


def assert_same_times():
    """Each copy of a response, since its time also decides whose it is."""
    with closing(LedgerStore()) as store, store.read() as db:
        origins = db.execute("SELECT id, name FROM origins").fetchall()
        kept = {name: [one for part in entries_of(db, id) for one in part.responses] for id, name in origins}
    for origin, responses in kept.items():
        events = ClaudeSource(os.environ, Config()).read(origin, None).events
        assert responses == [one for one in events if type(one) is Response]


def quick_totals(by, since, until):
    found = usage(by, since, until)
    assert not found.total.gone_responses
    return {row.name: [row.totals.responses, row.totals.tokens.total, row.totals.cost] for row in found.rows}


@settings(max_examples=120)
@given(
    st.lists(_WRITES, min_size=6, max_size=24), st.sampled_from([700, 1 << 20]), st.sampled_from([1, 3, 1000])
)
def test_quick_totals_equal_full_ones(home, monkeypatch, writes, piece_size, segment_size):
    shutil.rmtree(home)
    monkeypatch.setattr(skim, "PIECE_SIZE", piece_size)
    monkeypatch.setattr(segments, "SEGMENT_SIZE", segment_size)
    monkeypatch.setattr(segments, "TIES_AT_ONCE", 2 * segment_size)
    monkeypatch.setattr(update, "WORTH_A_CURSOR", 0)
    files = [Transcript.root(home, f"s{n}", START + n / 10, project=f"p{n}").prompt() for n in range(3)]
    for which, step, number, size, pause, damage, read_now in writes:
        file = files[which]
        file.clock[0] += pause
        before = file.path.read_bytes()
        step(file, number, size)
        if damage:
            file.path.write_bytes(before + damage(file.path.read_bytes()[len(before) :]))
        if not read_now:
            usage()
    for by in ("agent", "model", "session"):
        assert quick_totals(by, -inf, inf) == full_totals(by, -inf, inf)
    assert_same_times()


@pytest.mark.parametrize("since", [-inf, START + 2.5, START + 600])
def test_a_range_may_cut_through_a_sum(home, since):
    root = Transcript.root(home).prompt()
    for size in range(0, 200, 10):
        root.reply(tokens=(size, 1, 0, 0)).clock[0] += size
    for until in (START + 650, START + 1500, inf):
        assert quick_totals("model", since, until) == full_totals("model", since, until)
        assert usage("day", since, until).total.responses == usage("model", since, until).total.responses


def test_a_line_that_is_written_early_does_not_move_a_response_past_midnight(home):
    midnight = (START // 86_400 + 1) * 86_400
    root = Transcript.root(home, start=midnight - 60).prompt().reply()
    root.clock[0] = midnight + 10
    root.write("queue-operation", operation="enqueue", content="Next")
    root.clock[0] = midnight - 10
    root.reply()
    assert quick_totals("model", midnight, inf) == full_totals("model", midnight, inf) == {}


def test_damage_before_the_first_reply_is_reported_without_reading_every_line(home, monkeypatch):
    root = Transcript.root(home).prompt().reply()
    root.path.write_bytes(b"\n// a remark\n" + root.path.read_bytes())
    monkeypatch.setattr(skim, "read_on", lambda *arguments, **options: pytest.fail("every line was read"))
    assert (usage().total.responses, usage().problems) == (1, ["line 2: not a JSON record, skipped"])


@pytest.mark.parametrize("read_between", [False, True])
def test_a_new_release_costs_only_the_lines_since_the_last_reply(home, monkeypatch, read_between):
    monkeypatch.setattr(skim, "read_on", lambda *arguments, **options: pytest.fail("every line was read"))
    monkeypatch.setattr(update, "WORTH_A_CURSOR", 0)
    root = Transcript.root(home, start=time.time() - 60).prompt().reply()
    root.common.update(version="9.9.9", cwd="/work/site")
    root.prompt()
    assert not read_between or usage().total.responses == 1
    root.reply(cwd="/work/elsewhere")
    assert [(row.name, row.totals.responses) for row in usage("project").rows] == [("site", 2)]


def test_an_ordinary_transcript_is_skimmed(home, monkeypatch):
    root = Transcript.root(home).prompt().reply()
    root.result(root.call()).prompt().reply()
    monkeypatch.setattr(skim, "read_on", lambda *arguments, **options: pytest.fail("every line was read"))
    assert usage().total.responses == 3


def test_a_fork_s_mark_hides_a_reply_only_in_the_opening(home):
    root = Transcript.root(home).prompt().reply()
    root.write("fork-context-ref").reply()
    assert quick_totals("model", -inf, inf) == full_totals("model", -inf, inf)
