import shutil
import time

from deck.model.events import Response
from deck.sources.cline.source import ClineSource
from tests.support.claude import START
from tests.support.cline import METRICS, Chat, busy_family
from tests.support.processes import Process, Processes
from tests.support.watching import Watching

EACH = 135


def test_a_family_has_its_tree_endings_spend_title_and_work(home):
    busy_family(home)
    watching = Watching(ClineSource)
    agents = watching.look()
    root, child, deep = agents["root"], agents["root__docs"], agents["root__deep"]
    assert (child.parent, deep.parent) == (root, child)
    assert (root.status, child.status, deep.status) == ("done", "done", "failed")
    assert (root.label, root.cwd, child.label) == ("Cart fix", "/work/shop", "Look around")
    assert (root.state.tokens.input, root.state.tokens.total) == (40, 4 * EACH)
    assert [one.recorded_cost for one in watching.events()[root.id] if type(one) is Response] == [0.5] * 4
    assert (root.state.refusals, root.state.work.added, root.state.work.removed) == (1, 2, 1)
    assert watching.problems() == []


def test_without_the_database_children_belong_to_the_root(home):
    Chat.root(home).prompt().spawn("writer__x1").reply()
    agents = Watching(ClineSource).look()
    assert agents["root__teamtask__writer__x1"].parent is agents["root"]


def test_a_fork_leaves_its_copied_history_to_the_original(home):
    root = Chat.root(home, "zz").prompt().call().result().reply()
    fork = Chat.root(home, f"{int(START + 50)}000_fork", start=START + 50)
    fork.messages = list(root.messages)
    fork.prompt("Another way").reply()
    agents = Watching(ClineSource).look()
    counts = [
        (agents[one.name].state.tokens.total, agents[one.name].state.tool_calls) for one in (root, fork)
    ]
    assert counts == [(2 * EACH, 1), (EACH, 0)]


def test_usage_that_a_compaction_summed_counts_and_input_is_never_negative(home):
    root = Chat.root(home).write("user", metadata={"kind": "compaction", "usageBefore": METRICS})
    root.reply(metrics={"inputTokens": 5, "cacheReadTokens": 100})
    tokens = Watching(ClineSource).look()["root"].state.tokens
    assert (tokens.input, tokens.cache_read) == (10, 200)


def test_a_file_caught_mid_rewrite_keeps_what_it_said(home):
    root, watching = Chat.root(home).prompt().reply(), Watching(ClineSource)
    watching.look()
    root.path.write_bytes(root.path.read_bytes()[:90])
    assert watching.look()["root"].state.tokens.total == EACH
    root.prompt("Again").reply(metrics=7).reply()
    assert watching.look()["root"].state.tokens.total == 2 * EACH
    assert "unexpected shape" in watching.problems()[0]
    shutil.rmtree(root.folder)
    assert watching.look() == {}


def test_a_commit_is_found_among_several_commands(home):
    root = Chat.root(home).prompt().call(arguments={"commands": ["make", "git commit -m Tidy"]})
    root.result("[main 1a2b3c4] Tidy\n 1 file changed")
    assert [commit.sha for commit in Watching(ClineSource).look()["root"].state.work.commits] == ["1a2b3c4"]


def test_a_manifest_ties_a_session_to_its_process_but_never_to_a_hub_or_a_later_one(home):
    def look(**process):
        table = Processes({42: Process(["cline"], **process)})
        return Watching(ClineSource, processes=table).look()["root"]

    Chat.root(home).prompt().call("ask_question", {"question": "Ship it?"}).manifest()
    agent = look(tty="/dev/pts/1")
    assert (agent.status, agent.asks, agent.certain, agent.seen.terminal.pid) == (
        "blocked",
        "question",
        False,
        42,
    )
    assert look().seen.terminal is None
    assert look(started=time.time() + 60).status == "unknown"


def test_a_session_that_another_program_hosts_is_not_dead(home):
    def look(processes):
        return Watching(ClineSource, processes=Processes(processes)).look()["root"]

    Chat.root(home).prompt().call("ask_question", {"question": "Ship it?"}).manifest()
    agent = look({42: Process(["node", "host.js"], tty="/dev/pts/1")})
    assert (agent.status, agent.certain, agent.seen.terminal) == ("blocked", False, None)
    assert look({42: Process(["node"], started=time.time() + 60)}).status == look({}).status == "dead"
