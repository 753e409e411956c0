"""One absurd value costs its own record, and nothing else."""

import json
from types import SimpleNamespace

import pytest

from deck.collector.index.chunks import read_chunk
from deck.hosts.intake.intake import BATCH_LIMIT
from deck.model import events as e
from deck.sources.source import Reading
from tests.fuzz import samples
from tests.support.codex import Rollout
from tests.support.hermes import Hermes
from tests.support.omp import Transcript as OmpTranscript
from tests.support.outlets import through_reports, through_wire

HUGE = "y" * (33 << 20)  # more than a frame of the wire holds


@pytest.mark.parametrize("count", [-5, 2**64 - 1, 10**30])
def test_an_impossible_count_is_left_out_of_the_totals(home, count):
    OmpTranscript.root(home).prompt().reply(tokens=(count, 1, 0, 0)).prompt().reply(tokens=(10, 7, 0, 0))
    codex = Rollout.root(home).turn("Go")
    codex.spend(10, 7)
    codex.spend(10, count)
    assert [agent["tokens"]["output"] for agent in through_reports()] == [7, 7]
    assert sum("unexpected shape" in problem for problem in through_wire()) == 2


def test_a_huge_id_is_cut(home):
    OmpTranscript.root(home).prompt().receive(HUGE, "Hurry").reply()
    assert through_wire() == []
    assert through_reports()[0]["status"] == "done"


def test_long_events_are_spread_over_batches_and_one_that_fits_none_is_left_out():
    refusals = [e.Refusal(n, "a", e.Refuser.HOOK, "push", "n" * 20_000) for n in range(500)]
    absurd = [e.Request(1, "a", HUGE), e.Profile(1, "a", context_window=10**30)]
    reading = Reading([*refusals[:9], *absurd, *refusals[9:]], b"", fresh=True)
    piece = read_chunk(SimpleNamespace(engine="any", read=lambda *_: reading), "/a", None)
    assert [event for blob in piece.blobs for event in e.unpack(blob)] == refusals
    assert max(map(len, piece.blobs)) < BATCH_LIMIT
    assert ["2 of its events are left out" in problem.message for problem in piece.problems] == [True]


def test_a_row_of_hermes_that_is_not_understood_costs_that_row(home):
    store = Hermes(home / ".hermes").session("root").say("user", "Fix the cart")
    store.say("assistant", timestamp="noon").call()
    [agent] = through_reports()
    assert (agent["label"], agent["tool_calls"]) == ("Fix the cart", 1)
    assert ["It is skipped" in problem for problem in through_wire()] == [True]


def test_half_a_surrogate_pair_in_a_scene(home):
    scene = json.loads((path := samples.export(home)).read_text())
    for event in scene["events"]:
        event.get("profile", {})["cwd"] = "/work/\ud83d"
    path.write_text(json.dumps(scene))
    assert "/work/?" in [agent["cwd"] for agent in through_reports(path)]


def test_a_session_whose_id_would_not_fit_the_wire_costs_no_other(home):
    Hermes(home / ".hermes").session("root").say("user", "Go").session("a\0" + "y" * 9000).say("user", "Go")
    assert through_wire() == []
    assert [agent["native_id"] for agent in through_reports()] == ["root"]
