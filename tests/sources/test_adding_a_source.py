"""Runs the examples in the docs, installed as a package would be."""

import importlib
import json
import os
import re
import sys
import tomllib
from pathlib import Path

import pytest

from deck.config.file import Config
from deck.model.bodies import Hunk, Patch
from tests.support.claude import Transcript
from tests.support.processes import Process, Processes
from tests.support.running import deck, deck_json
from tests.support.watching import Watching

DOCS = Path(__file__).parents[2] / "docs"


def install(page, transcript, tmp_path, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))
    project = tomllib.loads(blocks["toml"])["project"]
    (info := tmp_path / "site/deck_wren-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, points),) = project["entry-points"].items()
    (info / "entry_points.txt").write_text(f"[{group}]\nwren = {points['wren']}\n")
    (module := info.with_name("deck_wren.py")).write_text(blocks["python"])
    transcript.parent.mkdir(parents=True)
    transcript.write_text(blocks["json"])
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    return module


@pytest.fixture
def module(home, tmp_path, monkeypatch):
    """The example that uses no Recorder."""
    return install("emitting-events.md", home / ".wren/run-7.jsonl", tmp_path, monkeypatch)


@pytest.fixture
def recorded(home, tmp_path, monkeypatch):
    module = install("adding-a-source.md", home / ".wren/runs/run-7.jsonl", tmp_path, monkeypatch)
    child = [
        {"kind": "start", "time": 1780304410, "parent": "run-7"},
        {"kind": "user", "time": 1780304410, "text": "Run the tests"},
        {"kind": "model", "time": 1780304412, "id": "a1", "model": "claude-haiku-4-5", "input": 1000},
        {"kind": "end", "time": 1780304414},
    ]
    (home / ".wren/runs/run-8.jsonl").write_text("".join(json.dumps(record) + "\n" for record in child))
    monkeypatch.syspath_prepend(module.parent)
    yield importlib.import_module("deck_wren").WrenSource
    del sys.modules["deck_wren"]


def test_the_recorder_gives_a_plain_engine_its_tree_cost_signals_and_refusals(recorded):
    report, signals = deck_json("ls", "--all"), deck_json("signals", "--all")
    names = ("id", "parent", "label", "status", "tool_calls", "cost_usd")
    assert [[agent[name] for name in names] for agent in report["agents"]] == [
        ["wren:run-7", None, "Tidy the imports", "done", 3, 0.005],
        ["wren:run-8", "wren:run-7", "Run the tests", "done", 0, 0.001],
    ]
    assert not report["problems"]
    assert [one["verb"] for one in signals["signals"] if one["read_at"]] == ["PROMPT", "SPAWN", "RESULT"]
    assert [(one["by"], one["what"], one["why"]) for one in signals["refusals"]] == [
        ("human", "sh git push", "not yet")
    ]


def test_a_plain_engine_has_patches_and_proof_of_life_from_its_description(recorded, home):
    path = home / ".wren/runs/run-7.jsonl"
    bodies = [body for _, body in recorded(os.environ, Config.load()).all_bodies(str(path))]
    assert bodies[1].patches == (Patch("cart.py", (Hunk(("-import os, re", "+import re")),)),)
    assert bodies[-1] == "The imports are tidy."
    processes = Processes({7: Process(["wren"], open_files=[str(path)])})
    assert Watching(recorded, processes=processes).look()["run-7"].status == "idle"


def test_a_parser_with_its_own_body_gives_bodies(module):
    scene = json.loads(deck("export", "--all", "--bodies", "-o", "-").stdout)
    bodies = [event["body"] for event in scene["events"] if "body" in event]
    assert bodies == ["Tidy the imports", "ruff check --fix", "Fixed 3 errors"]


def test_the_example_appears_in_every_report(module):
    report = deck_json("ls", "--all")
    (agent,) = report["agents"]
    shown = [agent[name] for name in ("id", "label", "status", "tool_calls", "cost_usd")]
    assert shown == ["wren:run-7", "Tidy the imports", "done", 1, 0.0025]
    assert not report["problems"]
    assert deck_json("usage", "--all", "--by", "engine")["rows"][0]["engine"] == "wren"
    assert {one["engine"]: one["transcripts"] for one in deck_json("doctor")["engines"]}["wren"] == 1


def test_a_change_to_its_code_is_not_hidden_by_the_index(module):
    deck_json("ls", "--all")
    module.write_text(
        module.read_text().replace("e.Label(t, agent, text)", "e.Label(t, agent, text.upper())")
    )
    assert deck_json("ls", "--all")["agents"][0]["label"] == "TIDY THE IMPORTS"


def test_a_source_that_fails_leaves_the_others_running(module, home):
    Transcript.root(home).prompt().reply()
    module.write_text("import a_package_that_is_missing")
    assert [agent["engine"] for agent in deck_json("ls", "--all")["agents"]] == ["claude"]
    (problem,) = deck_json("doctor")["problems"]
    assert "the wren source failed to load" in problem["message"] and problem["remedy"]
