"""What self-reporters' events amount to, and how they are stored."""

import fcntl
import itertools
import os
import shutil
import stat
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.model.store.ledger import listed
from deck.model.tokens import Tokens
from deck.present.agent_json import agent_json
from deck.sources.claude.source import ClaudeSource
from deck.sources.parser import Output
from deck.sources.spool import schema, store
from deck.sources.spool.parser import SpoolFile
from deck.sources.spool.source import SpoolSource
from tests.support.bus import ago, event, spool, spooled
from tests.support.claude import START, Transcript
from tests.support.running import deck, deck_json
from tests.support.watching import Watching

SAMPLE = Path(__file__).with_name("samples") / "v1-20260624-0000.jsonl"


def look(now=START + 100):
    return Watching(SpoolSource).look(now)


def parsed(name, events):
    parser, out = SpoolFile(name), Output({})
    for at, one in enumerate(events):
        parser.feed(parser.decoder.decode(schema.check(one)), at, out)
    return out.events


def test_a_version_1_spool_opens():
    shutil.copy(SAMPLE, store.prepare())
    watching = Watching(SpoolSource)
    lead, tester = watching.look().values()
    assert (lead.label, lead.host, lead.state.model, lead.status) == (
        "Build gateway",
        "ct215",
        "sonnet",
        "done",
    )
    assert (lead.state.tokens, lead.state.refusals) == (Tokens(unsplit=53542), 1)
    assert (tester.parent, tester.label, tester.role) == (lead, "Test gateway", "job")
    assert (tester.status, tester.why, tester.state.tool_calls) == ("failed", "Two tests fail", 1)
    assert tester.state.tokens == Tokens(10, 5, 100, 20)
    (signal,) = watching.fleet.signals()
    assert (signal.sender, signal.to, signal.verb) == ("bus:tester", "bus:lead", "WARN")
    assert signal.read_at == pytest.approx(signal.sent_at + 1, abs=0.001)
    then = watching.fleet.frame_at(datetime.fromisoformat("2026-06-24T00:30:13.5Z").timestamp())
    assert [(agent.id, agent.why) for agent in then.needs_you] == [("bus:lead", "Push anyway?")]
    assert watching.problems() == []


@pytest.mark.parametrize(
    ("kind", "fields", "status"),
    [
        ("spawned", {}, "running"), ("token_tick", {}, "running"), ("heartbeat", {}, "running"),
        ("child_spawned", {}, "running"), ("tool_call", {"status": "paused"}, "blocked"),
        ("token_tick", {"status": "done"}, "done"), ("returned", {}, "done"), ("error", {}, "failed"),
        ("returned", {"status": "error"}, "failed"), ("returned", {"status": "running"}, "done"),
        ("returned", {"interval": 3600}, "idle"), ("status", {"status": "stopped"}, "stopped"),
    ],
)  # fmt: skip
def test_one_event_is_enough(kind, fields, status):
    spool(event("a", kind, START, **fields))
    assert look()["a"].status == status


def test_a_late_tick_does_not_revive_an_agent():
    spool(event("a", "returned", START), event("a", "token_tick", START + 1, tokens=9))
    assert (look()["a"].status, look()["a"].state.tokens.total) == ("done", 9)


def test_each_call_without_an_id_ends_the_one_before():
    spool(*(event("a", "tool_call", START, tool=tool) for tool in ("Write", "Read", "Read", "Grep")))
    assert (look()["a"].tool.name, look()["a"].state.tool_calls) == ("Grep", 4)


@pytest.mark.parametrize("kinds", list(itertools.permutations(["spawned", "tool_call", "returned"])))
def test_a_run_within_one_second_ends_done(kinds):
    spool(*(event("a", kind, START) for kind in kinds))
    assert look()["a"].status == "done"


def test_events_without_a_time_keep_their_order():
    spool(*(event("a", "status", status=word) for word in ["running", "paused"] * 200))
    assert look(ago(0))["a"].status == "blocked"


def test_a_parents_child_spawned_does_not_rename_it():
    spool(event("a", "spawned", START, label="Lead"), event("a", "child_spawned", START + 1, label="Helper"))
    assert [agent.label for agent in look().values()] == ["Lead"]


def test_each_run_has_its_own_total():
    ticks = [("r1", 5), ("r1", 8), ("r2", 3), ("r2", 4)]
    spool(*(event("a", "token_tick", START + n, run=run, tokens=t) for n, (run, t) in enumerate(ticks)))
    assert look()["a"].state.tokens.total == 12


def test_bare_and_split_totals_are_one_count():
    split = {"input": 70, "output": 50}
    spool(event("a", "token_tick", START, tokens=100), event("a", "token_tick", START + 1, usage=split))
    assert look()["a"].state.tokens.total == 120


def test_a_total_is_priced_by_the_model_of_the_spawn():
    spool(event("a", "spawned", model="claude-haiku-4-5"), event("a", "token_tick", usage={"output": 1000}))
    assert deck_json("ls")["agents"][0]["cost_usd"] == pytest.approx(0.005)
    assert deck_json("usage")["total"]["responses"] == 1


def test_a_retry_counts_once_even_later_and_in_another_file():
    first = [event("a", "spawned", id=1), event("a", "tool_call", id=2), event("a", "refusal", id="3")]
    path = spool(*({**one, "ts": START + n} for n, one in enumerate([*first, event("a", "returned")])))
    path.rename(path.with_name("other-20260101-0000.jsonl"))
    spool(*({**one, "ts": START + 50} for one in first), event("b", "tool_call", START, id=2))
    a, b = look()["a"], look()["b"]
    assert (a.status, a.state.tool_calls, a.state.refusals, b.state.tool_calls) == ("done", 1, 1, 1)


STORIES = st.lists(
    st.tuples(
        st.sampled_from("abc"),
        st.sampled_from(["spawned", "tool_call", "token_tick", "returned", "error"]),
        st.integers(0, 1000),
        st.sampled_from([None, "x", "y"]),
    ),
    max_size=25,
)


@settings(max_examples=150)
@given(STORIES, st.randoms())
def test_order_files_and_retries_change_nothing(story, random):
    events = [
        event(
            agent, kind, START + n, id=n, tokens=tokens, label=label, parent_id=None if agent == "a" else "a"
        )
        for n, (agent, kind, tokens, label) in enumerate(story)
    ]
    plain, mixed = Fleet(), Fleet()
    plain.add(Origin(LOCAL, "bus", "all"), parsed("all", events))
    retries = [{**one, "ts": START + 99} for one in events if random.random() < 0.3]
    mixed.add(Origin(LOCAL, "bus", "gone"), parsed("gone", [event("a", "token_tick", START, tokens=9999)]))
    for one in random.sample(events + retries, len(events + retries)):
        name = random.choice("123")
        mixed.add(Origin(LOCAL, "bus", name), parsed(name, [one]))
    mixed.retract(Origin(LOCAL, "bus", "gone"))
    for t in (START + 5.5, START + 12.5, START + 100):
        agents = list(mixed.frame_at(t).agents())
        assert list(map(agent_json, agents)) == list(map(agent_json, plain.frame_at(t).agents()))
        for agent in agents:
            said = [
                one["tokens"]
                for one in events
                if one["agent_id"] == agent.native_id and START + one["id"] < t
            ]
            counted = [
                one.tokens.total for one in mixed.events_of(agent.id, end=t) if type(one) is e.Response
            ]
            assert agent.state.tokens.total == sum(counted) == max(said, default=0)


@pytest.mark.parametrize("name", ["root", "claude:root"])
def test_a_parent_may_be_any_engines_agent_and_may_come_later(home, name):
    watching = Watching(SpoolSource, ClaudeSource)
    spool(event("script", "spawned", START, parent_id=name), event("script", "message", START, to=name))
    assert watching.look(START)["script"].parent.placeholder
    transcript = Transcript.root(home).prompt()
    agents = watching.look(START)
    assert (list(agents), agents["script"].parent.id) == (["root", "script"], "claude:root")
    assert ("bus:script", "claude:root") in [
        (s.sender, s.to) for s in watching.fleet.signals_of(agents["root"])
    ]
    transcript.path.unlink()
    assert watching.look(START)["script"].parent.placeholder


def test_relatives_are_found_across_engines_whatever_their_age(home):
    os.utime(Transcript.root(home).prompt().path, (START, START))
    spool(event("script", "spawned", parent_id="root"))
    for scope in ([], ["root"]):
        assert [a["id"] for a in deck_json("ls", *scope)["agents"]] == ["claude:root", "bus:script"]


def test_a_missed_heartbeat_is_overdue():
    spool(event("job", "heartbeat", START, interval=60))
    assert look(START + 61)["job"].status == "running"
    assert look(START + 100)["job"].why.startswith("overdue")


def test_a_weekly_job_is_shown_however_old_its_file():
    day = 86_400
    for name, age in (("waiting", 3 * day), ("missed", 11 * day), ("long-gone", 40 * day)):
        path = spool(event(name, "returned", ago(age), interval=7 * day))
    os.utime(path, (ago(3 * day), ago(3 * day)))
    assert store.prune(ago(day)) == []
    agents = deck_json("ls")["agents"]
    assert {a["native_id"]: a["status"] for a in agents} == {"waiting": "idle", "missed": "unknown"}


def test_damage_and_newer_versions_cost_only_their_own_lines():
    with spool(event("a", "spawned", START)).open("ab") as file:
        file.write(b'{"v":2,"who":"b"}\n[1]\n{"v":1,"agent_id":"torn","ty')
    spool(event("c", "spawned", START))
    watching = Watching(SpoolSource)
    assert list(watching.look()) == ["a", "c"]
    assert [message[:16] for message in watching.problems()] == [
        "line 2: written ", "line 3: not a bu", "line 4: not a JS",
    ]  # fmt: skip


def test_it_is_private_rotated_and_pruned_only_on_request(monkeypatch):
    monkeypatch.setattr(store, "FILE_LIMIT", 150)
    for n in range(6):
        spool(event("a", "token_tick", tokens=n))
    old, _, new = files = store.spool_files()
    assert [one["tokens"] for one in spooled()] == list(range(6))
    assert [stat.S_IMODE(path.stat().st_mode) for path in (new, new.parent)] == [0o600, 0o700]
    os.utime(old, (START, START))
    assert "3 files" in deck("spool").stdout
    assert "Deleted 1 file." in deck("spool", "--prune", "30d").stdout
    assert store.spool_files() == files[1:]
    assert look(ago(0))["a"].state.tokens.total == 5


def test_a_lock_that_is_never_released_is_an_error(monkeypatch):
    spool(event("a", "spawned"))
    monkeypatch.setattr(store, "LOCK_TIMEOUT", 0.05)
    with next(store.spool_folder().glob("*.lock")).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(store.SpoolError, match="held its lock"):
            spool(event("a", "returned"))


def test_a_body_is_found_in_its_own_file(monkeypatch):
    monkeypatch.setattr(store, "FILE_LIMIT", 1)
    first = spool(event("a", "tool_call", START, subject="x" * 500 + "the end"))
    spool(*(event("a", "tool_call", START + 1, subject="later") for _ in range(3)))
    watching = Watching(SpoolSource)
    watching.look()
    call = next(one for one in watching.fleet.events_of("bus:a") if type(one) is e.ToolCall)
    assert watching.fleet.origin_of(call).name == str(first)
    assert "the end" in deck("export", "--all", "--bodies", "-o", "-").stdout


def test_a_scene_keeps_what_self_reporters_said(tmp_path):
    shutil.copy(SAMPLE, store.prepare())
    deck("export", "--all", "-o", scene := tmp_path / "scene.json")
    assert deck_json("ls", scene)["agents"] == deck_json("ls", "--all")["agents"]
    assert deck_json("signals", scene)["signals"] == deck_json("signals", "--all")["signals"]


def test_a_status_said_in_passing_holds_but_takes_no_line():
    spool(
        event("a", "spawned", START, status="paused"),
        event("a", "token_tick", START + 1, status="running", tokens=5),
    )
    watching = Watching(SpoolSource)
    assert watching.look(START + 2)["a"].status == "running"
    assert [one.status for one in listed(watching.fleet.events_of("bus:a"))] == ["blocked"]


def test_usage_counts_a_running_total_once(monkeypatch):
    monkeypatch.setattr(store, "FILE_LIMIT", 1)
    for day, tokens in ((1, 300), (0, 100), (1, 300), (2, 700)):
        spool(event("a", "token_tick", START + day * 86_400, tokens=tokens))
    rows = deck_json("usage", "--all", "--by", "day")["rows"]
    assert sorted(row["tokens"]["unsplit"] for row in rows) == [100, 200, 400]


def test_without_a_label_its_id_is_its_name():
    spool(event("nightly-backup", "spawned", START))
    assert look()["nightly-backup"].label == "nightly-backup"
