"""Tools count by kind, whatever their engines call them."""

import json

import pytest

from deck.analysis.mining.mined import report_json
from deck.model.events import ToolKind
from tests.support.claude import Transcript
from tests.support.running import deck
from tests.support.runs import World


def ran(world, engine, tool, times):
    for _ in range(times):
        world.agent(f"run{next(world.keys)}", engine=engine).did(tool, kind=ToolKind.SHELL).did("mcp_x").end()


def counts(found):
    return {row["step"]: row["count"] for row in found["bottlenecks"] if row["step"].startswith("tool:")}


def test_the_json_keeps_the_engines_names_and_adds_the_kinds():
    ran(world := World(), "claude", "Bash", 3)
    ran(world, "codex", "exec_command", 2)
    found = report_json(world.records().runs(), world.profiles())
    assert counts(found) == {"tool:Bash": 3, "tool:exec_command": 2, "tool:mcp_x": 5}
    assert {"from": "tool:Bash", "to": "tool:mcp_x", "count": 3} in found["follows"]
    assert counts(found["by_kind"]) == {"tool:shell": 5, "tool:mcp_x": 5}


def test_a_usual_run_conforms_to_its_profile_under_either_naming():
    ran(world := World(), "claude", "Bash", 20)
    found = report_json(world.records().runs()[:1], world.profiles())
    assert found["conformance"] == found["by_kind"]["conformance"] == {"checked": 1, "deviating": []}


def test_what_one_engine_taught_guards_another():
    ran(world := World(), "claude", "Bash", 20)
    profiles = world.profiles()
    actor = world.agent("slow", engine="codex").did()
    world.see(actor.process())
    actor.call("exec_command", kind=ToolKind.SHELL)
    [alert] = world.alerts(60, profiles)
    assert (alert.guard, alert.subject, alert.limit.source) == ("bottleneck", "tool:exec_command", "learned")


@pytest.mark.parametrize("path", ["Read > Bash", "tool:read > tool:shell"])
def test_runs_are_found_by_kind_or_by_tool(home, path):
    session = Transcript.root(home, "a").prompt()
    session.result(session.call("Read")).result(session.call("Bash")).reply()
    assert len(json.loads(deck("mine", "--all", "--runs", path, "--json").stdout)["runs"]) == 1
