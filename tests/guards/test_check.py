import sys
import time

import pytest

from tests.support.claude import Transcript
from tests.support.files import written
from tests.support.running import deck, deck_json
from tests.support.runs import node, trace


@pytest.fixture
def looped(home):
    session = Transcript.root(home, start=time.time() - 600).prompt("Fix \x1b]0;x\x07 it")
    for _ in range(10):
        session.result(session.call())
    return session.reply()


def test_no_alerts_is_success():
    assert deck("check").stderr == "No alerts in 0 runs.\n"


def test_an_ended_run_is_listed_with_its_limit_and_the_source_of_that(looped):
    (alert,) = deck_json("check", status=1)["alerts"]
    expected = {"guard": "loop", "agent": "claude:root", "limit": 8, "actual": 10, "source": "default"}
    assert {name: alert[name] for name in expected} == expected
    text = deck("check", status=1).stdout
    assert "limit 8: the default" in text
    assert "\x1b" not in text
    assert deck_json("check", "--at", "17s")["alerts"] == []


def test_dismissing_and_restoring(looped):
    (alert,) = deck_json("check", status=1)["alerts"]
    assert "no alert in this range" in deck("check", "--dismiss", "../x", status=1).stderr
    deck("check", "--dismiss", alert["id"][:4])
    assert deck_json("check")["alerts"] == []
    assert [one["dismissed"] for one in deck_json("check", "--dismissed")["alerts"]] == [True]
    deck("check", "--restore", "all")
    deck("check", status=1)


def test_the_command_runs_only_when_asked_and_only_once(looped, home):
    assert "guards.on_alert: is not set" in deck("check", "--notify", status=1).stderr
    log = written(home / "log", "")
    command = [sys.executable, "-c", f"open({str(log)!r}, 'a').write('x')"]
    written(home / ".config/deck/config.toml", f"[guards]\non_alert = {command!r}".replace("\\'", "'"))
    counts = []
    for options in ([], ["--notify"], ["--notify"]):
        deck("check", *options, status=1)
        counts.append(len(log.read_text()))
    assert counts == [0, 1, 1]


def test_a_folder_of_traces_teaches_what_its_steps_take(tmp_path):
    for number in range(41):
        took = 31_000 if number == 40 else 100
        run = trace(a=node("agent", "lead", 0, took + 2, "b"), b=node("tool", "fetch", 1, took + 1))
        written(tmp_path / f"traces/{number}.json", run)
    (alert,) = deck_json("check", tmp_path / "traces", status=1)["alerts"]
    assert (alert["guard"], alert["actual"], alert["source"]) == ("bottleneck", 31, "learned")
