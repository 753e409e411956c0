"""The ledger, which skips lines and keeps sums, gives what a fleet of every event gives."""

import shutil
from collections import defaultdict
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.history.spend import segments, update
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
    lambda file, *_: file.reply(model="<synthetic>"),
    lambda file, number, _: file.child(f"a{file.session}{number}", file.session).prompt().reply(),
    lambda file, number, _: file.common.update(version=f"2.1.{number}", cwd=f"/work/other{number}"),
]
_WRITES = st.tuples(
    st.integers(0, 2), st.sampled_from(STEPS), st.integers(0, 3), st.sampled_from([10, 30, 70, 80]),
    st.sampled_from([0, 0, 500, 90_000]), st.sampled_from([None] * 30 + LINE_DAMAGE), st.integers(0, 5),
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


@pytest.mark.parametrize("since", [-inf, START + 2.5, START + 600])
def test_a_range_may_cut_through_a_sum(home, since):
    root = Transcript.root(home).prompt()
    for size in range(0, 200, 10):
        root.reply(tokens=(size, 1, 0, 0)).clock[0] += size
    for until in (START + 650, START + 1500, inf):
        assert quick_totals("model", since, until) == full_totals("model", since, until)
        assert usage("day", since, until).total.responses == usage("model", since, until).total.responses


def test_an_ordinary_transcript_is_skimmed(home, monkeypatch):
    root = Transcript.root(home).prompt().reply()
    root.result(root.call()).prompt().reply()
    monkeypatch.setattr(skim, "read_on", lambda *arguments, **options: pytest.fail("every line was read"))
    assert usage().total.responses == 3


def test_a_fork_s_mark_hides_a_reply_only_in_the_opening(home):
    root = Transcript.root(home).prompt().reply()
    root.write("fork-context-ref").reply()
    assert quick_totals("model", -inf, inf) == full_totals("model", -inf, inf)
