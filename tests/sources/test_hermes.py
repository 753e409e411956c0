import os
import time

import pytest

from deck.config.file import Config
from deck.model import events as e
from deck.model.tokens import Tokens
from deck.sources.hermes.source import HermesSource
from tests.support.claude import START, stamp
from tests.support.hermes import Hermes
from tests.support.processes import Process, Processes
from tests.support.running import deck_json
from tests.support.watching import Watching

DUE = START + 86_400


@pytest.fixture
def hermes(home):
    return Hermes(home / ".hermes")


def look(now=START + 100, **options):
    return Watching(HermesSource, **options).look(now)


def events_of(agent, kind):
    watching = Watching(HermesSource)
    watching.look()
    return [event for event in watching.events()[f"hermes:{agent}"] if type(event) is kind]


def test_a_daily_job_is_overdue_minutes_after_its_time(hermes):
    hermes.job().run("completed")
    on_time, late = look(DUE + 190)["job-digest"], look(DUE + 210)["job-digest"]
    assert (on_time.role, on_time.status, late.status) == ("job", "idle", "unknown")
    assert late.why.startswith("overdue: next run due 2026-05-29")


def test_a_forgotten_schedule_is_read_whatever_its_age(hermes):
    hermes.job()
    assert "overdue" in look(DUE + 999, since=time.time() + 60)["job-digest"].why


@pytest.mark.parametrize(
    ("arrange", "status", "why"),
    [
        (lambda h: h.job().run("failed", error="No quota"), "failed", "No quota"),
        (lambda h: h.job().run("failed").run("completed"), "idle", "next run"),
        (lambda h: h.job().run("unknown"), "dead", "vanished"),
        (
            lambda h: h.job(last_run_at=stamp(START + 9), last_status="error", last_error="Old"),
            "failed",
            "Old",
        ),
        (lambda h: h.job(last_delivery_error="No chat").run("completed"), "failed", "No chat"),
        (lambda h: h.job(state="paused", enabled=False, paused_reason="Away"), "stopped", "Away"),
        (lambda h: h.job(state="error", last_error="No croniter"), "failed", "No croniter"),
        (lambda h: h.job(state="completed", enabled=False).run("completed"), "done", "no more runs"),
        (lambda h: h.job("other").run("completed"), "done", "no more runs"),
    ],
)
def test_a_jobs_status(hermes, arrange, status, why):
    arrange(hermes)
    job = look()["job-digest"]
    assert job.status == status
    assert why in job.why


def test_a_run_lives_as_long_as_its_very_process(hermes):
    hermes.job().run("running")
    watching = Watching(HermesSource, processes=Processes({7: Process(ticks="100")}))
    job = watching.look(DUE + 999)["job-digest"]
    assert (job.status, job.certain) == ("running", True)
    watching.processes[7].ticks = "200"
    assert watching.look()["job-digest"].status == "dead"
    hermes.execute("UPDATE executions SET status = 'completed'", store="cron/executions.db")
    assert watching.look(START + 100)["job-digest"].status == "idle"


def test_the_ticker_goes_stale_or_fails(hermes):
    hermes.tick(START)
    assert [agent.status for now in (190, 210) for agent in look(START + now).values()] == ["idle", "unknown"]
    hermes.tick(START + 600, success=START)
    assert [agent.status for agent in look(START + 601).values()] == ["failed"]


def test_a_runs_session_hangs_under_its_job(hermes):
    hermes.job("a_b").session("cron_a_b_20260528_202640", source="cron").say("user", "Go")
    assert look()["cron_a_b_20260528_202640"].parent.native_id == "job-a_b"


def test_old_runs_are_read_only_when_their_job_is_named(hermes):
    old, new = "cron_digest_20260528_202640", "cron_digest_20260529_202640"
    hermes.job().session(old).say("user", "Go")
    hermes.t = DUE
    hermes.session(new).say("user", "Go")
    assert sorted(look(since=DUE)) == [new, "job-digest"]
    for target in ("job-digest", "hermes:job-digest"):
        assert sorted(look(since=DUE, targets=(target,))) == [old, new, "job-digest"]


def test_a_long_overdue_job_stays_listed_and_trips_its_guard(hermes):
    hermes.job().tick(START)
    assert [agent["id"] for agent in deck_json("ls")["agents"]] == ["hermes:job-digest"]
    alerts = deck_json("check", "job-digest", "--at", stamp(DUE + 210), status=1)["alerts"]
    assert [alert["guard"] for alert in alerts] == ["missed-heartbeat"]


def test_only_delegation_is_a_subagent(hermes):
    hermes.session("root").say("user", "Go").call().result().end("compression")
    hermes.session("more", "root").say("user", "[CONTEXT COMPACTION] So far").call().result().call(call="c2")
    hermes.session("child", "more", {"_delegate_from": "more"}).say("user", "Count").say("assistant", "3")
    hermes.session("branch", "root", {"_branched_from": "root"}).say("user", "Go").call().say("user", "Or")
    agents = look()
    assert {name: (a.parent and a.parent.native_id, a.state.tool_calls) for name, a in agents.items()} == {
        "root": (None, 2), "child": ("root", 0), "branch": (None, 0),
    }  # fmt: skip
    assert agents["branch"].label == "Or"


def test_compaction_in_place_repeats_nothing_but_the_user_may(hermes):
    hermes.session("s").say("user", "Go").call()
    first = hermes.t
    hermes.result().say("user", "Go").say("assistant", "Done").call(timestamp=first)
    hermes.say("user", "Go", timestamp=hermes.t + 1).say("assistant", "Done", timestamp=hermes.t + 1e-6)
    assert [len(events_of("s", kind)) for kind in (e.Delivery, e.ToolCall, e.Reply)] == [2, 1, 1]


@pytest.mark.parametrize(
    ("act", "status", "certain"),
    [
        (lambda h: h.call(), "running", False),
        (lambda h: h.call("clarify"), "blocked", False),
        (lambda h: h.say("assistant", "Done"), "done", False),
        (lambda h: h.say("assistant", "Done").end(), "done", True),
        (lambda h: h.call().end(), "stopped", False),
    ],
)
def test_a_sessions_status(hermes, act, status, certain):
    act(hermes.session("s").say("user", "Go"))
    agent = look()["s"]
    assert (agent.status, agent.certain) == (status, certain)


def test_sums_are_kept_exactly_by_model_and_never_taken_for_one_request(hermes):
    hermes.session("s", input_tokens=300_007, output_tokens=9).say("user", "Go").say("assistant", "Done")
    hermes.insert("session_model_usage", session_id="s", model="a", api_call_count=3, input_tokens=300_001)
    hermes.insert("session_model_usage", session_id="s", model="b", task="title", input_tokens=40)
    state = look()["s"].state
    assert (state.tokens, state.model, state.context) == (Tokens(300_047, 9), "gpt-5", 0)
    assert sorted((r.model, r.tokens.input) for r in events_of("s", e.Response)) == [
        ("a", 100_000), ("a", 100_000), ("a", 100_001), ("b", 40), ("gpt-5", 6),
    ]  # fmt: skip


def test_an_older_store_without_usage_by_model(hermes):
    hermes.execute("DROP TABLE session_model_usage").execute("ALTER TABLE sessions DROP COLUMN cwd")
    hermes.session("s", input_tokens=7).say("user", "Go")
    assert look()["s"].state.tokens.total == 7


def test_refusals_and_failures(hermes):
    hermes.session("s").say("user", "Go")
    for number, error in enumerate(
        ["BLOCKED: User denied this command.", "BLOCKED (hardline): rm", "No file", None]
    ):
        hermes.call(call=f"c{number}").result(f"c{number}", error=error)
    assert [refusal.by for refusal in events_of("s", e.Refusal)] == ["human", "rule"]
    assert [result.failed for result in events_of("s", e.ToolResult)] == [True, True, True, False]


def test_a_store_is_followed_as_it_changes_and_left_as_it_was(hermes):
    hermes.session("s").say("user", "Go")
    watching, files = Watching(HermesSource), sorted(hermes.folder.rglob("*"))
    watching.look()
    assert sorted(hermes.folder.rglob("*")) == files
    hermes.call().result().say("assistant", "Done").end()
    watching.collector.touch("hermes", str(hermes.folder / "state.db-wal"))
    watching.collector.read_all()
    assert [(agent.status, agent.state.tool_calls) for agent in watching.fleet.live(0).agents()] == [
        ("done", 1)
    ]
    hermes.execute("DELETE FROM sessions")
    assert watching.look() == {}


def test_bodies_are_whole(hermes):
    hermes.session("s").say("user", '\0json:[{"type": "text", "text": "Look"}, {"type": "image_url"}]').call()
    source, origin = HermesSource(os.environ, Config.load()), f"{hermes.folder}/state.db#s"
    events = [event for event in source.read(origin, None).events if getattr(event, "at", -1) >= 0]
    assert source.bodies(origin, events) == ["Look\n[image]", "command: make"]


def test_a_chosen_home_its_profiles_and_a_named_store(home, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(home / "chosen"))
    for folder in ("chosen", "chosen/profiles/work", "copy"):
        Hermes(home / folder).session(os.path.basename(folder)).say("user", "Go")
    assert sorted(look(targets=(str(home / "copy/state.db"),))) == ["chosen", "copy", "work"]


def test_one_damaged_part_is_reported_and_the_rest_is_shown(hermes):
    hermes.job().job("odd", enabled="maybe").tick("soon")
    for name in ("state.db", "cron/executions.db"):
        (hermes.folder / name).write_text("not a database, though long enough to be taken for one" * 9)
    watching = Watching(HermesSource)
    assert list(watching.look()) == ["job-digest"]
    assert sorted(os.path.basename(problem.path) for _, problem in watching.fleet.problems()) == [
        "executions.db", "jobs.json", "state.db", "ticker_heartbeat",
    ]  # fmt: skip
