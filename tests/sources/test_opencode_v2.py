"""What OpenCode 2's rows mean, alone and beside those of version 1."""

import json
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.model import events as e
from deck.sources.opencode.source import OpenCodeSource
from tests.sources.test_opencode_stores import origins, read_into, source_in
from tests.support.opencode import MODEL
from tests.support.opencode_v2 import StoreV2, wrapped
from tests.support.watching import Watching


@pytest.fixture
def store(home):
    return StoreV2(home, start=time.time() - 100)


@pytest.fixture
def deck(store):
    return Watching(OpenCodeSource)


def events_of(deck, session, kind):
    deck.look()
    return [event for event in deck.events()[f"opencode:{session.id}"] if type(event) is kind]


def test_a_family_has_its_tokens_titles_and_signals(store, deck):
    root = store.session_v2("Retries").prompt('"Add some retries"')
    call, child = root.subagent("Find callers")
    assert deck.look()[child.id].parent.native_id == root.id
    root.returned(call, child.answer("Three"), "Three").finish()
    call, _ = root.subagent("And tests", child=child)
    root.returned(call, child.answer("Two"), "Two").finish().answer()
    agents = deck.look()
    assert [(a.label, a.role, a.status, a.state.tokens.output) for a in agents.values()] == [
        ("Retries", "main", "done", 15),
        ("Find callers", "scout", "done", 10),
    ]
    signals = sorted((s.verb, s.text, bool(s.read_at)) for s in deck.fleet.signals())
    assert signals == [
        ("MESSAGE", "And tests", True),
        ("PROMPT", "Add some retries", True),
        ("RESULT", "Three", True),
        ("RESULT", "Two", True),
        ("SPAWN", "Find callers", True),
    ]
    assert deck.problems() == []


def test_a_background_child_reports_only_when_it_has_finished(store, deck):
    root = store.session_v2().prompt()
    call, child = root.subagent()
    root.result(call, "It works in the background", sessionID=child.id, status="running").finish().answer()
    assert not [sent for sent in events_of(deck, child, e.Sent) if sent.verb == "RESULT"]
    child.answer("Found it")
    root.row("synthetic", {"text": wrapped(child, "Found it"), "metadata": {"childID": child.id}})
    root.answer()
    deck.look()
    assert [(s.text, bool(s.read_at)) for s in deck.fleet.signals() if s.verb == "RESULT"] == [
        ("Found it", True)
    ]


def test_a_prompt_in_the_inbox_is_sent_and_no_more(store, deck):
    root = store.session_v2().prompt()
    call, queued = root.call(command="make"), root.enqueue("Also lint")
    assert [d.text for d in events_of(deck, root, e.Delivery)] == ["Get going"]
    assert [bool(s.read_at) for s in deck.fleet.signals() if s.text == "Also lint"] == [False]
    root.result(call).finish().prompt("Also lint", queued).answer()
    deck.look()
    assert [bool(s.read_at) for s in deck.fleet.signals() if s.text == "Also lint"] == [True]


@pytest.mark.parametrize(
    ("end", "status", "why"),
    [
        (
            lambda s: s.request().fail("aborted", "Step interrupted").idle("interrupted"),
            "stopped",
            "interrupted",
        ),
        (lambda s: s.request().fail("provider.auth", "No key").idle("failed"), "failed", "No key"),
        (lambda s: s.idle("failed", error={"type": "model", "message": "Not found"}), "failed", "Not found"),
        (lambda s: s.result(s.call()).finish().idle("interrupted"), "stopped", "interrupted"),
        (lambda s: s.request().finish("stop").idle(), "done", "no reply"),
    ],
)
def test_a_turn_ends_once_however_it_ends(store, deck, end, status, why):
    root = end(store.session_v2().prompt())
    assert [(c.status, why in c.why) for c in events_of(deck, root, e.StatusChange)] == [(status, True)]


@pytest.mark.parametrize(
    ("error", "by"),
    [
        (("permission.rejected", "Permission denied: shell"), "rule"),
        (("permission.rejected", "This non-interactive run cannot ask the user"), "rule"),
        (("permission.rejected", "Leave that file"), "human"),
        (("aborted", "The user declined this tool call"), "human"),
    ],
)
def test_refusals(store, deck, error, by):
    root = store.session_v2().prompt()
    call = root.call(command="git push")
    store.wait(3)
    root.result(call, error=error)
    assert [refusal.by for refusal in events_of(deck, root, e.Refusal)] == [by]


def test_a_wait_for_a_rate_limit_has_its_time(store, deck):
    error = {"type": "provider.rate-limit", "message": "Slow down", "status": 429}
    at = store.now() + 3_600_000
    root = store.session_v2().prompt().request(retry={"attempt": 2, "at": at, "error": error})
    [wait] = events_of(deck, root, e.StatusChange)
    assert (wait.status, wait.rate_limit.resets_at) == ("waiting", at / 1000)


def test_a_step_that_an_interrupt_left_open_is_no_sign_of_a_restart(store, deck):
    root = store.session_v2().prompt().request().idle("interrupted").prompt().request()
    assert events_of(deck, root, e.Restart) == []


def test_a_background_command_runs_until_its_notice(store, deck):
    root = store.session_v2().prompt()
    root.result(root.call(command="make watch", background=True), shellID="sh_1", status="running")
    root.finish().answer()
    assert len(deck.look()[root.id].state.work.shells) == 1
    root.row("synthetic", {"text": "It ended", "metadata": {"source": "shell", "shellID": "sh_1", "exit": 3}})
    assert deck.look()[root.id].state.work.shells == ()


def test_a_call_fails_when_its_command_does_in_the_background(store, deck):
    root = store.session_v2().prompt()
    for code in (0, 3, 143):
        root.result(
            root.call(command=f"exit {code}", background=True), shellID=f"sh_{code}", status="running"
        )
    root.finish().answer()
    for code in (0, 3, 143):
        root.row("synthetic", {"text": "It ended", "metadata": {"shellID": f"sh_{code}", "exit": code}})
    failed = {one.key for one in events_of(deck, root, e.ToolResult) if one.failed}
    assert [one.summary for one in events_of(deck, root, e.ToolCall) if one.key in failed] == ["exit 3"]


def test_a_resumed_root_leaves_its_children_dead(store, deck):
    root = store.session_v2().prompt()
    call, child = root.subagent()
    root.row("synthetic", {"text": "The server restarted", "metadata": {"notice": "restart"}})
    root.result(call, error=("aborted", "Tool execution interrupted")).finish(None, tokens=None).answer()
    assert [(a.status, a.certain) for a in deck.look().values()] == [("done", True), ("dead", True)]
    assert len(events_of(deck, root, e.StatusChange)) == 1
    assert deck.look()[child.id].parent


def test_a_compaction_is_paid_for_and_empties_the_context(store, deck):
    root = store.session_v2().prompt()
    root.result(root.call()).finish()
    usage = {"model": {"id": MODEL}, "tokens": {"input": 100, "output": 7}, "cost": 0.5}
    root.row("compaction", {"status": "completed", "reason": "auto", "summary": "So far"} | usage)
    state = deck.look()[root.id].state
    assert (state.status, state.tokens.total, state.context) == ("running", 122, 0)
    assert events_of(deck, root, e.Response)[-1].recorded_cost == 0.5


def test_a_fork_s_copies_count_once_and_outlive_the_original(store, deck):
    root = store.session_v2().prompt().answer()
    fork = root.fork().prompt("Another way").answer()
    assert [agent.state.tokens.total for agent in deck.look().values()] == [15, 15]
    root.delete()
    assert deck.look()[fork.id].state.tokens.total == 30


def test_its_work_and_its_repository(store, deck):
    store.db.execute("INSERT INTO project VALUES ('project', '/srv/shop', 'git')")
    root = store.session_v2().prompt().say("Which file first", "reasoning")
    root.result(root.call("write", path="tax.py", content="a\nb\n"), "Created file successfully: tax.py")
    edit = root.call("edit", path="cart.py", oldString="1", newString="2")
    root.result(edit, files=[{"file": "cart.py", "patch": "@@ -1,2 +1 @@\n-1\n-1\n+2\n"}])
    todos = [{"content": "Tax", "status": "completed"}, {"content": "Tips", "status": "pending"}]
    root.result(root.call("todowrite", todos=todos))
    root.result(root.call(command="git commit -m Tax"), "[totals 8323e19] Tax", exit=0).finish()
    state = deck.look()[root.id].state
    assert [file[:3] for file in state.work.files("/work/shop")] == [("cart.py", 1, 2), ("tax.py", 2, 0)]
    assert (state.work.plan_done, len(state.work.plan), state.work.commits[0].sha) == (1, 2, "8323e19")
    assert [thought.text for thought in events_of(deck, root, e.Thinking)] == ["Which file first"]
    assert state.profile.repository == "/srv/shop"


def test_rows_of_parts_stand_in_for_content(store, deck):
    root = store.session_v2().prompt().request()
    store.db.execute(
        "INSERT INTO session_part VALUES (?, 0, ?)",
        [root.step_id, json.dumps({"type": "text", "text": "Apart"})],
    )
    root.finish("stop")
    assert [reply.text for reply in events_of(deck, root, e.Reply)] == ["Apart"]


def test_an_upgraded_session_holds_the_work_of_both_versions_once(home):
    store, deck = StoreV2(home, upgraded=True, start=time.time() - 100), Watching(OpenCodeSource)
    old, untouched = store.session("Old").prompt("Before").answer(), store.session().prompt().answer()
    assert deck.look()[old.id].state.tokens.total == 15
    copy = store.session_v2("Old", id=old.id, created=old.info["time"]["created"])
    copy.row("user", {"text": "Before", "time": old.asked["time"]}, old.asked["id"])
    copy.row("assistant", {"tokens": {"input": 10, "output": 5}, "time": old.step["time"]}, old.step["id"])
    copy.prompt("After").answer()
    old.prompt("Back again").answer()
    new = store.session_v2().prompt().answer()
    totals = {name: agent.state.tokens.total for name, agent in deck.look().items()}
    assert totals == {old.id: 45, untouched.id: 15, new.id: 15}
    assert [d.text for d in events_of(deck, old, e.Delivery)] == ["Before", "After", "Back again"]


def test_a_newer_store_is_a_problem_and_the_rest_is_still_read(store, deck):
    root = store.session_v2().prompt().answer()
    store.db.execute("CREATE TABLE session_v3 (id TEXT)")
    assert list(deck.look()) == [root.id]
    assert ["newer deck" in problem for problem in deck.problems()] == [True]


def test_a_write_lists_only_the_sessions_that_changed(home, store):
    quiet, busy = store.session_v2().prompt(), store.session_v2().prompt()
    call, source, log = busy.call(), source_in(home), f"{store.path}-wal"
    list(source.scan([]))
    assert origins(source.touched(log)) == set()
    busy.result(call)
    assert origins(source.touched(log)) == {busy.id}
    quiet.delete()
    new = store.session_v2()
    assert origins(source.touched(log)) == {quiet.id, new.id}


def act(root, action, calls, queued):
    if action == "prompt":
        root.prompt("More", queued.pop() if queued else None)
    elif action == "enqueue":
        queued.append(root.enqueue("More"))
    elif action == "call":
        calls.append(root.call(command="make"))
    elif action == "subagent":
        call, child = root.subagent()
        root.returned(call, child.answer(), "Done")
    elif action == "result" and calls:
        root.result(calls.pop())
    elif action == "say":
        root.say("Hm")
    elif action == "finish":
        root.finish() if calls else root.answer()
    elif action == "abort":
        root.request().fail("aborted", "Step interrupted").idle("interrupted")
    elif action == "rename":
        root.rename(root.store.name("title"))
    elif action == "revert" and root.step:
        root.revert()
    if action in ("finish", "abort", "revert"):
        calls.clear()


ACTIONS = ["prompt", "enqueue", "call", "subagent", "result", "say", "finish", "abort", "rename", "revert"]


@pytest.mark.parametrize("upgraded", [False, True])
@settings(max_examples=25)
@given(st.lists(st.sampled_from(ACTIONS), min_size=4, max_size=14), st.randoms())
def test_reading_in_any_pieces_equals_a_cold_read(upgraded, actions, random):
    with tempfile.TemporaryDirectory() as folder:
        store, source, held = StoreV2(Path(folder), upgraded=upgraded, start=1e9), source_in(folder), {}
        store.after_write = lambda: random.random() < 0.4 and read_into(held, source)
        older = store.session().prompt().answer() if upgraded else None
        root, calls, queued = store.session_v2(id=older and older.id).prompt(), [], []
        for action in actions:
            act(root, action, calls, queued)
        assert read_into(held, source) == read_into({}, source_in(folder))
        store.close()


def test_an_ordinary_turn_is_never_read_afresh(home, store):
    root, source = store.session_v2("Title").prompt(), source_in(home)
    origin, readings = next(source.scan([])).origin, []
    store.after_write = lambda: readings.append(
        source.read(origin, readings[-1].cursor if readings else None)
    )
    root.say("First").result(root.call(command="make")).finish().answer()
    assert [reading.fresh for reading in readings[1:]] == [False] * (len(readings) - 1)
