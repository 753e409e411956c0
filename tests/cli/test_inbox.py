"""`deck inbox` and `deck seen`, and the counts in `health` and `brief`."""

import os
import time
from contextlib import closing

import pytest

from deck.config.seen import SeenStore
from deck.config.store import store_path
from tests.support.claude import Transcript
from tests.support.running import deck, deck_json

DAY = 86_400


def session(home, name, ago=600):
    return Transcript.root(home, name, start=time.time() - ago).prompt(f"Work on {name}")


def queue(*arguments):
    items = deck_json("inbox", *arguments)["items"]
    return [(item["agent"].removeprefix("claude:"), item["kind"]) for item in items]


@pytest.fixture
def day(home):
    sessions = {name: session(home, name) for name in ("done", "prose", "failed", "blocked", "busy")}
    done = sessions["done"]
    done.collect(done.spawn("a1").reply("Is that all right?"))
    edit = {"file_path": "/work/shop/cart.py", "old_string": "a", "new_string": "b\nc"}
    done.result(done.call("Edit", edit)).reply("Totals round once.")
    sessions["prose"].reply("The rows are copied. " * 40 + "Should I drop the legacy table?")
    sessions["failed"].reply("API Error: 500", model="<synthetic>", isApiErrorMessage=True)
    sessions["blocked"].call("Bash", {"command": "make deploy"})
    sessions["blocked"].run_as(os.getpid(), "waiting", waitingFor="permission prompt")
    sessions["busy"].call()
    sessions["busy"].run_as(os.getppid())
    return sessions


def test_the_most_urgent_comes_first(day):
    assert queue() == [
        ("blocked", "permission"),
        ("prose", "asked"),
        ("failed", "failed"),
        ("done", "finished"),
    ]
    blocked, prose, *_ = deck_json("inbox")["items"]
    assert (blocked["text"], blocked["choices"]) == ("Bash make deploy", [])
    assert (prose["text"], prose["certain"]) == ("Should I drop the legacy table?", False)
    assert "asked ~" in deck("inbox").stdout


def test_health_and_brief_count_it(day):
    health = deck_json("health")
    assert (health["needs_you"], health["to_answer"], health["to_review"]) == (1, 1, 3)
    assert deck("health", "--line").stdout.startswith("▲1 ◆3 ●1 ✗1")
    brief = deck("brief").stdout
    for line in ("1 to answer, 3 to review", "Said: Totals round once.", "Changed: 1 file +2 −1"):
        assert line in brief
    assert "Asked (inferred): Should I drop the legacy table?" in brief


def test_a_mark_holds_for_one_result(day):
    first = deck_json("inbox")["items"][-1]["id"]
    deck("seen", "done")
    assert queue("--seen") == [("done", "finished")]
    deck("seen", "--undo", "done")
    assert deck_json("inbox")["items"][-1]["id"] == first
    deck("seen", "--all")
    assert queue() == [("blocked", "permission")]
    day["done"].prompt("Again").reply("Totals round once.")
    assert queue()[1:] == [("done", "finished")]
    assert deck_json("inbox")["items"][-1]["id"] != first


def test_a_prompt_cannot_be_marked(day):
    assert "waits for an answer" in deck("seen", "done", "blocked", status=1).stderr
    assert queue("--seen") == []


def test_prompting_an_agent_again_takes_its_result_away(home):
    root = session(home, "again").reply("Shall I?").prompt("Yes")
    root.run_as(os.getpid())
    assert queue() == []


def test_the_first_run_starts_with_the_last_day(home):
    session(home, "old", ago=3 * DAY).reply()
    session(home, "new").reply()
    assert queue("--all") == [("new", "finished")]
    deck("seen", "--undo", "old")
    assert queue("--all") == [("new", "finished"), ("old", "finished")]


def test_damaged_marks_hide_nothing(home):
    session(home, "new").reply()
    store_path("seen").parent.mkdir(parents=True)
    store_path("seen").write_text("not a database" * 100)
    done = deck("inbox")
    assert "finished" in done.stdout
    assert "seen marks are left out" in done.stderr
    deck("seen", "--all", status=1)


def test_work_stays_in_the_inbox_over_a_weekend(home):
    with closing(SeenStore()) as store:
        store.begin(time.time() - 3 * DAY)
    friday = session(home, "friday", ago=2.5 * DAY).reply()
    os.utime(friday.path, (friday.t, friday.t))
    assert queue() == queue() == [("friday", "finished")]
    assert deck("health").stdout.endswith("0 to answer, 1 to review\n")
    assert deck_json("health")["agents"] == 0
    deck("seen", "--all")
    assert queue() == []
    with closing(SeenStore()) as store:
        assert store.reach(time.time()) > time.time() - DAY
