"""What each engine's records say of an agent's work."""

import json
import shutil
from math import inf
from typing import get_args

import pytest

from deck.model import events as e
from deck.present.review.work import work_json, work_of
from deck.sources.antigravity.source import AntigravitySource
from deck.sources.claude.source import ClaudeSource
from deck.sources.codex.source import CodexSource
from deck.sources.hermes.source import HermesSource
from deck.sources.kimi.source import KimiSource
from deck.sources.pi.source import OmpSource
from tests.support import antigravity, claude, codex, hermes, kimi, omp
from tests.support.watching import Watching
from tests.support.work import edit, write

COMMITTED = "[main 12a4b9a] Round once\n"
COMMIT = {"sha": "12a4b9a", "subject": "Round once"}


def read(source):
    watching = Watching(source)
    watching.look()
    return watching.fleet


def root_of(source, t=inf):
    return read(source).frame_at(t, 2e9).roots[0]


def files(agent):
    return [tuple(file.values()) for file in work_json(agent)["files"]]


def thoughts(source):
    fleet = read(source)
    return [one.text for agent in fleet.tracks for one in fleet.events_of(agent) if type(one) is e.Thinking]


def test_claude_sums_edits_at_any_moment_and_leaves_out_failures_and_plan_files(home):
    root = claude.Transcript.root(home).prompt()
    first = edit(root, "cart.py", "-a", "+b", "+c").t
    edit(root, "cart.py", "-b")
    edit(root, "denied.py", "+x", error=True)
    write(root, "../.claude/plans/idea.md", "# Plan\n")
    assert files(root_of(ClaudeSource)) == [("cart.py", 2, 2)]
    assert files(root_of(ClaudeSource, first + 0.5)) == [("cart.py", 2, 1)]


def test_a_shell_s_edits_count_where_claude_records_them(home):
    root = claude.Transcript.root(home).prompt()
    hunk = {"oldStart": 0, "newStart": 1, "lines": ["+1", "\\ No newline at end of file"]}
    edits = {"files": [{"filePath": "/work/shop/VERSION", "hunks": [hunk], "created": True}]}
    root.result(root.call(), toolUseResult={"bashEditDiff": edits})
    root.result(root.call("TodoWrite", {"todos": [{"content": "Fix", "status": "completed"}]}))
    agent = root_of(ClaudeSource)
    assert (files(agent), agent.state.work.plan_done) == ([("VERSION", 1, 0)], 1)


def test_the_shells_of_a_session_that_has_ended_are_not_shown(home):
    root = claude.Transcript.root(home).prompt()
    root.result(root.call(), toolUseResult={"backgroundTaskId": "b1"}).reply()
    agent = root_of(ClaudeSource)
    assert (len(agent.state.work.shells), work_of(agent).shells) == (1, [])


def test_every_event_with_a_body_says_which_origin_holds_it():
    with_bodies = [kind for kind in get_args(e.Event) if "at" in kind.__struct_fields__]
    assert [kind for kind in with_bodies if not issubclass(kind, e.Located)] == []


def test_a_copy_of_the_record_adds_nothing(home):
    root = edit(claude.Transcript.root(home).prompt(), "cart.py", "+a")
    root.result(root.call(arguments={"command": "git commit"}), COMMITTED)
    shutil.copy(root.path, root.path.with_name("copy.jsonl"))
    works = [agent.state.work for agent in read(ClaudeSource).live(2e9).agents()]
    assert sorted((work.added, len(work.commits)) for work in works) == [(0, 0), (1, 1)]


def test_without_a_result_s_patch_only_what_the_call_shows_is_counted(home):
    root = claude.Transcript.root(home).prompt()
    change = {"old_string": "a\nb", "new_string": "a\nc"}
    root.result(root.call("Edit", {"file_path": "one", **change}))
    root.result(root.call("Edit", {"file_path": "all", "replace_all": True, **change}))
    root.result(root.call("Write", {"file_path": "new", "content": "a\n"}), "File created successfully")
    root.result(root.call("Write", {"file_path": "old", "content": "a\n"}), "The file has been updated")
    assert files(root_of(ClaudeSource)) == [
        ("all", None, None),
        ("new", 1, 0),
        ("old", 1, None),
        ("one", 1, 1),
    ]


def test_claude_s_tasks_commits_shells_and_thinking(home):
    root = claude.Transcript.root(home).prompt()
    root.respond({"type": "thinking", "thinking": "Hmm"}, None)
    for task in "123":
        root.result(
            root.call("TaskCreate", {"subject": f"Step {task}"}), toolUseResult={"task": {"id": task}}
        )
    for task, status in (("1", "completed"), ("2", "deleted")):
        changed = {"success": True, "taskId": task, "statusChange": {"to": status}}
        root.result(root.call("TaskUpdate", {"taskId": task}), toolUseResult=changed)
    root.result(root.call(arguments={"command": "git commit"}), "[main 99aa00b] Typo")
    amended = {"gitOperation": {"commit": {"sha": "12a4b9a", "kind": "amended", "branch": "main"}}}
    root.result(root.call(arguments={"command": "./save"}), COMMITTED, toolUseResult=amended)
    root.write("pr-link", prUrl="https://example.com/pull/7").write(
        "pr-link", prUrl="https://example.com/pull/7"
    )
    for shell in ("b1", "b2"):
        root.result(root.call(), toolUseResult={"backgroundTaskId": shell})
    root.write("queue-operation", operation="enqueue", content=claude.notice("b1"))
    agent = root_of(ClaudeSource)
    assert work_json(agent) == {
        "files": [], "plan": {"done": 1, "total": 2}, "commits": [COMMIT],
        "pull_requests": ["https://example.com/pull/7"],
    }  # fmt: skip
    assert [(shell.id, shell.text) for shell in agent.state.work.shells] == [("b2", "make test")]
    assert thoughts(ClaudeSource) == ["Hmm"]


def test_codex_follows_a_move_and_counts_no_declined_patch(home):
    root = codex.Rollout.root(home).turn("Go")
    update = {"type": "update", "unified_diff": "@@ -1 +1 @@\n-a\n+b\n"}
    for status, change in (
        ("completed", update),
        ("completed", {**update, "move_path": "b"}),
        ("declined", update),
    ):
        call = root.script("await tools.apply_patch(patch)")
        root.completed("FileChange", id="exec-1", status=status, changes={"a": change})
        root.output(call, "ok")
    assert files(root_of(CodexSource)) == [("b", 2, 2)]


def test_codex_without_a_record_of_patches_counts_the_call_s(home):
    root = codex.Rollout.root(home, legacy=True).turn("Go")
    patch = "*** Begin Patch\n*** Add File: a\n+1\n*** Delete File: b\n*** End Patch"
    root.output(root.call("shell", command=["bash", "-lc", f"apply_patch <<'EOF'\n{patch}\nEOF"]), "Success")
    root.output(root.call("apply_patch", input=patch), "apply_patch verification failed: no such file")
    assert files(root_of(CodexSource)) == [("a", 1, 0), ("b", 0, None)]


def test_codex_s_plan_commits_shells_and_thinking(home):
    root = codex.Rollout.root(home).turn("Go")
    root.item("reasoning", summary=[{"text": "Hmm"}])
    steps = '{step: "Fix (it), status: \'x\'", status: "completed"}, {"status": "pending", "step": `Test`}'
    root.output(root.script(f'await tools.update_plan({{plan: [{steps}]}}); f({{step: "no"}})'), "ok")
    root.completed("CommandExecution", command=["sh", "-c", "git commit"], aggregated_output=COMMITTED)
    for shell in (41, 42):
        root.output(
            root.call("exec_command", cmd=f"serve {shell}"), f"Process running with session ID {shell}"
        )
    root.completed("CommandExecution", process_id="41", exit_code=0)
    agent = root_of(CodexSource)
    assert [(item.text, item.state) for item in agent.state.work.plan] == [
        ("Fix (it), status: 'x'", "done"), ("Test", "pending"),
    ]  # fmt: skip
    assert work_json(agent)["commits"] == [COMMIT]
    assert [shell.text for shell in agent.state.work.shells] == ["serve 42"]
    assert thoughts(CodexSource) == ["Hmm"]


def test_omp_does_not_know_what_a_write_replaced(home):
    root = omp.Transcript.root(home).prompt().tool("read", {"path": "./old.py:1-9"})
    for path in ("old.py", "new.py", "local://PLAN.md"):
        root.tool("write", {"path": path, "content": "a\n"})
    root.tool(
        "edit", {"input": "…"}, perFileResults=[{"path": "x", "diff": "+1|a"}, {"path": "y", "diff": "-1|a"}]
    )
    assert files(root_of(OmpSource)) == [("new.py", 1, 0), ("old.py", 1, None), ("x", 1, 0), ("y", 0, 1)]


def test_omp_s_plan_shells_and_thinking(home):
    root = omp.Transcript.root(home).prompt()
    tasks = [{"content": status, "status": status} for status in ("completed", "abandoned", "in_progress")]
    root.tool("todo", {"op": "init"}, phases=[{"tasks": tasks}])
    for job in ("bg_1", "bg_2"):
        root.tool(**{"async": {"state": "running", "jobId": job, "type": "bash"}})
    root.notice("async-result", jobs=[{"jobId": "bg_1", "type": "bash"}])
    root.respond([{"type": "thinking", "thinking": "Hmm"}], "stop")
    agent = root_of(OmpSource)
    assert work_json(agent)["plan"] == {"done": 1, "total": 2}
    assert [shell.id for shell in agent.state.work.shells] == ["bg_2"]
    assert thoughts(OmpSource) == ["Hmm"]


def test_hermes(home):
    session = hermes.Hermes(home / ".hermes").session("s").say("user", "Go")

    def use(tool, arguments, **result):
        session.call(tool, arguments=json.dumps(arguments)).say("tool", json.dumps(result), tool_call_id="c1")

    use(
        "patch",
        {"path": "a", "replace_all": True},
        diff="--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-1\n-1\n+2\n+2\n",
    )
    use("patch", {"path": "b", "old_string": "1", "new_string": "2"}, success=False)
    use("write_file", {"path": "c", "content": "1\n"})
    use("todo", {}, todos=[{"content": "Fix", "status": "completed"}])
    use("terminal", {"command": "git commit && git push"}, output=COMMITTED, exit_code=1)
    for shell in ("proc_1", "proc_2", "proc_3"):
        use("terminal", {"command": "serve"}, session_id=shell)
    use("process", {"session_id": "proc_1"}, status="exited")
    session.say("user", "[IMPORTANT: Background process proc_2 exited (exit code 1).\nCommand: serve]")
    agent = root_of(HermesSource)
    assert files(agent) == [("a", 2, 2), ("c", 1, None)]
    assert (work_json(agent)["plan"], work_json(agent)["commits"]) == ({"done": 1, "total": 1}, [COMMIT])
    assert [shell.id for shell in agent.state.work.shells] == ["proc_3"]
    assert failed_calls(HermesSource)[-1] == "serve"


@pytest.mark.parametrize(
    "wrap",
    [
        lambda call: (call["name"], call["arguments"]),
        lambda call: ("tool_call", call),
        lambda call: ("tool_call", {"calls": [call]}),
        lambda call: ("tool_call", {"calls": [call | {"arguments": json.dumps(call["arguments"])}]}),
    ],
    ids=["direct", "bridged", "batch of one", "arguments as text"],
)
def test_hermes_s_renamed_tools_are_read_through_its_bridge(home, wrap):
    session = hermes.Hermes(home / ".hermes").session("s").say("user", "Go")

    def use(tool, arguments, **result):
        name, wrapped = wrap({"name": tool, "arguments": arguments})
        session.call(name, arguments=json.dumps(wrapped)).result(**result)

    session.call().result(session_id="proc_1")
    use("todo_list", {}, todos=[{"content": "Fix", "status": "completed"}])
    use("process_manage", {"action": "wait", "session_id": "proc_1"}, status="exited", exit_code=2)
    agent = root_of(HermesSource)
    assert (work_json(agent)["plan"], agent.state.work.shells) == ({"done": 1, "total": 1}, ())
    assert "make" in failed_calls(HermesSource)


def failed_calls(source):
    fleet = read(source)
    events = [one for agent in fleet.tracks for one in fleet.events_of(agent)]
    failed = {one.key for one in events if type(one) is e.ToolResult and one.failed}
    return [one.summary for one in events if type(one) is e.ToolCall and one.key in failed]


def test_a_codex_call_fails_when_its_command_does_in_the_background(home):
    root = codex.Rollout.root(home).turn("Go")
    for shell, code in enumerate((0, 3, 143), 41):
        root.output(root.call("exec_command", cmd=f"exit {code}"), f"Process running with session ID {shell}")
        root.completed("CommandExecution", process_id=str(shell), exit_code=code)
    call = root.call("exec_command", cmd="just in time")
    root.completed("CommandExecution", process_id="50", exit_code=1)
    root.output(call, "Process running with session ID 50")
    assert failed_calls(CodexSource) == ["exit 3", "just in time"]
    assert root_of(CodexSource).state.work.shells == ()


def test_a_claude_call_fails_when_its_command_does_in_the_background(home):
    root = claude.Transcript.root(home).prompt()
    for status in ("completed", "failed", "killed"):
        root.result(
            root.call(arguments={"command": status}), f"Command running in background with ID: b{status}"
        )
        root.prompt(claude.notice(f"b{status}", status))
    assert failed_calls(ClaudeSource) == ["failed"]


def test_an_omp_call_fails_when_its_command_does_in_the_background(home):
    def ended(code, output="out"):
        return f"{output}\n\nWall time: 1.00 seconds" + (
            f"\n\nCommand exited with code {code}" if code else ""
        )

    root = omp.Transcript.root(home).prompt()
    quoted = ended(0, output="Command exited with code 1")
    outputs = {"fine": quoted, "second": ended(3), "signalled": ended(143), "alone": ended(1), "polled": ""}
    for name in outputs:
        root.tool(arguments={"command": name}, **{"async": {"state": "running", "jobId": name}})
    for names in (("fine", "second", "signalled"), ("alone",)):
        text = "\n".join(f"── Job {name} (make) ──\n" * (len(names) > 1) + outputs[name] for name in names)
        root.notice("async-result", text, jobs=[{"jobId": name, "type": "bash"} for name in names])
    root.tool("hub", {"op": "wait"}, jobs=[{"id": "polled", "type": "bash", "status": "failed"}])
    assert failed_calls(OmpSource) == ["second", "alone", "polled"]
    assert root_of(OmpSource).state.work.shells == ()


def test_a_kimi_call_fails_when_its_command_does_in_the_background(home):
    root = kimi.Chat.root(home).prompt()
    for status in ("completed", "failed", "killed"):
        info = {"kind": "process", "taskId": status, "command": status, "parentToolCallId": "Bash_1"}
        root.call("Bash", {"command": status}).write("task.started", info=info).result("status: running")
        root.write("task.terminated", info=info | {"status": status})
    assert failed_calls(KimiSource) == ["failed"]


def test_an_antigravity_call_fails_with_its_command_at_once_or_in_the_background(home):
    root = antigravity.Chat.root(home).prompt()
    for code in (0, 2):
        root.call(arguments={"CommandLine": f"now {code}"})
        root.result(f"\n\t\tThe command exited with code {code}.\nOutput:\nThe command exited with code 9.")
    endings = {
        "fine": "finished with result:\n\nThe command exited with code 0.",
        "later": "finished with result:\n\nThe command exited with code 1.",
        "cancelled": "was canceled with result:\nTool execution was canceled",
        "running": "",
    }
    for name, ending in endings.items():
        root.call(arguments={"CommandLine": name})
        root.result(f"Tool is running as a background task with task id: root/{name}", status="RUNNING")
        if ending:
            root.hear(f"root/{name}", f'Task id "root/{name}" {ending}')
    assert failed_calls(AntigravitySource) == ["now 2", "later"]
    assert [shell.text for shell in root_of(AntigravitySource).state.work.shells] == ["running"]
