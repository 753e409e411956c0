import json
import resource
import subprocess
from pathlib import Path
from typing import get_args

import pytest

from deck.exchange.bundled import bundled_scenes
from deck.exchange.loader import open_file
from deck.exchange.scene.format import FactKind, StoryKind, json_schema
from deck.model import events as e
from deck.model.problems import UserError
from tests.support.files import Replay, written
from tests.support.running import DECK, deck, deck_json

HERE = Path(__file__).parent


def scene(*events, **changes):
    agents = [
        {"id": "main", "label": "Main", "role": "main", "seat": "desk", "lane": 0},
        {"id": "kid", "label": "Kid", "role": "task", "parent": "main", "seat": "desk", "lane": 1},
    ]
    fields = ("t", "kind", "actor", "target")
    events = [
        event if isinstance(event, dict) else {"id": f"e{n}", "label": "x", **dict(zip(fields, event))}  # noqa: B905
        for n, event in enumerate(events)
    ]
    head = {"id": "s", "title": "S", "summary": "", "mock": True, "durationMs": 9000}
    return {**head, "agents": agents, "events": events, **changes}


def test_the_schema_is_current():
    """Renew it with `python -m deck.exchange.scene > docs/scene.schema.json`."""
    assert json.loads((HERE.parents[1] / "docs/scene.schema.json").read_text()) == json_schema()


def test_every_kind_is_documented():
    manual = (HERE.parents[1] / "docs/scenes.md").read_text()
    assert [kind for kind in get_args(StoryKind) + get_args(FactKind) if f"`{kind}`" not in manual] == []


@pytest.mark.parametrize("spawn", [("main", "kid"), ("kid",), ("kid", "main")])
def test_a_story_in_the_ten_kinds(tmp_path, spawn):
    story = scene(
        (0, "seat.start", "desk"),
        (1000, "agent.spawn", *spawn),
        (2000, "agent.start", "kid"),
        (3000, "hub.message", "kid", "main"),
        {"t": 4000, "kind": "agent.block", "actor": "kid", "label": "stuck", "detail": "Which port?"},
        (5000, "agent.unblock", "kid"),
        (6000, "agent.result", "kid"),
        (7000, "signal", "main", "desk"),
        (8000, "receipt.readback", "desk"),
    )
    play = Replay(written(tmp_path / "s.json", story))
    kid = [play.statuses(at).get("Kid") for at in (0.5, 1, 2, 4, 5, 6)]
    assert kid == [None, "pending", "running", "blocked", "running", "done"]
    assert play.agents(4)["Kid"].why == "Which port?"
    assert [(s.verb, s.sender, s.to, s.read_at is not None) for s in play.signals()] == [
        ("SPAWN", "scene:main", "scene:kid", False),
        ("MESSAGE", "scene:kid", "scene:main", False),
        ("RESULT", "scene:kid", "scene:main", False),
        ("WAKE", "scene:main", "human", True),
    ]
    assert (play.signals(7.9)[-1].delivered_at, play.signals(7.9)[-1].read_at) == (None, None)


def test_of_two_statuses_at_one_moment_the_later_holds(tmp_path):
    story = scene((0, "agent.start", "kid"), (0, "agent.result", "kid"))
    assert Replay(written(tmp_path / "s.json", story)).statuses(0)["Kid"] == "done"


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (scene((0, "agent.start", "ghost")), r"events\[0\].actor: unknown actor 'ghost'"),
        (scene((0, "hub.message", "kid", "ghost")), r"events\[0\].target: unknown target 'ghost'"),
        (scene((0, "hub.message", "kid")), r"events\[0\].target: missing"),
        (scene((0, "agent.block", "desk")), r"events\[0\].actor: every agent.block needs an agent"),
        (scene((0, "agent.dance", "kid")), r"events\[0\].kind: bad value 'agent.dance'"),
        (scene((0, "tool.call", "kid")), r"events\[0\].tool: missing"),
        *[
            (scene((t, "agent.start", "kid")), r"events\[0\].t: bad time")
            for t in (-1, "noon", 9001, None, True, float("nan"), 10**400)
        ],
        (scene(agents=[{"id": "a", "parent": "b"}, {"id": "b", "parent": "a"}]), "a cycle: a → b → a"),
        (scene(agents=[{"id": "a"}, {"id": "a"}]), r"agents\[1\].id: 'a' is used twice"),
        (scene(agents=[{"id": "a", "parent": "z"}]), r"agents\[0\].parent: unknown parent 'z'"),
        (scene(agents=[{"id": "a", "prent": "z"}]), r"agents\[0\].prent: unknown field"),
        (scene(version=2), "up to version 1, not 2"),
        ('{\n  "agents": [,\n', "line 2, column 14: not valid JSON"),
    ],
)
def test_a_wrong_scene_names_the_place_and_cause(tmp_path, wrong, message):
    with pytest.raises(UserError, match=message):
        open_file(str(written(tmp_path / "s.json", wrong)))


def test_the_command_prints_that_and_no_traceback(tmp_path):
    path = written(tmp_path / "s.json", scene((0, "agent.start", "ghost")))
    assert deck("ls", path, status=1).stderr.startswith(f"deck: {path}: events[0].actor: unknown actor")


@pytest.mark.parametrize("name", ["delegation-wave", "seat-hierarchy"])
def test_the_two_stories(name):
    path = bundled_scenes()[name]
    assert {event["kind"] for event in json.loads(Path(path).read_text())["events"]} == set(
        get_args(StoryKind)
    )
    play = Replay(path)
    (recording,) = play.opened.recordings
    assert (recording.mock, recording.end - recording.start) == (True, 24)
    assert set(play.statuses().values()) == {"done"}
    assert [play.signals(at)[-1].read_at is not None for at in (23, 24)] == [False, True]


def test_the_demo_shows_a_bit_of_everything():
    demo = Replay(bundled_scenes()["demo"])
    assert {agent.tool.summary for agent in demo.frame(4).needs_you} == {
        "alembic upgrade head",
        "Keep the v1 examples?",
    }
    assert {"running", "waiting", "blocked", "idle", "done", "failed"} == set(demo.statuses().values())
    assert {refusal.by for refusal in demo.refusals()} == {"hook", "rule", "human", "sandbox"}
    assert {signal.read_at is None for signal in demo.signals()} == {True, False}


def test_a_bundled_scene_opens_by_name_and_says_that_it_is_mock(tmp_path, monkeypatch):
    (tmp_path / "demo").mkdir()
    monkeypatch.chdir(tmp_path)
    done = deck("ls", "demo")
    assert "Add retries" in done.stdout
    assert "MOCK DATA" in done.stderr


def test_a_recording_can_start_at_another_time():
    demo = open_file(bundled_scenes()["demo"]).starting_at(5000)
    assert (demo.start, min(map(e.time_of, demo.events)), demo.end) == (5000, 5000, 5060)


def test_a_stored_version_1_export_still_opens():
    """Never rewrite this file: people have ones like it."""
    play = Replay(HERE / "version-1.json")
    root, child = play.frame().agents()
    assert (root.id, root.status, root.host, root.state.tokens.total) == (
        "claude:root",
        "waiting",
        "ct9",
        135,
    )
    assert (child.parent, child.status, child.tool.summary) == (root, "blocked", "make deploy")
    assert play.opened.recordings[0].body_of(child.tool) == "command: make deploy"
    assert [(s.verb, s.read_at - s.sent_at) for s in play.signals()] == [("SPAWN", 1.5)]
    assert [(refusal.by, refusal.why) for refusal in play.refusals()] == [("hook", "Not on main.")]
    assert play.statuses(3.5)["Deploy"] == "running"


def test_readbacks_among_many_unread_signals_take_no_quadratic_time(tmp_path):
    sent = [{"t": 1, "kind": "hub.message", "actor": "main", "target": "kid"}] * 20_000
    read = [{"t": 2, "kind": "receipt.readback", "actor": "kid"}] * 20_000
    events = open_file(str(written(tmp_path / "many.json", json.dumps(scene(*sent, *read))))).events
    assert sum(type(event) is e.Receipt for event in events) == 20_000


@pytest.mark.parametrize("records", ["events", "agents", "observations"])
def test_a_million_wrong_records_are_refused_in_little_memory(tmp_path, records):
    path = written(tmp_path / "wrong.json", json.dumps(scene() | {records: [{}] * 1_000_000}))
    done = subprocess.run(
        [*DECK, "ls", path], capture_output=True, text=True, timeout=60,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (600 << 20, 600 << 20)),
    )  # fmt: skip
    assert (done.returncode, f"{records}[0]." in done.stderr) == (1, True)


def test_a_deep_chain_of_agents_is_listed_in_no_quadratic_time(tmp_path):
    agents = [{"id": "a0"}, *({"id": f"a{n}", "parent": f"a{n - 1}"} for n in range(1, 30_000))]
    path = written(tmp_path / "deep.json", json.dumps(scene(agents=agents)))
    assert len(deck_json("ls", path)["agents"]) == 30_000
