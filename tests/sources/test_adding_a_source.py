"""Runs the example in the docs, installed as a package would be."""

import re
import tomllib
from pathlib import Path

import pytest

from tests.support.claude import Transcript
from tests.support.running import deck_json

PAGE = Path(__file__).parents[2] / "docs/adding-a-source.md"


@pytest.fixture
def module(home, tmp_path, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL))
    project = tomllib.loads(blocks["toml"])["project"]
    (info := tmp_path / "site/deck_wren-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, points),) = project["entry-points"].items()
    (info / "entry_points.txt").write_text(f"[{group}]\nwren = {points['wren']}\n")
    (module := info.with_name("deck_wren.py")).write_text(blocks["python"])
    (home / ".wren").mkdir()
    (home / ".wren/run-7.jsonl").write_text(blocks["json"])
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    return module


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
