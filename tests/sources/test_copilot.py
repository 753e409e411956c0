import shutil

import pytest

from deck.model.tokens import Tokens
from deck.sources.copilot.source import CopilotSource
from tests.support.copilot import MODEL, Chat, busy_family
from tests.support.processes import Process, Processes
from tests.support.watching import Watching


def look(holding=None):
    processes = Processes({42: Process(["copilot"], open_files=[holding.hold()])}) if holding else None
    return Watching(CopilotSource, processes=processes).look()


def test_a_family(home):
    busy_family(home)
    watching = Watching(CopilotSource)
    agents = watching.look()
    root, child, deep = agents["root"], agents["docs"], agents["deep"]
    assert [one.status for one in (root, child, deep, agents["fork"])] == [
        "stopped",
        "done",
        "failed",
        "done",
    ]
    assert (deep.parent, child.parent, deep.why, len(agents)) == (child, root, "Too long", 4)
    assert (root.label, root.branch, agents["fork"].label) == ("Cart fix", "totals", "Another way")
    assert (root.state.tokens.output, root.state.tool_calls, root.state.refusals) == (150, 5, 1)
    assert (child.state.tokens.output, agents["fork"].state.tokens.output) == (50, 25)
    assert (len(root.state.work.changes), root.state.work.removed, root.state.work.plan_done) == (1, 1, 1)
    assert watching.problems() == []


@pytest.mark.parametrize(
    "counts_in", [["log"], ["table"], ["log", "table"], ["message"], ["message", "table"], []]
)
def test_tokens_count_once_wherever_a_release_records_them(home, counts_in):
    root = Chat.root(home, counts_in=counts_in).prompt()
    for total in ({"inputTokens": 111, "outputTokens": 25}, {"inputTokens": 223, "outputTokens": 50}):
        usage = {**total, "cacheReadTokens": 4 * total["outputTokens"]}
        root.reply().write("session.shutdown", modelMetrics={MODEL: {"usage": usage}}).write("session.resume")
    assert look()["root"].state.tokens == Tokens(23, 50, 200)


def test_a_rewind_replaces_the_log_but_its_tokens_were_spent(home):
    root, watching = Chat.root(home).prompt().reply(), Watching(CopilotSource)
    before = root.path.read_bytes()
    root.prompt("Again").spawn("child").reply()
    watching.look()
    root.path.write_bytes(before)
    root.input -= 1  # the same request again, with the same counts
    root.prompt("Again").reply()
    agents = watching.look()
    assert (agents["root"].state.tokens.output, agents["root"].state.tool_calls) == (75, 0)
    assert (agents["child"].parent, agents["child"].status) == (agents["root"], "done")


def test_a_fork_keeps_the_spend_of_an_original_that_is_gone(home):
    root = Chat.root(home, counts_in=["log"]).prompt().call().result().reply()
    root.fork("fork")
    shutil.rmtree(root.path.parent)
    [fork] = look().values()
    assert (fork.label, fork.state.tokens.output, fork.state.tool_calls) == ("Fix the cart", 50, 1)


def test_a_request_that_overtakes_its_agents_events_stays_open_until_it_is_answered(home):
    root = Chat.root(home).prompt()
    child = root.spawn("child").ask("later").call("view").result().call(id="later")
    agents = look(root)
    assert (agents["root"].status, agents["child"].status) == ("waiting", "blocked")
    assert (agents["child"].asks, agents["child"].tool.name) == ("permission", "bash")
    assert look()["child"].status == "dead"
    child.answer("approved")
    assert look(root)["child"].status == "running"
    root.write("abort")
    assert [agent.status for agent in look(root).values()] == ["idle", "stopped"]


def test_the_call_that_fetches_a_background_result_is_not_the_models(home):
    root = Chat.root(home).prompt().reply().write("system.notification", content="It has finished")
    root.write(
        "assistant.message", content="", toolRequests=[{"toolCallId": "made-up", "name": "read_agent"}]
    )
    root.reply()
    assert look()["root"].state.tool_calls == 0


def test_an_older_release_has_no_folder_for_a_session(home):
    root = Chat.root(home, counts_in=[]).prompt().reply()
    root.path.rename(root.path.parent.with_suffix(".jsonl"))
    assert look()["root"].label == "Fix the cart"


@pytest.mark.parametrize("arguments", [["--resume", "root"], ["--resume=root"]])
def test_a_resumed_session_lives_before_it_is_held(home, arguments):
    Chat.root(home).prompt().reply()
    processes = Processes({42: Process(["copilot", *arguments])})
    agent = Watching(CopilotSource, processes=processes).look()["root"]
    assert (agent.status, agent.terminal.pid, agent.seen.certain) == ("idle", 42, False)
