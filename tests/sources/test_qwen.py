import os

import pytest

from deck.model.events import pack
from deck.model.tokens import Tokens
from deck.sources.live.tmux import Pane
from deck.sources.qwen.source import QwenSource
from tests.support.gemini import START
from tests.support.processes import Process, Processes
from tests.support.qwen import Chat, busy_family
from tests.support.watching import Watching


def look(processes=None):
    return Watching(QwenSource, processes=processes).look()


def test_a_family(home):
    busy_family(home)
    watching = Watching(QwenSource)
    agents = watching.look()
    root, child, deep = agents["root"], agents["helper-docs"], agents["helper-deep"]
    assert [one.status for one in (root, child, deep, agents["fork"])] == [
        "stopped",
        "done",
        "failed",
        "done",
    ]
    assert (deep.parent, child.parent, deep.why, len(agents)) == (child, root, "Too long", 4)
    assert (root.label, root.branch, agents["fork"].label) == ("Cart fix", "totals", "Another way")
    assert (root.state.tokens, root.state.tool_calls, root.state.refusals) == (Tokens(60, 150, 600), 5, 1)
    assert (child.state.tokens.output, agents["fork"].state.tokens.output) == (50, 25)
    assert (root.state.work.added, root.state.work.removed, root.state.work.plan_done) == (1, 0, 1)
    assert watching.problems() == []


def test_a_fork_keeps_the_spend_of_an_original_that_is_gone(home):
    root = Chat.root(home).prompt().call().result().reply()
    root.fork("fork")
    root.path.unlink()
    [fork] = look().values()
    assert (fork.label, fork.status, fork.state.tokens.output) == ("Fix the cart", "done", 50)


def test_housekeeping_is_the_main_agents_spend_and_thoughts_may_be_counted_apart(home):
    root = Chat.root(home).prompt().reply()
    root.telemetry(prompt_id="root#managed-auto-memory-extractor-1#0", model="small")
    root.telemetry(prompt_id="compress-1", total_token_count=140)
    [agent] = look().values()
    assert (agent.status, agent.state.tokens.output, agent.state.model) == ("done", 80, "qwen3-coder-plus")


def test_children_of_calls_that_are_numbered_in_each_session_stay_apart(home):
    for session in ("one", "two"):
        Chat.root(home, session).prompt().spawn("call_0").reply()
    assert sorted(agent.parent.native_id for agent in look().values() if agent.parent) == ["one", "two"]


@pytest.mark.parametrize(
    ("title", "text", "status"),
    [
        ("✳\ufe0e Qwen - shop", "", "blocked"),
        ("◐\ufe0e Qwen - shop", "", "running"),
        ("Qwen - shop", "", "idle"),
        ("Qwen - shop", "(3s · esc to cancel)", "running"),
    ],
)
def test_the_title_of_its_pane_says_what_its_record_cannot(home, monkeypatch, title, text, status):
    monkeypatch.setattr("deck.sources.live.pane_status.read_pane", lambda terminal: Pane(title, text))
    root = Chat.root(home).prompt().call().pid_file()
    os.utime(root.path, (root.clock[0],) * 2)
    assert look(Processes({42: Process(started=START)}))["root"].status == status


@pytest.mark.parametrize(
    ("fields", "status"), [({}, "running"), ({"procStart": "boot:99"}, "dead"), ({"pidNs": 2}, "unknown")]
)
def test_a_pid_file_proves_only_its_own_process_and_keeps_its_secret(home, fields, status):
    Chat.root(home).prompt().call().pid_file(ipcToken="hunter2", **fields)
    agent = look(Processes({42: Process(started=START)}))["root"]
    assert agent.status == status
    assert b"hunter2" not in pack(agent.seen)


def test_a_wait_dates_from_the_record_and_not_from_decks_start(home, monkeypatch):
    monkeypatch.setattr("deck.sources.live.pane_status.read_pane", lambda terminal: Pane("✳ Qwen", ""))
    root = Chat.root(home).prompt().call().pid_file()
    os.utime(root.path, (root.clock[0],) * 2)
    assert look(Processes({42: Process(started=START)}))["root"].since == root.clock[0]
