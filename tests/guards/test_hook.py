import io
import json
import subprocess

import pytest

from deck.analysis.guards import hook
from tests.support.claude import Transcript
from tests.support.files import written
from tests.support.running import deck, deck_json

TEST = {"command": "make test"}


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(hook, "READING_TIME", 60)


def payload(session, name="Bash", arguments=TEST, **more):
    common = {"hook_event_name": "PreToolUse", "transcript_path": str(session.path), "cwd": "/work/shop"}
    return json.dumps(
        {**common, "tool_name": name, "tool_input": arguments, "tool_use_id": "toolu_new", **more}
    )


def asked(*call, **more):
    return json.loads(hook.answer(io.BytesIO(payload(*call, **more).encode())) or "{}")


def refusal(*call, **more):
    return asked(*call, **more).get("hookSpecificOutput", {}).get("permissionDecisionReason", "")


def repeat(session, times):
    for _ in range(times):
        session.result(session.call("Bash", TEST), "1 failed")
    return session


def configure(home, text):
    written(home / ".config/deck/config.toml", f"[guards]\n{text}\n")


def test_only_the_call_that_goes_round_again_is_refused(home):
    session = repeat(Transcript.root(home).prompt(), 8)
    assert asked(session) == {}
    assert "ran 9 times in a row" in refusal(repeat(session, 1))
    assert "(limit 8: the default)" in refusal(session)
    assert asked(session, "Bash", {"command": "cat Makefile"}) == {}
    assert asked(session.prompt("Try once more")) == {}


def test_a_model_that_insists_is_stopped(home):
    session, stops = repeat(Transcript.root(home).prompt(), 9), []
    by_hook = {"toolDenialKind": "permission-rule", "permissionDecision": {"source": "hook"}}
    for _ in range(4):
        stops.append(asked(session).get("continue", True))
        call = session.call("Bash", TEST)
        session.result(call, f"PreToolUse:Bash hook error: {refusal(session)}", True, **by_hook)
    assert stops == [True, True, True, False]


def test_a_subagent_is_judged_by_its_own_calls(home):
    session = Transcript.root(home).prompt()
    repeat(session.spawn("a1"), 9)
    assert asked(session) == {}
    assert "loop" in refusal(session, agent_id="a1")


def test_dismissing_the_alert_lifts_the_refusal(home):
    session = repeat(Transcript.root(home).prompt(), 9)
    (alert,) = deck_json("check", "--all", status=1)["alerts"]
    assert asked(session)["systemMessage"].endswith(f"deck check --dismiss {alert['id']}")
    assert "dismiss" not in refusal(session)
    deck("check", "--dismiss", alert["id"])
    assert asked(session) == {}


def test_the_spawn_that_would_pass_the_limit(home):
    configure(home, "agents = 3")
    session = Transcript.root(home).prompt()
    calls = [session.call("Agent", {"prompt": f"Check {number}"}) for number in range(3)]
    assert [bool(asked(session, "Agent", tool_use_id=call)) for call in calls] == [False, False, True]
    assert asked(session) == {}
    assert asked(session.prompt(), "Agent") == {}


def test_the_spawn_that_would_nest_too_deep(home):
    configure(home, "depth = 3")
    session = Transcript.root(home).prompt()
    session.spawn("a1").spawn("a2")
    assert asked(session, "Agent", agent_id="a1") == {}
    assert "nest 4 deep" in refusal(session, "Agent", agent_id="a2")


def test_a_budget_counts_each_response_once_with_the_subagents(home):
    configure(home, "tokens = 3000")
    session = Transcript.root(home).prompt()
    for number in range(20):
        for output in (1, 50):
            session.reply(stop=None, response=f"msg_{number:020}", tokens=(50, output, 0, 0))
        assert asked(session) == {}
    child = session.child("a1").prompt().reply(tokens=(1000, 0, 0, 0))
    assert asked(session) == {}
    child.reply(tokens=(1, 0, 0, 0))
    assert "budget" in refusal(session)


def test_only_a_chosen_dollar_budget_stops_work(home):
    session = Transcript.root(home).prompt().reply(tokens=(0, 20_000_000, 0, 0))
    assert asked(session) == {}
    configure(home, "dollars = 299")
    assert "has cost $300.00" in refusal(session)


def test_a_transcript_that_is_not_read_to_its_end_refuses_nothing(home, monkeypatch):
    session = repeat(Transcript.root(home).prompt(), 9)
    assert refusal(session)
    monkeypatch.setattr(hook, "READING_TIME", -1)
    assert asked(session.prompt()) == {}


@pytest.mark.parametrize("stdin", ["", "[1]", '{"hook_event_name": "PreToolUse", "transcript_path": "/"}'])
def test_the_call_is_allowed_when_the_input_is_wrong(stdin):
    done = deck("check", "--hook", stdin=stdin)
    assert json.loads(done.stdout) == {"systemMessage": done.stderr.strip()}
    assert "cannot be checked" in done.stderr


def test_the_call_is_allowed_when_the_config_is_wrong(home):
    configure(home, "repeat = 3")
    done = deck("check", "--hook", stdin=payload(repeat(Transcript.root(home).prompt(), 9)))
    (warning,) = json.loads(done.stdout).items()
    assert warning[0] == "systemMessage" and "budget are off" in warning[1] and "guards.repeat" in warning[1]
    assert "Did you mean 'repeats'?" in done.stderr


def test_the_printed_settings_run_the_hook_and_are_not_installed(home):
    (entry,) = json.loads(deck("check", "--hook-settings").stdout)["hooks"]["PreToolUse"]
    assert not (home / ".claude").exists()
    session = repeat(Transcript.root(home).prompt(), 9)
    said = subprocess.check_output(
        entry["hooks"][0]["command"], shell=True, input=payload(session), text=True
    )
    assert json.loads(said)["hookSpecificOutput"]["permissionDecision"] == "deny"


@pytest.mark.parametrize(("over", "is_refused"), [(0, False), (1, True)])
def test_the_size_limit_of_a_call(home, monkeypatch, over, is_refused):
    given = payload(Transcript.root(home).prompt()).encode()
    monkeypatch.setattr(hook, "SIZE_LIMIT", len(given) - over)
    assert ("larger than the limit" in hook.answer(io.BytesIO(given))) is is_refused
