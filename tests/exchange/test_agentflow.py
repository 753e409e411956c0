import json

import pytest

from deck.exchange import loader
from deck.model import events as e
from deck.model.problems import UserError
from tests.support.claude import Transcript
from tests.support.files import Replay, written
from tests.support.running import deck_json

EPOCH = 1_780_000_000_000


def node(kind, name, start, end, *children, **more):
    times = {"startTime": EPOCH + start, "endTime": None if end is None else EPOCH + end}
    return {"type": kind, "name": name, **times, "children": children, **more}


def trace(**changes):
    nodes = {
        "n1": node("agent", "lead", 0, 900, "n2"),
        "n2": node("decision", "plan", 10, 800, "n3", "n4"),
        "n3": node("tool", "fetch", 20, 50, status="timeout", state={"tokenCost": 70}),
        "n4": node("subagent", "scout", 60, 700, status="failed", metadata={"error": "no route"}),
    }
    return {"id": "node_001", "rootNodeId": "n1", "nodes": nodes | changes}


def test_nesting_and_durations_are_exact(tmp_path):
    run = Replay(written(tmp_path / "run.json", trace()))
    lead, scout = run.agents()["lead"], run.agents()["scout"]
    plan, fetch = (event for event in run.fleet.events_of(lead.id) if type(event) is e.ToolCall)
    results = {event.key: event for event in run.fleet.events_of(lead.id) if type(event) is e.ToolResult}
    assert (plan.type, plan.within, fetch.within) == ("decision", 0, plan.key)
    assert (round((results[fetch.key].t - fetch.t) * 1000), results[fetch.key].failed) == (30, True)
    assert (scout.parent, run.fleet.tracks[scout.id].link.within) == (lead, plan.key)
    assert (scout.status, scout.why, scout.state.profile.type) == ("failed", "no route", "subagent")
    assert (lead.status, lead.state.tool_calls, lead.state.tokens.unsplit) == ("done", 1, 70)
    assert run.statuses(0.1) == {"lead": "running", "scout": "running"}


def test_other_spellings_and_unlisted_nodes(tmp_path):
    nodes = trace(n5=node("subagent", "stray", 70, 70, parentId="n4"))["nodes"]
    run = Replay(written(tmp_path / "run.json", {"nodes": list(nodes.items()), "rootId": "n1"}))
    assert (run.agents()["stray"].parent.label, run.agents()["stray"].status) == ("scout", "done")


def test_a_step_after_the_end_does_not_revive_its_agent(tmp_path):
    run = Replay(written(tmp_path / "run.json", trace(n3=node("tool", "fetch", 950, 990))))
    assert run.statuses()["lead"] == "done"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n3": node("tool", "fetch", 20, 50, "n1")}, "nodes.n1: a cycle"),
        ({"n3": node("tool", "fetch", 20, 50, "n9")}, "nodes.n3.children: unknown node 'n9'"),
        ({"n3": node("tool", "fetch", 20, 5)}, "nodes.n3.endTime: bad time"),
        ({"n3": node("tool", "fetch", 20, 50, status="meh")}, "nodes.n3.status: 'meh'"),
        ({"n3": {"type": "tool", "name": "fetch", "startTime": "noon"}}, "nodes.n3.*startTime"),
        ({"n1": {"type": "agent", "name": "a", "startTime": EPOCH / 1000}}, "looks like seconds"),
        ({"n8": node("tool", "a", 1, 2, parentId="n8")}, "nodes.n8.parentId: a cycle"),
    ],
)
def test_a_wrong_trace_names_the_place(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        loader.open_file(str(written(tmp_path / "run.json", trace(**changes))))


def test_a_folder_keeps_runs_apart_and_loses_none_to_a_broken_one(tmp_path, home):
    Transcript.root(home).prompt().reply()
    for name in ("a/run.json", "b/run.json"):
        written(tmp_path / "runs" / name, trace())
    written(tmp_path / "runs/half.json", '{\n "rootNodeId": "n1", "nod')
    written(tmp_path / "runs/settings.json", {"colour": "blue"})
    listed = deck_json("ls", tmp_path / "runs")
    assert [agent["label"] for agent in listed["agents"]] == ["lead", "scout"] * 2
    assert [problem["path"].rpartition("/")[2] for problem in listed["problems"]] == ["half.json"]
    assert not list(home.glob(".cache/deck/index*"))  # no engine was scanned


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="nested too deeply"):
        loader.open_file(str(written(tmp_path / "deep.json", "[" * 200_000)))
    monkeypatch.setattr(loader, "LARGEST_FILE", 1 << 20)
    with pytest.raises(UserError, match="larger than the limit of 1 MB"):
        loader.open_file(str(written(tmp_path / "big.json", {"pad": "x" * (2 << 20)})))
    transcript = Transcript.root(tmp_path).prompt("x" * (2 << 20)).reply()
    assert loader.open_file(str(transcript.path)) is None


def test_nodes_that_only_name_their_parents_nest_alike_in_any_order(tmp_path):
    chain = {f"c{n}": node("subagent", f"s{n}", 70, 80, parentId=f"c{n - 1}") for n in range(1, 5)}
    chain["c1"]["parentId"] = "n4"
    agents = Replay(written(tmp_path / "run.json", trace(**dict(reversed(chain.items()))))).agents()
    assert [agent.label for agent in agents["s4"].lineage()] == ["lead", "scout", "s1", "s2", "s3", "s4"]


def test_a_long_chain_of_such_nodes_takes_no_quadratic_time(tmp_path):
    chain = {f"c{n}": node("tool", "t", 70, 80, parentId=f"c{n + 1}") for n in range(50_000)}
    path = written(tmp_path / "run.json", json.dumps(trace(**chain)))
    assert len(loader.open_file(str(path)).events) > 100_000


def test_a_name_that_was_cut_inside_a_surrogate_pair_costs_nothing_else(tmp_path):
    cut = trace(n4=node("subagent", "scout \ud83d", 60, 700))
    assert list(Replay(written(tmp_path / "run.json", cut)).agents()) == ["lead", "scout ?"]
