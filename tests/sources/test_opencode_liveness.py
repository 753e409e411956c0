"""Which process has an OpenCode session, and whether it is at a prompt."""

import time

import pytest

from deck.sources.opencode.live.prompts import asked_at
from deck.sources.opencode.source import OpenCodeSource
from tests.support.kilo import copy_of
from tests.support.opencode import Store
from tests.support.processes import Process
from tests.support.watching import Watching


@pytest.fixture
def start():
    return time.time() - 300


@pytest.fixture
def store(home, start):
    store = Store(home, start=start + 3)
    yield store
    store.close()


@pytest.fixture
def deck(store, start):
    deck = Watching(OpenCodeSource)
    deck.processes[10] = store.process(started=start, tty="/dev/pts/1")
    return deck


def verdict(deck, session):
    agent = deck.look()[session.id]
    return agent.status, agent.certain


def logged(store, session, run, began):
    store.log(run, "loading path=/config.json", at=began)
    store.log(run, f"loop session.id={session.id} step=0")
    return session


def ask(store, permission, pattern):
    store.log("aa", f'asking id=per_1 permission={permission} patterns="[\\"{pattern}\\"]"')


def test_a_match_is_certain_only_with_the_log(store, deck, start):
    root = store.session().prompt()
    _, child = root.task()
    assert (verdict(deck, root), verdict(deck, child)) == (("waiting", False), ("running", False))
    logged(store, root, "aa", start + 1)
    assert (verdict(deck, root), verdict(deck, child)) == (("waiting", True), ("running", True))
    assert deck.look()[child.id].terminal.tty == "/dev/pts/1"
    del deck.processes[10]
    assert (verdict(deck, root), verdict(deck, child)) == (("dead", True), ("dead", True))


def test_a_death_that_was_not_seen_is_inferred(store):
    root = store.session().prompt().request()
    assert verdict(Watching(OpenCodeSource), root) == ("dead", False)


def test_a_session_begun_since_the_last_look_at_the_processes_is_not_dead(home):
    store, deck = Store(home), Watching(OpenCodeSource)
    deck.look()
    store.now()
    store.wait(1)
    assert verdict(deck, store.session().prompt()) == ("running", False)


@pytest.mark.parametrize(
    "other",
    [
        lambda store, start: store.process(started=start, cwd="/work/site"),
        lambda store, start: store.process(started=start + 60),
        lambda store, start: store.process("attach", "http://127.0.0.1:1", started=start),
        lambda store, start: Process(
            ["opencode"], start, cwd="/work/shop", open_files=["/other/opencode.db"]
        ),
        lambda store, start: Process(["node", "/usr/bin/opencode"], start, cwd="/work/shop"),
    ],
)
def test_a_process_that_cannot_have_written_it_keeps_nothing_alive(store, deck, start, other):
    root = store.session().prompt().request()
    deck.processes[10] = other(store, start)
    assert verdict(deck, root) == ("dead", False)


def test_the_log_tells_two_processes_in_one_folder_apart(store, deck, start):
    store.wait(200)
    deck.processes[20] = store.process(started=start + 100)
    old, new = store.session().prompt().request(), store.session().prompt().request()
    assert "one of 2" in deck.look()[old.id].why
    logged(store, old, "aa", start + 1)
    logged(store, new, "bb", start + 101)
    assert [deck.look()[one.id].terminal.pid for one in (old, new)] == [10, 20]
    del deck.processes[20]
    assert (verdict(deck, old), verdict(deck, new)) == (("running", True), ("dead", True))


def test_a_terminal_is_idle_in_its_newest_session_only(store, deck):
    first, second = store.session().prompt().answer(), store.session().prompt().answer()
    assert [verdict(deck, one)[0] for one in (first, second)] == ["done", "idle"]


def test_a_server_holds_sessions_in_any_folder(store, deck, start):
    deck.processes[10] = store.process("serve", started=start, cwd="/")
    sessions = [store.session(cwd=cwd).prompt().answer() for cwd in ("/work/shop", "/work/site")]
    assert [verdict(deck, one)[0] for one in sessions] == ["idle", "idle"]


def test_a_killed_session_that_is_opened_again_is_idle_without_its_children(store, deck, start):
    root = store.session().prompt()
    _, child = root.task()
    child.call(command="rm -r build")
    deck.processes[10] = store.process("--session", root.id, started=start + 100)
    assert (verdict(deck, root), verdict(deck, child)) == (("idle", True), ("dead", True))


def test_a_living_session_is_shown_whatever_its_age(store, start):
    root = store.session().prompt().answer()
    deck = Watching(OpenCodeSource, since=time.time())
    deck.processes[10] = store.process(started=start)
    assert list(deck.look()) == [root.id]


def test_a_prompt_that_led_to_no_request_is_not_work(store, deck):
    assert verdict(deck, store.session().prompt()) == ("idle", False)


def test_where_open_files_are_hidden_the_match_is_inferred(store, deck, start):
    root = logged(store, store.session().prompt().request(), "aa", start + 1)
    deck.processes.has_proc, deck.processes[10].open_files = False, []
    assert verdict(deck, root) == ("running", False)


def test_the_older_store_is_matched_too(home, start):
    older, deck = Store(home, "json", start=start + 3), Watching(OpenCodeSource)
    root = older.session().prompt().request()
    deck.processes[10] = older.process(started=start)
    assert verdict(deck, root) == ("running", False)


def test_a_question_needs_no_log(store, deck):
    root = store.session().prompt()
    root.call("question", questions=[{"question": "Which colour?"}])
    agent = deck.look()[root.id]
    assert (agent.status, agent.tool.summary) == ("blocked", "Which colour?")


def test_a_logged_prompt_blocks_the_child_that_asked_until_it_goes_on(store, deck, start):
    root = logged(store, store.session().prompt(), "aa", start + 1)
    (_, asker), (_, other) = root.task(), root.task()
    for child in (asker, other):
        logged(store, child, "aa", start + 1)
    call = asker.call(command="touch one")
    other.call(command="ls")
    assert verdict(deck, asker) == ("running", True)
    ask(store, "bash", "touch one")
    assert [verdict(deck, one) for one in (root, asker, other)] == [
        ("waiting", True), ("blocked", False), ("running", True),
    ]  # fmt: skip
    asker.progress(call, {"output": ""})
    assert [verdict(deck, one) for one in (asker, other)] == [("running", True)] * 2


def test_an_answered_prompt_does_not_pass_to_a_slow_neighbour(store, deck, start):
    root = logged(store, store.session().prompt(), "aa", start + 1)
    root.call("webfetch", url="http://shop.test/slow")
    call = root.call("write", filePath="/work/shop/a.py")
    ask(store, "edit", "a.py")
    assert verdict(deck, root) == ("blocked", False)
    root.result(call)
    assert verdict(deck, root) == ("running", True)


def test_without_a_log_a_command_that_never_starts_is_at_a_prompt(store, deck):
    root = store.session().prompt()
    call = root.call(command="touch one")
    assert verdict(deck, root) == ("blocked", False)
    root.progress(call, {"output": ""})
    assert verdict(deck, root)[0] == "running"


def test_a_run_with_no_terminal_is_never_at_a_prompt(store, deck, start):
    deck.processes[10] = store.process("--log-level", "WARN", "run", "Go", started=start)
    root = store.session().prompt()
    root.call(command="touch one")
    assert verdict(deck, root) == ("running", False)


def test_a_server_keeps_only_its_latest_sessions_idle_but_all_its_work_alive(store, deck, start):
    deck.processes[10] = store.process("serve", started=start)
    with store.transaction():
        sessions = [store.session().prompt().request()] + [
            store.session().prompt().answer() for _ in range(50)
        ]
    agents = deck.look()
    assert [agents[sessions[n].id].status for n in (0, 1, 50)] == ["running", "done", "idle"]
    sessions[1].prompt().request()
    assert verdict(deck, sessions[1])[0] == "running"


def test_a_request_dates_from_its_id(start):
    made = int(start * 1000)
    assert asked_at(f"per_{made % (1 << 36):09x}001AbCd") == made / 1000
    assert asked_at("per_1") > start + 299


def test_a_fork_belongs_to_the_process_that_made_it(store, deck, start):
    original = store.session().prompt().request().answer()
    store.wait(100)
    deck.processes[11] = store.process("--fork", "--session", original.id, started=start + 100)
    fork = copy_of(original)
    agents = deck.look()
    assert [agents[one.id].terminal.pid for one in (original, fork)] == [10, 11]
