import json
import os
import shutil

import pytest

from deck.config.file import Config
from deck.model.observations import Terminal
from deck.model.status import PromptKind
from deck.sources.kimi.engine import KIMI
from deck.sources.kimi.source import KimiSource
from deck.sources.live.answers import PromptRef
from deck.sources.live.terminal import Screen, Target, Unproven
from tests.support.claude import START
from tests.support.files import written
from tests.support.kimi import MODEL, PROJECT, Chat, busy_family
from tests.support.processes import Process, Processes
from tests.support.watching import Watching

EACH = 115  # tokens a step


def look(processes=None):
    watching = Watching(KimiSource, processes=processes)
    agents = watching.look()
    assert watching.problems() == []
    return agents


def running(*roots):
    for root in roots:
        root.mark_open(7, START)
    return Processes({7: Process(["kimi-code"], START, cwd=PROJECT)})


def source():
    return KimiSource(os.environ, Config.load())


def test_the_tree_and_tokens_count_once_despite_a_fork(home):
    busy_family(home)
    facts = {
        name: (
            agent.parent and agent.parent.native_id,
            agent.state.tokens.total // EACH,
            agent.state.tool_calls,
        )
        for name, agent in look().items()
    }
    assert facts == {
        "session_root": (None, 5, 3),
        "session_root/agent-0": ("session_root", 2, 1),
        "session_root/agent-1": ("session_root/agent-0", 1, 0),
        "session_fork": (None, 1, 0),
    }


def test_a_fork_of_a_fork_keeps_all_spend_once_the_others_are_gone(home):
    root = Chat.root(home).prompt()
    root.collect(root.spawn("agent-0").reply()).reply()
    fork = root.fork().prompt().reply()
    fork.fork("last")
    shutil.rmtree(root.folder)
    shutil.rmtree(fork.folder)
    facts = {name: (agent.status, agent.state.tokens.total) for name, agent in look().items()}
    assert facts == {"session_last": ("done", 3 * EACH), "session_last/agent-0": ("done", EACH)}


@pytest.mark.parametrize("protocol", ["1.4", "1.5"])
def test_every_step_is_priced_by_the_models_name_and_tasks_pair_up(home, protocol):
    root = Chat.root(home, protocol=protocol).prompt()
    child = root.spawn("agent-0", "Find the carts").reply("Found it")
    root.collect(child).reply()
    watching = Watching(KimiSource)
    agents = watching.look()
    events = [event for track in watching.events().values() for event in track]
    assert [event.model for event in events if hasattr(event, "tokens")] == [MODEL] * 3
    assert [(agent.label, agent.status) for agent in agents.values()] == [
        ("Get going", "done"),
        ("Find the carts", "done"),
    ]
    signals = [(signal.verb, signal.text, bool(signal.read_at)) for signal in watching.fleet.signals()]
    assert signals == [
        ("PROMPT", "Get going", True),
        ("SPAWN", "Find the carts", True),
        ("RESULT", "Found it", True),
    ]


def test_a_session_that_was_never_prompted_is_no_agent(home):
    Chat.root(home).state(title="New Session")
    assert look() == {}


@pytest.mark.parametrize(
    ("kind", "label"), [("custom", "Carts"), ("generated", "Carts"), ("replaceable", "Fix it all")]
)
def test_titles(home, kind, label):
    Chat.root(home).prompt("hi").reply().prompt("Fix it all").state(title="Carts", titleKind=kind)
    assert look()["session_root"].label == label


def test_it_is_blocked_until_every_approval_is_answered(home):
    root = Chat.root(home).prompt().ask("first").ask("second", kind="plan_review", plan="# Plan")
    processes, states = running(root), []
    for answered in ("", "first", "second"):
        root.write("interaction.resolved", id=answered).call("Read")
        agent = look(processes)[root.id]
        states.append((agent.status, agent.asks, agent.certain))
    assert states == [("blocked", "permission", True), ("blocked", "plan", True), ("running", None, True)]


def test_a_childs_prompt_is_shown_whole_and_not_answered(home):
    root = Chat.root(home).prompt()
    child, processes = root.spawn("agent-0").ask(), running(root)
    assert [agent.status for agent in look(processes).values()] == ["waiting", "blocked"]
    ref = PromptRef(
        id="1", kind=PromptKind.PERMISSION, engine="kimi", agent=f"kimi:{child.id}", owner=f"kimi:{root.id}"
    )
    answerer = KIMI.answerer()(source(), processes, ref, None)
    prompt = answerer.describe()
    assert (prompt.tool, prompt.command, prompt.folder) == ("Bash", "make clean", PROJECT)
    with pytest.raises(Unproven):
        answerer.offer(prompt)


@pytest.mark.parametrize(
    ("started", "hostname", "expected"),
    [
        (START, None, ("blocked", True)),
        (START + 99, None, ("dead", True)),
        (START + 99, "far", ("unknown", False)),
    ],
)
def test_a_marker_proves_life_only_of_the_process_that_wrote_it(home, started, hostname, expected):
    root = Chat.root(home).prompt().ask()
    root.mark_open(7, START, hostname)
    agent = look(Processes({7: Process(["kimi-code"], started)}))[root.id]
    assert (agent.status, agent.certain) == expected


def test_a_shared_server_is_no_sessions_terminal(home):
    root = Chat.root(home).prompt().reply()
    processes = running(root)
    assert look(processes)[root.id].seen.terminal.pid == 7
    written(home / ".kimi-code/server/instances/a.json", json.dumps({"pid": 7}))
    agent = look(processes)[root.id]
    assert (agent.status, agent.seen.terminal) == ("idle", None)


@pytest.mark.parametrize(
    ("ending", "status", "is_limited"),
    [
        ({"reason": "cancelled"}, "stopped", False),
        ({"reason": "failed", "error": {"message": "Bad request"}}, "failed", False),
        ({"reason": "failed", "error": {"message": "Later", "details": {"statusCode": 429}}}, "failed", True),
    ],
)
def test_endings(home, ending, status, is_limited):
    root = Chat.root(home).prompt().ask().write("turn.ended", **ending)
    agent = look()[root.id]
    assert (agent.status, bool(agent.rate_limit)) == (status, is_limited)


def test_refusals(home):
    root = Chat.root(home).prompt()
    for words in (
        "was not run because the user rejected the approval request. Reason: not now",
        "was denied by permission rule.",
        "was not run because the approval request was cancelled.",
    ):
        root.call().result(f'Tool "Bash" {words}', error=True)
    watching = Watching(KimiSource)
    watching.look()
    refusals = [(refusal.by, refusal.why) for refusal in watching.fleet.refusals_of(f"kimi:{root.id}", 2e9)]
    assert refusals == [("human", "not now"), ("rule", 'Tool "Bash" was denied by permission rule.')]


def test_a_child_in_the_background_reports_by_a_notice(home):
    root = Chat.root(home).prompt()
    child = root.spawn("agent-0")
    root.result("task_id: t1\nstatus: running\nagent_id: agent-0\n\nWait for it").reply()
    assert look(running(root))[root.id].status == "waiting"
    child.reply("Found it")
    output = "<output-preview>\nComplete task output:\nFound it\n</output-preview>"
    root.prompt(
        f'<notification id="t1" agent_id="agent-0">\n{output}\n</notification>', {"kind": "task"}
    ).reply()
    watching = Watching(KimiSource)
    watching.look()
    results = [(one.sender, one.text) for one in watching.fleet.signals() if one.verb == "RESULT"]
    assert results == [(f"kimi:{child.id}", "Found it")]


def test_work(home):
    root = Chat.root(home).prompt()
    root.call("Edit", {"path": "a.py", "old_string": "a\n", "new_string": "b\nc\n"}).result()
    root.call("Write", {"path": "a.py", "content": "d\n", "mode": "append"}).result()
    todos = [{"title": "Edit", "status": "done"}, {"title": "Test", "status": "pending"}]
    root.write("tools.update_store", key="todo", value=todos)
    root.write("task.started", info={"kind": "process", "taskId": "t1", "command": "make watch"})
    work = look()[root.id].state.work
    assert (work.added, work.removed, work.plan_done, len(work.plan), len(work.shells)) == (3, 1, 1, 2, 1)


def screen(top="╭", mark=">", title="Carts"):
    rows = [f" {top}{'─' * 20}╮", f" │ {mark} {'hello':17}│", f" ╰{'─' * 20}╯", " big  ~/shop"]
    return Screen(rows, rows, title, 10, 1, False)


def test_it_is_typed_into_only_at_its_own_input_box(home):
    root = Chat.root(home).prompt().reply().state(title="c" * 40)
    terminal, target = KIMI.terminal(source(), running(root)), Target(f"kimi:{root.id}", Terminal(7))
    assert terminal.conversation(target) == "c" * 32
    assert terminal.input_box(screen()) == ("hello", "Carts")
    for other in (screen(top="├"), screen(mark="!"), screen()._replace(cursor_y=3)):
        with pytest.raises(Unproven):
            terminal.input_box(other)
    processes = running(Chat.root(home, "other").prompt())
    with pytest.raises(Unproven):
        KIMI.terminal(source(), processes).conversation(target)
