import json
import time

import pytest

from deck.model.tokens import Tokens
from deck.sources.gemini.engine import GEMINI
from deck.sources.gemini.source import GeminiSource
from deck.sources.live.tmux import Pane
from tests.support.gemini import CWD, START, Chat, busy_family
from tests.support.processes import Process, Processes
from tests.support.watching import Watching


def look(processes=None):
    return Watching(GeminiSource, processes=processes).look()


def gemini(*arguments, started=START, **fields):
    return Process(["node", "/bin/gemini", *arguments], started, cwd=CWD, **fields)


def test_a_family(home):
    busy_family(home)
    watching = Watching(GeminiSource)
    agents = watching.look()
    root, work = agents["root"], agents["root"].state.work
    assert {id: one.status for id, one in agents.items()} == {
        "root": "stopped",
        "docs": "done",
        "broken": "failed",
    }
    assert (root.label, root.cwd, agents["docs"].parent, agents["docs"].label) == (
        "Cart fix",
        CWD,
        root,
        "Look around",
    )
    assert (root.state.tokens, root.state.tool_calls, root.state.refusals) == (Tokens(70, 175, 700), 6, 1)
    assert (work.added, work.removed, work.plan_done) == (1, 1, 1)
    assert watching.problems() == []


def test_what_a_compaction_keeps_or_a_rewind_drops_counts_once(home):
    root = Chat.root(home, step=0.01).prompt().call().result().reply()
    root.append({"$rewindTo": root.last["id"]}).append({"$set": {"sessionId": "root"}})
    root.prompt("<state_snapshot>So far</state_snapshot>").prompt()
    root.message("gemini", [{"functionCall": {"id": "again", "name": "glob"}}])
    root.append({"$patch": {"removeIds": []}}).prompt("Next").reply()
    watching = Watching(GeminiSource)
    state = watching.look()["root"].state
    assert (state.tokens.output, state.tool_calls) == (75, 1)
    assert [signal.text for signal in watching.fleet.signals()] == ["Fix the cart", "Next"]


def test_a_file_with_no_header_joins_its_session(home):
    root = Chat.root(home, "0123456789").prompt().reply()
    stray = Chat(root.path.with_name("session-2026-05-28T20-27-01234567.jsonl"), root.clock, 1)
    root.calling = stray.prompt("Resumed").call().calling
    root.result().reply()
    [agent] = look().values()
    assert (agent.label, agent.state.tokens.output, agent.state.tool_calls) == ("Fix the cart", 75, 1)


def test_an_older_document_has_bodies_and_yields_to_its_resumed_copy(home):
    root = Chat.root(home).prompt("One\nTwo").reply()
    lines = root.path.read_text()
    header, *messages = map(json.loads, lines.splitlines())
    (document := root.path.with_suffix(".json")).write_text(
        json.dumps({**header, "messages": messages}, indent=2)
    )
    root.path.unlink()
    watching = Watching(GeminiSource)
    assert watching.look()["root"].state.tokens.output == 25
    [prompt] = [one for one in watching.events()["gemini:root"] if type(one).__name__ == "Delivery"]
    assert watching.collector.sources["gemini"].bodies(str(document), [prompt]) == ["One\nTwo"]
    root.path.write_text(lines)
    assert watching.look()["root"].state.tokens.output == 25
    assert len(watching.fleet.signals()) == 1


@pytest.mark.parametrize(
    ("title", "status", "asks"),
    [("✋  Action Required (shop)", "blocked", "permission"), ("✦  Working… (shop)", "running", None)],
)
def test_the_title_of_its_pane_tells_a_prompt_from_a_running_tool(home, monkeypatch, title, status, asks):
    monkeypatch.setattr("deck.sources.live.pane_status.read_pane", lambda terminal: Pane(title, ""))
    Chat.root(home).prompt().spawn("child").call()
    agents = look(Processes({7: gemini(), 8: gemini(parent=7)}))
    assert (agents["root"].status, agents["child"].status, agents["child"].asks) == ("waiting", status, asks)
    assert agents["root"].seen.terminal.pid == 7
    assert look()["child"].status == "dead"


def test_a_process_is_matched_by_its_arguments_or_its_start_and_not_by_a_title_written_later(home):
    now = time.time()
    Chat.root(home, "older").prompt().reply().append({"$set": {"summary": "Cart fix"}})
    Chat.root(home, "resumed").prompt().call()
    Chat.root(home, "new", now - 50).prompt().call()
    agents = look(
        Processes({7: gemini("--resume", "resumed", started=now - 300), 8: gemini(started=now - 52)})
    )
    matched = {
        id: one.seen.terminal.pid for id, one in agents.items() if one.seen.terminal and one.seen.certain
    }
    assert matched == {"resumed": 7, "new": 8}


def test_processes_that_cannot_be_told_apart_give_no_terminal(home):
    Chat.root(home, "one").prompt().call()
    Chat.root(home, "two").prompt().call()
    agents = look(Processes({7: gemini(), 8: gemini()})).values()
    assert [(one.status, one.certain, one.seen.terminal) for one in agents] == [("running", False, None)] * 2


@pytest.mark.parametrize(
    ("retention", "days"), [({}, 30), ({"maxAge": "2w"}, 14), ({"enabled": False}, None)]
)
def test_retention_follows_its_settings(home, retention, days):
    (home / "settings.json").write_text(json.dumps({"general": {"sessionRetention": retention}}))
    assert GEMINI.retention.days(str(home)) == days
