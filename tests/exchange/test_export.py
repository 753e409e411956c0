import json
import stat
from dataclasses import replace
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deck.analysis.signals import refusals_in, signals_in
from deck.exchange.excerpt import excerpt_of
from deck.exchange.recording import put_into
from deck.exchange.scene.reader import read
from deck.exchange.scene.writer import LEFT_OUT, scene_text
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.observations import Asker, Observation, Presence
from deck.model.origin import Origin
from deck.model.status import Status
from deck.model.tokens import Tokens
from deck.present.agent_json import agent_json
from tests.support.claude import Transcript
from tests.support.running import deck, deck_json

START = 1_780_000_000.25
AGENTS = st.sampled_from(["claude:a", "claude:b", "claude:c", "codex:d"])
NAMES = AGENTS | st.sampled_from(["claude:alias", "claude:absent"])
MOMENTS = st.sampled_from([START, START + 1, START + 1 + 1e-6]) | st.floats(START, START + 2000)
TIMES = MOMENTS | st.sampled_from([0.0, 0.25])
WORDS, KEYS, FLAGS = st.sampled_from(["", "one", "zwölf"]), st.integers(1, 4), st.booleans()
VERBS, SENDERS = st.sampled_from(e.Verb), NAMES | st.sampled_from(["", e.HUMAN])


def facts(kind, *fields, **named):
    return st.builds(kind, TIMES, AGENTS, *fields, **named)


EVENTS = st.one_of(
    facts(e.Profile, st.none() | st.sampled_from(e.Role), WORDS, WORDS, lingers=FLAGS, self_reported=FLAGS),
    facts(e.Label, WORDS, st.sampled_from(e.Rank)),
    facts(e.Link, NAMES, st.sampled_from(e.Rank)),
    facts(e.Alias, st.just("claude:alias")),
    facts(e.Request, WORDS),
    facts(e.Response, KEYS, WORDS, st.builds(Tokens, KEYS, KEYS, KEYS, KEYS, KEYS)),
    facts(e.Reply, st.just(LEFT_OUT), maybe_last=FLAGS),
    facts(e.ToolCall, KEYS, st.just("Bash"), WORDS, waits=st.sampled_from(e.Waits), digest=KEYS),
    facts(e.ToolResult, KEYS, FLAGS),
    facts(e.StatusChange, st.sampled_from(Status), WORDS, FLAGS, FLAGS),
    facts(e.Restart),
    facts(e.Sent, KEYS, NAMES | st.just(""), VERBS, WORDS, st.sampled_from(["", e.HUMAN]), WORDS, FLAGS),
    facts(e.Delivery, KEYS, SENDERS, VERBS, WORDS, wakes=FLAGS),
    facts(e.Receipt, KEYS, WORDS),
    facts(e.Refusal, st.sampled_from(e.Refuser), WORDS, WORDS),
    facts(
        e.FileChange, KEYS, st.sampled_from(["a", "/b"]), st.none() | KEYS, KEYS, moved_to=WORDS, call=KEYS
    ),
    facts(e.Plan, st.lists(st.builds(e.PlanItem, WORDS, st.sampled_from(e.PlanState))).map(tuple)),
    facts(e.Commit, KEYS, st.just("12a4b9a"), WORDS, WORDS, FLAGS),
    facts(e.PullRequest, KEYS, st.just("https://example.com/shop/pull/7")),
    facts(e.BackgroundShell, st.just("b1"), FLAGS, WORDS),
    facts(e.Thinking, WORDS),
    facts(e.AdvisorSpan, AGENTS, FLAGS),
    facts(e.Heartbeat, st.sampled_from([0.0, 30.0]), st.sampled_from([0.0, START + 700.125])),
    facts(e.Note, WORDS),
)
SEEN = st.builds(
    Observation, AGENTS | st.just("claude:*"), st.sampled_from(Presence), WORDS, FLAGS,
    since=MOMENTS | st.just(0.0), asker=st.sampled_from(Asker), moved_on=FLAGS,
    t=MOMENTS, host=st.just("ct9"),
)  # fmt: skip


def exported(fleet, frame):
    copy = Fleet()
    text = scene_text(excerpt_of(fleet, frame), frame.clock, mock=False)
    put_into(copy, [read("/scene.json", json.loads(text))])
    return copy


def shown(fleet, t, last):
    """A process that came and went, and left no transcript, is in no export."""
    frame = fleet.frame_at(t, min(t, last.clock)).only(lambda root: bool(last.get(root.id)))
    return (
        [agent_json(agent) for agent in frame.agents()],
        signals_in(fleet, frame),
        refusals_in(fleet, frame),
    )


@given(st.lists(EVENTS, min_size=8, max_size=40), st.lists(SEEN, max_size=4))
def test_export_then_replay_gives_the_same_frames(events, observations):
    fleet = Fleet()
    fleet.add(Origin("ct9", "claude", "/a"), [e.Note(START, "claude:a", "begins"), *events])
    for seen in observations:
        fleet.recall(seen)
    copy = exported(fleet, last := fleet.live(START + 5000))
    for t in {inf, *(one.t for one in [*events, *observations] if one.t >= START)}:
        assert shown(copy, t, last) == shown(fleet, t, last)


def test_a_prompt_is_not_pinned_on_the_wrong_part_of_a_family():
    fleet = Fleet()
    family = [e.Request(START, "claude:root")]
    for key, child in enumerate(("claude:busy", "claude:asker"), 1):
        family += [e.Link(START, child, "claude:root"), e.ToolCall(START + 60 * key, child, key, "Bash")]
    fleet.add(Origin("local", "claude", "/a"), family)
    fleet.recall(
        Observation("claude:root", Presence.BLOCKED, "a prompt", asker=Asker.ANY_CALL, t=START + 121)
    )
    frame = fleet.live(START + 130)
    for agent, status in (("claude:busy", "running"), ("claude:asker", "blocked")):
        copy = exported(fleet, replace(frame, roots=[frame.get(agent)]))
        assert copy.live(START + 130).get(agent).status == status


@pytest.fixture
def run(home):
    root = Transcript.root(home).prompt()
    root.result(root.call(arguments={"command": "API_KEY=hunter2 make test"}), "private output")
    root.result(root.call(arguments={"command": "cat > notes <<EOF\nprivate notes\nEOF"}))
    for name in ("a1", "a2"):
        root.collect(root.spawn(name).reply("private thought"), f"report of {name}")
    return root.reply("private answer")


def test_a_scene_outlives_its_transcripts(run, tmp_path):
    scene = tmp_path / "scene.json"
    reports = [("ls",), ("ls", "--at", "8s"), ("signals",), ("signals", "--at", "9s")]
    before = [deck_json(*report, "root") for report in reports]
    deck("export", "root", "-o", scene)
    run.path.parent.rename(tmp_path / "gone")
    for agent in (agent for report in before for agent in report.get("agents", ())):
        agent["last_reply"] = agent["last_reply"] and LEFT_OUT
    assert [deck_json(*report, scene) for report in reports] == before
    assert stat.S_IMODE(scene.stat().st_mode) == 0o600


def test_bodies_and_credentials_are_there_only_if_asked(run):
    plain, whole = (deck("export", "root", "-o", "-", *flag).stdout for flag in ((), ("--bodies",)))
    for text in ("hunter2", "private output", "private notes", "private thought", "private answer"):
        assert text not in plain
        assert text in whole


def test_a_subtree_takes_nothing_of_its_siblings(run, tmp_path):
    deck("export", "a1", "-o", scene := tmp_path / "scene.json")
    assert "claude:a2" not in scene.read_text()
    assert deck_json("signals", scene)["signals"] == deck_json("signals", "a1")["signals"]
    assert [agent["status"] for agent in deck_json("ls", scene)["agents"]] == ["unknown", "done"]


def test_nothing_is_overwritten_silently(run, tmp_path):
    (scene := tmp_path / "scene.json").write_text("mine")
    assert "--force" in deck("export", "demo", "-o", scene, status=1).stderr
    assert scene.read_text() == "mine"
    deck("export", "demo", "-o", scene, "--force")
    assert json.loads(scene.read_text())["mock"] is True
    assert "being read" in deck("export", "root", "-o", run.path, "--force", status=1).stderr
    assert "cannot be written" in deck("export", "demo", "-o", tmp_path / "no/where", status=1).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "scene.json"]


def test_a_scheduled_job_is_overdue_when_it_was_and_its_ledger_is_as_quiet():
    job = [
        e.StatusChange(START, "hermes:job", Status.IDLE, "next run due", routine=True),
        e.Heartbeat(START + 1, "hermes:job", 86_400, overdue_at=START + 201),
    ]
    (fleet := Fleet()).add(Origin("local", "hermes", "/jobs"), job)
    assert exported(fleet, fleet.live(START + 500)).events_of("hermes:job") == job
