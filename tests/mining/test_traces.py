import json
from collections import Counter
from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from deck.analysis.mining.diagram import draw
from deck.analysis.mining.runs import FleetSnapshot
from deck.analysis.mining.traced import run_of_trace
from deck.exchange import agentflow
from deck.exchange.recording import put_into
from deck.model.fleet import Fleet
from tests.support.claude import Transcript
from tests.support.files import written
from tests.support.running import deck, deck_json
from tests.support.runs import START, node, trace

NOW = datetime.fromtimestamp(START + 10, UTC).isoformat()


@pytest.fixture
def folder(tmp_path):
    for number, took in enumerate((100, 200, None)):
        run = trace(
            a=node("agent", "lead", 0, took and 900, "c", "b"),
            b=node("decision", "plan", 10, 50, "d"),
            c=node("tool", "test", 100, took and 100 + took, state={"tokenCost": 5}),
            d=node("subagent", "scout", 20, 40),
            e=node("tool", "cleanup", 800, 810),
        )
        written(tmp_path / f"traces/{number}.json", run)
    return tmp_path / "traces"


@pytest.mark.parametrize("options", [(), ("--by", "type")], ids=["without a fleet", "with one"])
def test_an_unfinished_step_runs_to_the_clock(folder, options):
    rows = {row["step"]: row for row in deck_json("mine", folder, "--at", NOW, *options)["bottlenecks"]}
    expected = {"count": 3, "p50_ms": 200, "p95_ms": 8930, "tokens": 15, "cost_usd": None}
    assert {name: rows["tool:test"][name] for name in expected} == expected


def test_both_graphs(folder):
    mined = deck_json("mine", folder)
    follows, calls = (
        {(row["from"], row["to"], row["count"]) for row in mined[k]} for k in ("follows", "calls")
    )
    both = {("agent:lead", "decision:plan", 3), ("decision:plan", "subagent:scout", 3)}
    assert follows == both | {("subagent:scout", "tool:test", 3), ("tool:test", "tool:cleanup", 3)}
    assert calls == both | {("agent:lead", "tool:test", 3)}


def test_a_broken_file_loses_no_other(folder):
    written(folder / "half.json", '{\n "id": "x", "rootNodeId": ')
    mined = deck_json("mine", folder)
    assert (mined["runs"], len(mined["problems"])) == (3, 1)


def test_a_row_leads_to_its_runs(folder):
    found = deck_json("mine", folder, "--at", NOW, "--runs", "test")["runs"]
    assert [row["ms"] for row in found] == [9900, 200, 100]
    assert f"{folder}/2.json --at " in deck("mine", folder, "--runs", "subagent:scout > test").stdout
    assert "Did you mean 'tool:test'?" in deck("mine", folder, "--runs", "tset", status=1).stderr


def test_the_report_on_an_engines_runs(home):
    for name in "ab":
        session = Transcript.root(home, name).prompt()
        session.result(session.call("Read")).result(session.call("Ba\x1b[2Jsh")).reply()
    text = deck("mine", "--all", "--by", "project").stdout
    assert "shop: 2 runs: 2 done" in text
    assert "happy path  agent:claude → read → Ba" in text
    assert "\x1b" not in text


@st.composite
def traces(draw):
    nodes = {"n0": node("agent", "lead", 0, draw(st.none() | st.integers(0, 90)))}
    for number in range(1, draw(st.integers(1, 8))):
        parent = nodes[draw(st.sampled_from(sorted(nodes)))]
        start = round(parent["startTime"] - START * 1000) + draw(st.integers(0, 20))
        end = draw(st.none() | st.integers(start, start + 30))
        kind, name = draw(st.sampled_from(["subagent", "tool", "wait"])), draw(st.sampled_from("xy"))
        nodes[f"n{number}"] = one = node(kind, name, start, end, state={"tokenCost": draw(st.integers(0, 2))})
        one["status"] = draw(st.sampled_from([one["status"], "failed"])) if end is not None else "running"
        parent["children"] += (f"n{number}",) * draw(st.sampled_from([1, 1, 1, 0]))
    return trace(**nodes)


@given(traces(), st.integers(0, 200))
def test_the_quick_way_gives_what_a_fleet_gives(document, at):
    recording, fleet, t = (
        agentflow.read("/run.json", json.dumps(document)),
        Fleet(),
        START + (at + 0.5) / 1000,
    )
    put_into(fleet, [recording])
    (run,) = FleetSnapshot(fleet, fleet.frame_at(t)).runs()
    quick = run_of_trace([event for event in recording.events if event.t <= t], t)
    assert msgspec.to_builtins(quick) == msgspec.to_builtins(run)


def test_the_drawing():
    follows = Counter({("a", "b"): 30, ("b", "c"): 20, ("b", "b"): 4, ("a", "c"): 7, ("c", "b"): 12})
    drawing = draw(follows, {"a": 37, "b": 46, "c": 27}, 80)
    assert [(row.left + row.middle + row.right).rstrip() for row in drawing.rows] == [
        "      ┃ a     37 ┃7────╮",
        "         ▼ 30          │",
        "╭────▶┃ b  ↻4 46 ┃     │",
        "│        ▼ 20          │",
        "╰───12┃ c     27 ┃◀────╯",
    ]
    assert drawing.left_out == 0


STEPS = st.sampled_from(["a", "b", "c", "d", "e", "tool:表示する", "tool:" + "long" * 20])


@given(st.dictionaries(st.tuples(STEPS, STEPS), st.integers(1, 5000)), st.integers(20, 120))
def test_a_drawing_fits_and_accounts_for_every_arrow(follows, width):
    drawing = draw(Counter(follows), dict.fromkeys([step for move in follows for step in move], 9), width, 6)
    lines = [row.left + row.middle + row.right for row in drawing.rows]
    assert len(set(map(cell_len, lines))) <= 1
    assert all(cell_len(line) <= width for line in lines)
    assert sum(map("".join(lines).count, "▼▶◀↻")) + drawing.left_out == len(follows)
