"""What OpenCode's records mean. Each rule holds in all three forms of its store."""

import time

import pytest

from deck.model import events as e
from deck.model.tokens import Tokens
from deck.sources.opencode.source import OpenCodeSource
from tests.support.opencode import MODEL, REJECTED, Store, usage, wrapped
from tests.support.watching import Watching

WITH_FEEDBACK = f"{REJECTED} with the following feedback:"


@pytest.fixture(params=["log", "rows", "json"])
def store(home, request):
    store = Store(home, request.param, start=time.time() - 100)
    yield store
    store.close()


@pytest.fixture
def deck(store):
    return Watching(OpenCodeSource)


def events(deck, session, kind):
    deck.look()
    return [event for event in deck.fleet.events_of(f"opencode:{session.id}") if type(event) is kind]


def mail(deck):
    deck.look()
    stages = ("sent_at", "delivered_at", "read_at")
    return {s.text: "".join(n[0] for n in stages if getattr(s, n) is not None) for s in deck.fleet.signals()}


def test_children_nest_with_their_type_and_title(store, deck):
    root = store.session().prompt('"Add the retries"')
    _, lead = root.task("Lead it")
    _, scout = lead.task("Find callers", kind="explore")
    agents = deck.look()
    assert [a.label for a in agents[scout.id].lineage()] == ["Add the retries", "Lead it", "Find callers"]
    assert [a.role for a in agents[scout.id].lineage()] == ["main", "task", "scout"]
    assert (agents[scout.id].state.profile.type, agents[scout.id].cwd) == ("explore", "/work/shop")
    root.rename("Retries")
    assert deck.look()[root.id].label == "Retries"
    assert deck.problems() == []


def test_a_session_without_a_conversation_is_no_agent(store, deck):
    store.session()
    assert deck.look() == {}


def test_usage_counts_once_with_reasoning_as_output(store, deck):
    root = store.session().prompt().answer(tokens=usage(100, 20, reasoning=7, read=1000, write=30))
    older = {"input": 1, "output": 9, "reasoning": 4, "cache": {"read": 0, "write": 0}}
    root.prompt().answer(tokens=older)
    root.prompt().request().close(finish="stop", tokens=usage(2, 3))  # with no step-finish part
    agent = deck.look()[root.id]
    assert (agent.state.tokens, agent.state.model) == (Tokens(103, 39, 1000, 30), MODEL)


def test_a_fork_counts_nothing_of_its_copied_history(store, deck):
    root = store.session().prompt()
    call, child = root.task()
    child.answer()
    root.returned(call, "Done").finish()
    fork = store.session("Retries (fork #1)")
    copy = fork.message(root.step | {"id": None})
    fork.part(copy, call | {"id": None, "messageID": copy["id"]})
    assert (deck.look()[fork.id].status, deck.look()[fork.id].placeholder) == ("done", False)
    fork.prompt("Another way").answer()
    agents = deck.look()
    assert (agents[fork.id].state.tokens.total, agents[fork.id].state.tool_calls) == (15, 0)
    assert agents[child.id].parent is agents[root.id]
    assert len(deck.fleet.signals()) == 4


@pytest.mark.parametrize(
    ("ending", "status", "certain"),
    [
        (lambda s: s.answer(), "done", True),
        (lambda s: s.say("Half").finish("length"), "done", True),
        (lambda s: s.say("Hm").finish("unknown"), "done", False),
        (lambda s: s.fail("MessageAbortedError"), "stopped", True),
        (lambda s: s.fail("APIError", "Overloaded"), "failed", True),
        (lambda s: s.say("No").finish("content-filter"), "failed", True),
        (lambda s: s.result(s.call(), error=f"{REJECTED}.").finish(), "stopped", True),
        (lambda s: s.result(s.call(), error=f"{WITH_FEEDBACK} No").finish(), "running", True),
        (lambda s: s.result(s.call()).finish(), "running", True),
        (lambda s: s.result(s.call()).finish("stop"), "running", True),
        (lambda s: s.answer().prompt(), "running", True),
        (lambda s: s.prompt("Meanwhile").answer(), "running", True),
    ],
)  # fmt: skip
def test_the_newest_step_gives_the_status(store, deck, ending, status, certain):
    root = store.session().prompt().request()
    ending(root)
    state = deck.look()[root.id].state
    assert (state.status, state.certain) == (status, certain)


@pytest.mark.parametrize(("auto", "status"), [(True, "running"), (False, "done")])
def test_only_a_compaction_by_hand_ends_the_turn(store, deck, auto, status):
    root = store.session().prompt("Go").answer()
    root.prompt("", type="compaction", auto=auto).request(summary=True).answer("A summary")
    assert deck.look()[root.id].state.status == status
    assert deck.look()[root.id].state.tokens.total == 30
    assert [reply.text for reply in events(deck, root, e.Reply)] == ["Done"]
    assert list(mail(deck)) == ["Go"]


@pytest.mark.parametrize(
    ("error", "seconds", "by", "why"),
    [
        (f"{REJECTED}.", 3, "human", "no reason"),
        (f"{REJECTED}.", 0, "rule", "opencode run"),
        (f"{WITH_FEEDBACK} Leave it.", 3, "human", "Leave it."),
        ("The user dismissed this question", 3, "human", "Dismissed"),
        ("The user has specified a rule which prevents this: git push*", 0, "rule", "git push*"),
        ("Subagent depth limit reached (3)", 0, "rule", "depth limit"),
    ],
)
def test_refusals_are_told_apart(store, deck, error, seconds, by, why):
    root = store.session().prompt()
    call = root.call(command="git push")
    store.wait(seconds)
    root.result(call, error=error)
    [refusal] = events(deck, root, e.Refusal)
    assert (refusal.by, refusal.what) == (by, "bash git push")
    assert why in refusal.why


def test_a_filtered_response_is_one_refusal_by_the_model(store, deck):
    root = store.session().prompt().say("No").finish("content-filter").fail("ContentFilterError", "Blocked")
    assert [refusal.by for refusal in events(deck, root, e.Refusal)] == ["model"]


def test_failures_are_not_refusals(store, deck):
    root = store.session().prompt()
    root.result(root.call(), exit=0).result(root.call(), exit=1).result(root.call(), exit=None)
    root.result(root.call("invalid")).result(root.call("read"), error="File not found")
    root.result(root.call("task"), error=f"Subagent failed (task_id: x): {REJECTED}")
    assert [result.failed for result in events(deck, root, e.ToolResult)] == [False] + [True] * 5
    assert events(deck, root, e.Refusal) == []


def test_a_signal_is_read_only_once_the_model_answers_a_request_that_held_it(store, deck):
    root = store.session().prompt("First").request()
    assert mail(deck) == {"First": "sd"}
    root.prompt("Second")
    call = root.call()
    assert mail(deck) == {"First": "sdr", "Second": "s"}
    root.result(call).finish().request()
    assert mail(deck)["Second"] == "sd"
    root.fail("APIError")
    assert mail(deck)["Second"] == "sd"
    root.prompt("Third").answer()
    assert set(mail(deck).values()) == {"sdr"}


def test_a_prompt_that_missed_the_request_is_unread(store, deck):
    root = store.session().prompt("First")
    first = root.asked
    root.prompt("Late").request(parentID=first["id"]).say("About the first")
    assert mail(deck) == {"First": "sdr", "Late": "sd"}


def test_the_users_own_shell_command_reads_nothing(store, deck):
    root = store.session().prompt("Unheard").prompt("The user ran a command", synthetic=True).request()
    state = {
        "status": "completed",
        "input": {"command": "ls"},
        "time": {"start": store.now(), "end": store.now()},
    }
    root.part(root.step, {"type": "tool", "tool": "bash", "state": state})
    root.close()
    assert mail(deck) == {"Unheard": "sd"}
    assert deck.look()[root.id].status == "done"


def test_tasks_are_signals_both_ways(store, deck):
    root = store.session().prompt("Go")
    call, child = root.task("Count")
    assert mail(deck)["Count"] == "sd"
    child.answer("Three")
    root.returned(call, "Three").say("In the same step").finish()
    assert mail(deck)["Three"] == "sd"
    root.task("Again", child=child)
    assert mail(deck) == {"Go": "sdr", "Count": "sdr", "Three": "sdr", "Again": "sd"}
    up, down = f"opencode:{root.id}", f"opencode:{child.id}"
    routes = [(s.verb, s.sender, s.to) for s in deck.fleet.signals()]
    assert routes == [
        ("PROMPT", "human", up),
        ("SPAWN", up, down),
        ("RESULT", down, up),
        ("MESSAGE", up, down),
    ]


def test_a_background_task_is_not_over_when_its_call_is(store, deck):
    root = store.session().prompt("Go")
    call, child = root.task("Count")
    root.returned(call, "Working on it", "running").finish().answer()
    assert deck.look()[child.id].state.status == "running"
    child.answer("Three")
    root.prompt(wrapped(child.id, "Three"), synthetic=True)
    assert mail(deck) == {"Go": "sdr", "Count": "sdr", "Three": "sd"}
    assert deck.fleet.signals()[-1].sender == f"opencode:{child.id}"


def test_a_child_that_fails_before_it_records_anything_has_failed(store, deck):
    root = store.session().prompt()
    child = store.session("Count (@general subagent)", parent=root).prompt()
    root.result(root.call("task", {"sessionId": child.id}), error="Model not found")
    assert (deck.look()[child.id].status, deck.look()[child.id].why) == ("failed", "Model not found")


def test_resuming_after_a_kill_proves_the_children_dead(store, deck):
    root = store.session().prompt()
    _, child = root.task()
    store.wait(5)
    root.prompt("Carry on").request().answer()
    agents = deck.look()
    assert (agents[root.id].status, agents[child.id].status, agents[child.id].certain) == (
        "done",
        "dead",
        True,
    )


def test_bodies_are_whole(store, deck):
    prompt, reply, output = ("p" * 900, "r" * 900, "line\n" * 900)
    root = store.session().prompt(prompt)
    root.result(root.call(command="ls", workdir="/work"), output).finish().answer(reply)
    wanted = [
        events(deck, root, kind)[0] for kind in (e.Delivery, e.ToolCall, e.ToolResult, e.Reply, e.Request)
    ]
    [origin] = deck.fleet.origins
    bodies = deck.collector.sources["opencode"].bodies(origin.name, wanted)
    assert bodies == [prompt, "command: ls\nworkdir: /work", output, reply, ""]


def test_an_odd_record_is_reported_and_costs_nothing_else(store, deck):
    root = store.session().prompt("Half an emoji: \ud83d").request()
    root.part(root.step, {"type": "hologram"})
    root.part(root.step, {"type": "tool", "state": 7})
    root.answer()
    agent = deck.look()[root.id]
    assert (agent.status, agent.state.tokens.total, agent.label) == ("done", 15, "Half an emoji: \ufffd")
    assert sorted(problem.minor for _, problem in deck.fleet.problems()) == [False, True]


@pytest.mark.parametrize(("edited_first", "counts"), [(False, (2, 1)), (True, (3, None))])
def test_an_overwrite_is_counted_by_its_turn_s_diff_if_it_alone_made_it(home, edited_first, counts):
    root, deck = Store(home).session().prompt(), Watching(OpenCodeSource)
    if edited_first:
        root.result(root.call("edit", filePath="/work/shop/a.py", oldString="x", newString="y"))
    root.result(root.call("write", filePath="/work/shop/a.py", content="a\nb\n"), exists=True).finish()
    assert deck.look()[root.id].state.work.partial
    root.message(root.asked | {"summary": {"diffs": [{"file": "a.py", "additions": 2, "deletions": 1}]}})
    assert [file[1:3] for file in deck.look()[root.id].state.work.files("/work/shop")] == [counts]


def test_a_turn_with_no_reply_is_no_proven_success(store, deck):
    root = store.session().prompt().finish("stop")
    assert (deck.look()[root.id].status, deck.look()[root.id].certain) == ("done", False)
