import shutil
import sqlite3
from contextlib import closing

from deck.model.events import Delivery, Response, ToolCall, ToolResult
from deck.sources.antigravity.names import model_named
from deck.sources.antigravity.source import AntigravitySource
from tests.support.antigravity import Chat, busy_family
from tests.support.processes import Process, Processes
from tests.support.watching import Watching

EACH = 135


def events_of(watching, kind):
    watching.look()
    return [event for event in watching.events()["antigravity:root"] if type(event) is kind]


def test_a_family_has_its_tree_spend_title_folder_and_work(home):
    busy_family(home)
    watching = Watching(AntigravitySource)
    root = watching.look()["root"]
    [child] = root.children
    assert (root.status, root.certain, child.status, child.label) == ("done", False, "done", "Docs")
    assert (root.label, root.cwd, root.state.model) == ("Cart fix", "/work/shop", "claude-sonnet-4-5")
    assert root.state.tokens.total == 3 * EACH
    assert [(one.model, one.aside) for one in events_of(watching, Response)][1] == ("", True)
    assert (root.state.refusals, root.state.work.added, root.state.work.removed) == (1, 2, 1)
    assert watching.problems() == []


def test_results_pair_with_calls_by_step_and_not_by_line(home):
    root = Chat.root(home).prompt().call(times=2)
    root.result("The command failed with exit code: 1", step_index=3).result(step_index=2)
    watching = Watching(AntigravitySource)
    failed = {result.key: result.failed for result in events_of(watching, ToolResult)}
    assert [failed[call.key] for call in events_of(watching, ToolCall)] == [False, True]


def test_a_late_reply_does_not_end_the_next_turn_and_a_retried_error_is_no_failure(home):
    root = Chat.root(home).prompt().write("USER_INPUT", "More", step_index=2).reply(step_index=1)
    watching = Watching(
        AntigravitySource, processes=Processes({7: Process(["agy", "--conversation", "root"])})
    )
    assert watching.look()["root"].status == "running"
    root.write("ERROR_MESSAGE", "Error: model output error: it is empty, please try again", "SYSTEM")
    assert watching.look()["root"].status == "running"
    root.write("ERROR_MESSAGE", "Error: out of quota", "SYSTEM")
    assert watching.look()["root"].status == "failed"


def test_a_full_log_replaces_the_shortened_one(home):
    root, watching = Chat.root(home).prompt().reply(), Watching(AntigravitySource)
    watching.look()
    shutil.copy(root.path, root.path.with_name("transcript_full.jsonl"))
    root.path = root.path.with_name("transcript_full.jsonl")
    root.prompt("Again")
    assert [event.text for event in events_of(watching, Delivery)] == ["Fix the cart", "Again"]


def test_an_edit_that_the_log_cut_short_has_no_counts(home):
    edit = {"TargetFile": "/work/shop/a.py", "CodeContent": "a\n"}
    Chat.root(home).prompt().call("write_to_file", edit, truncated_fields=["tool_calls"]).result()
    work = Watching(AntigravitySource).look()["root"].state.work
    assert (len(work.changes), work.added, work.partial) == (1, 0, True)


def test_a_damaged_row_costs_only_itself(home):
    root = Chat.root(home).prompt().reply().spend()
    with closing(sqlite3.connect(root.store)) as db, db:
        db.execute("INSERT INTO steps VALUES (0, 15, x'4aff')")
    watching = Watching(AntigravitySource)
    assert watching.look()["root"].state.tokens.total == EACH
    assert watching.problems() == ["damaged rows were skipped: 1"]


def test_a_process_that_holds_the_database_is_taken_to_run_it(home):
    root = Chat.root(home).prompt().call("ask_question", {"question": "Ship it?"}).spend()
    processes = Processes({7: Process(["agy"], open_files=[str(root.store)])})
    agent = Watching(AntigravitySource, processes=processes).look()["root"]
    assert (agent.status, agent.asks, agent.certain, agent.seen.terminal.pid) == (
        "blocked",
        "question",
        False,
        7,
    )
    assert Watching(AntigravitySource).look()["root"].status == "dead"


def test_a_label_becomes_the_name_under_which_its_model_is_priced():
    labels = ["Gemini 3.1 Pro (High)", "Gemini 3.5 Flash (Low)", "GPT-OSS 120B (Medium)"]
    assert list(map(model_named, labels)) == ["gemini-3.1-pro-preview", "gemini-3.5-flash", "gpt-oss-120b"]
