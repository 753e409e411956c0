import json
import sys

import pytest

from tests.support.claude import Transcript
from tests.support.files import written
from tests.support.running import deck, deck_json


@pytest.fixture
def session(home):
    session = Transcript.root(home).prompt("Deploy it")
    for _ in range(9):
        call = session.call("Bash", {"command": "deploy --token hunter2"})
        session.result(call, "a private body", error=True)
    return session.reply("a private reply")


def model(home, script="print('It is the \\x1b]0;x\\x07 network.')", more=""):
    """Returns the file in which the model's prompts collect."""
    log = written(home / "prompts", "")
    command = [sys.executable, "-c", f"import sys; open({str(log)!r}, 'a').write(sys.stdin.read()); {script}"]
    written(home / ".config/deck/config.toml", f"[explain]\ncommand = {json.dumps(command)}\n{more}")
    return log


@pytest.mark.parametrize("topic", ["summary", "failures", "anomaly", "fixes"])
def test_what_is_shown_is_what_is_sent(home, session, topic):
    log = model(home)
    prompt = deck("explain", topic, "--all", "--show-prompt").stdout
    assert log.read_text() == ""
    said = deck("explain", topic, "--all").stdout
    assert log.read_text() == prompt
    assert said.startswith("A model's opinion")
    assert "\x1b" not in said
    assert "tool:shell" in prompt
    assert "hunter2" not in prompt
    assert "private" not in prompt
    assert ("ran 9 times in a row" in prompt) == (topic in ("anomaly", "fixes"))


def test_an_answer_is_cached_until_the_facts_change(home, session):
    log = model(home)

    def cached(*options):
        return deck_json("explain", "failures", "--all", *options)["opinion"]["cached"]

    assert not cached()
    Transcript.root(home, "the asking itself", project="deck-explain").prompt().reply()
    assert (cached(), cached("--again")) == (True, False)
    session.prompt().result(session.call("Read"), error=True).reply()
    assert not cached()
    assert log.read_text().count("You are reading") == 3


def test_nothing_is_asked_when_there_is_nothing_to_explain(home):
    log = model(home)
    Transcript.root(home).prompt().reply()
    assert "No failures in this range" in deck("explain", "failures", "--all").stderr
    assert log.read_text() == ""


def test_with_no_command_the_error_says_what_to_set(session):
    assert "explain.command: is not set" in deck("explain", "summary", "--all", status=1).stderr


@pytest.mark.parametrize(
    ("script", "more", "error"),
    [
        ("sys.exit('no credit')", "", "exited with 1: no credit"),
        ("pass", "", "printed nothing"),
        ("import time; time.sleep(60)", "timeout = 0.2", "ended at its timeout of 0.2s"),
    ],
)
def test_a_failing_command_is_an_error_and_is_not_cached(home, session, script, more, error):
    model(home, script, more)
    assert error in deck("explain", "summary", "--all", status=1).stderr
    assert not (home / ".cache/deck/explanations").exists()
