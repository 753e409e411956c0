"""What Codex's files say: the tree, tokens, tools and refusals."""

import json
import os
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.config.file import Config
from deck.model import events as e
from deck.model.tokens import Tokens
from deck.sources.codex.source import CodexSource
from tests.support.claude import START, stamp
from tests.support.codex import MODEL, Rollout, usage
from tests.support.watching import Watching

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def look():
    return Watching(CodexSource).look()


def source():
    return CodexSource(os.environ, Config.load())


def events_of(rollout, kind):
    return [event for event in source().read(str(rollout.path), None).events if type(event) is kind]


def test_a_thread_is_described_and_its_buckets_are_disjoint(home):
    root = Rollout.root(home).turn("Fix the tests").spend(1000, 50, 600, 100).finish()
    agent = look()[root.id]
    assert agent.state.tokens == Tokens(300, 50, 600, 100)
    assert (agent.label, agent.cwd, agent.state.model) == ("Fix the tests", "/work/shop", MODEL)
    assert (agent.state.context, agent.state.profile.context_window) == (1000, 258_400)
    assert [response.provider for response in events_of(root, e.Response)] == ["openai"]


def test_codex_home_and_the_archive_are_read(home, monkeypatch):
    root = Rollout.root(home / "elsewhere").turn("Hello").finish()
    archive = home / "elsewhere/.codex/archived_sessions"
    archive.mkdir()
    root.path.rename(archive / root.path.name)
    assert look() == {}
    monkeypatch.setenv("CODEX_HOME", str(archive.parent))
    assert look()[root.id].status == "done"


def test_the_plain_file_wins_over_the_packed_one(home):
    root, watching = Rollout.root(home).turn("Hello").spend(10, 1).finish(), Watching(CodexSource)
    plain, packed = root.path.read_bytes(), root.path.with_suffix(".jsonl.zst")
    packed.write_bytes(zstd.compress(plain))
    root.path.unlink()
    assert watching.look()[root.id].state.tokens.total == 11

    def origins_after_touch():
        watching.collector.touch("codex", str(root.path))
        watching.collector.read_all()
        return [origin.name for origin in watching.fleet.origins]

    root.path.write_bytes(plain)
    assert origins_after_touch() == [str(root.path)]
    with pytest.raises(FileNotFoundError):
        source().read(str(packed), None)
    root.path.unlink()
    assert origins_after_touch() == [str(packed)]


def test_a_reverted_thread_is_one_agent(home):
    first = Rollout.root(home).turn("Hello").spend(10, 1).finish()
    second = Rollout(home, first.clock, thread=first.id, suffix="_later", history_base={"end_byte_offset": 9})
    second.turn("Again").spend(20, 2).abort()
    (agent,) = look().values()
    assert (agent.native_id, agent.state.tokens.total, agent.status) == (first.id, 33, "stopped")


def test_a_file_from_2025_has_no_envelope(home):
    path = home / ".codex/sessions/2025/08/01/rollout-2025-08-01T10-00-00-old.jsonl"
    path.parent.mkdir(parents=True)
    records = [
        {"id": "old", "timestamp": stamp(START), "git": {"branch": "tax", "repository_url": "git@hub:us/b"}},
        {"record_type": "state"},
        {"type": "message", "role": "user", "content": [{"text": "<environment_context><cwd>/a</cwd>"}]},
        {"type": "message", "role": "user", "content": [{"text": "List it"}]},
        {
            "type": "function_call",
            "name": "shell",
            "call_id": "c",
            "arguments": '{"command":["sh","-c","ls"]}',
        },
        {"type": "function_call_output", "call_id": "c", "output": "a"},
        {"type": "message", "role": "assistant", "content": [{"text": "One file."}]},
    ]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    watching = Watching(CodexSource)
    agent = watching.look()["old"]
    assert (agent.label, agent.cwd, agent.state.tool_calls) == ("List it", "/a", 1)
    assert (agent.project, agent.branch) == ("b", "tax")
    assert (agent.status, agent.certain, watching.problems()) == ("done", False, [])


def test_legacy_counts_add_a_step_only_when_the_total_moves(home):
    root = Rollout.root(home, legacy=True).turn("Hello").event("token_count", info=None).spend(100, 10)
    root.event("token_count", info={"total_token_usage": root.total, "last_token_usage": usage(77)})
    root.spend(100, 10)
    root.total = usage()  # a resumed process counts from zero again
    root.spend(100, 10)
    assert look()[root.id].state.tokens == Tokens(300, 30)


def test_a_forked_child_owns_nothing_that_it_copied(home):
    root = Rollout.root(home).turn("Lead").spend(100, 10)
    root.ran(root.run("ls"))
    child = root.spawn("heir", fork=True).spend(200, 20).finish()
    agents = look()
    heir = agents[child.id]
    assert (heir.parent, heir.label, heir.status) == (agents[root.id], "heir", "done")
    assert (heir.state.tokens.total, heir.state.tool_calls, agents[root.id].state.tool_calls) == (220, 0, 2)


def test_a_legacy_fork_holds_the_spend_of_an_original_that_is_gone(home):
    root = Rollout.root(home, legacy=True).turn("One").spend(100, 10)
    root.item("function_call", name="exec_command", call_id="call_with_a_unique_id", arguments="{}")
    root.output("call_with_a_unique_id", "a").finish()
    fork = root.fork().turn("Two").spend(200, 20).finish()
    assert (look()[fork.id].state.tokens.total, look()[fork.id].state.tool_calls) == (220, 0)
    root.path.unlink()
    agent = look()[fork.id]
    assert (agent.parent, agent.label, agent.state.tokens.total, agent.state.tool_calls) == (
        None,
        "Two",
        330,
        1,
    )


def test_forks_without_turn_ids_count_once_and_siblings_never_cancel(home):
    root = Rollout.root(home, legacy=True).spend(100, 10).spend(150, 10)
    one, two = root.fork().spend(200, 20), root.fork().spend(200, 20)
    third = one.fork().spend(300, 30)
    totals = {name: agent.state.tokens.total for name, agent in look().items()}
    assert totals == {root.id: 270, one.id: 220, two.id: 220, third.id: 330}


def test_a_fork_that_copies_nothing_does_not_count_its_original_s_total(home):
    fork = Rollout.root(home, forked_from_id="original", history_base={"end_ordinal_exclusive": 5}).turn("Go")
    fork.event("token_count", info={"total_token_usage": usage(900), "last_token_usage": usage(400)})
    fork.spend(10, 1).finish()
    (agent,) = look().values()
    assert (agent.parent, agent.state.tokens.total) == (None, 11)


def test_a_guardian_is_an_advisor(home):
    root = Rollout.root(home).turn("Deploy")
    guardian = root.child(source={"subagent": {"other": "guardian"}}, thread_source="guardian_review")
    guardian.turn("Judge this").finish("Allowed.")
    agent = look()[guardian.id]
    assert (agent.role, agent.label, agent.parent.native_id) == ("advisor", "guardian", root.id)
    assert [span.begins for span in events_of(guardian, e.AdvisorSpan)] == [True, False]


def test_the_last_title_names_a_thread_and_makes_none(home):
    root, deleted = Rollout.root(home).turn("Hello").finish(), Rollout.root(home)
    deleted.entitle("Gone")
    deleted.path.unlink()
    watching = Watching(CodexSource)
    for title in ("First", "Second"):
        root.entitle(title)
        assert [agent.label for agent in watching.look().values()] == [title]


def test_titles_draw_no_old_thread_into_scope(home):
    old, new = Rollout.root(home).turn("Old").finish(), Rollout.root(home, time.time()).turn("New")
    os.utime(old.path, (START, START))
    old.entitle("Old title")
    new.entitle("New title")
    agents = Watching(CodexSource, since=time.time() - 3600).look()
    assert [agent.label for agent in agents.values()] == ["New title"]


@pytest.mark.parametrize(
    ("script", "name", "summary"),
    [
        ('text(await tools.exec_command({"cmd": "grep \\"a b\\" ."}))', "exec_command", 'grep "a b" .'),
        ("await tools.exec_command({workdir: '/a', cmd: 'ls -l'})", "exec_command", "ls -l"),
        ("tools.exec_command({cmd: `a`}); tools.exec_command({cmd: `b`})", "exec_command", "a; b"),
        ('tools.apply_patch("*** Begin Patch\\n*** Add File: a.py\\n+x")', "apply_patch", "a.py"),
        ("tools.exec_command({cmd: make()})", "exec_command", "tools.exec_command({cmd: make()})"),
        ("text(1 + 1)", "exec", "text(1 + 1)"),
    ],
)
def test_code_mode_shows_the_real_command(home, script, name, summary):
    root = Rollout.root(home).turn("Go")
    root.script(script)
    assert [(call.name, call.summary) for call in events_of(root, e.ToolCall)] == [(name, summary)]


def test_waiting_on_a_cell_shows_its_command(home):
    root = Rollout.root(home).turn("Go")
    root.output(root.run("make all"), "Script running with cell ID 7\nOutput:\n").call("wait", cell_id="7")
    assert events_of(root, e.ToolCall)[-1].summary == "make all"


def test_a_command_that_ends_after_its_turn_restarts_nothing(home):
    root = (
        Rollout.root(home).turn("Go").finish().completed("CommandExecution", status="completed", exit_code=0)
    )
    assert look()[root.id].status == "done"


def test_equal_results_have_equal_digests_whatever_their_timing(home):
    root = Rollout.root(home).turn("Go")
    for chunk, text in (("a1", "same"), ("b2", "same"), ("c3", "other")):
        root.output(root.call("exec_command", cmd="ls"), f"Chunk ID: {chunk}\nOutput:\n{text}")
    first, second, third = (result.digest for result in events_of(root, e.ToolResult))
    assert first == second != third


def rejected(why):
    error = f'Script error:\nexec_command failed: CreateProcess {{ message: "Rejected(\\"{why}\\")" }}'
    return lambda root, call: root.output(call, "Script failed\nOutput:\n", error)


def declined(root, call):
    root.completed("CommandExecution", status="declined", command=["/bin/bash", "-lc", "git push"])
    root.output(call, "aborted by user after 1.1s").abort()


def failed_by_itself(root, call):
    root.completed("CommandExecution", status="failed", exit_code=1).ran(call, "Operation not permitted", 1)


@pytest.mark.parametrize(
    ("ending", "context", "refusals", "failed"),
    [
        (declined, {}, [("human", "approval was declined")], True),
        (declined, {"approvals_reviewer": "auto_review"}, [("agent", "approval was declined")], True),
        (rejected("approval request failed"), {}, [("rule", "approval request failed")], True),
        (rejected("policy forbids `git push`"), {}, [("rule", "policy forbids `git push`")], True),
        (
            lambda r, c: r.ran(c, "a\nx: Read-only file system", 1),
            {},
            [("sandbox", "x: Read-only file system")],
            True,
        ),
        (
            lambda r, c: r.ran(c, "Read-only file system", 1),
            {"sandbox_policy": "danger-full-access"},
            [],
            True,
        ),
        (
            rejected(r"This action was rejected due to unacceptable risk.\\nReason: policy forbids it"),
            {},
            [("agent", "This action was rejected due to unacceptable risk.\nReason: policy forbids it")],
            True,
        ),
        (
            lambda r, c: r.output(c, "Command blocked by PreToolUse hook: our policy forbids it"),
            {},
            [("hook", "Command blocked by PreToolUse hook: our policy forbids it")],
            True,
        ),
        (failed_by_itself, {}, [], True),
        (lambda r, c: r.output(c, "aborted by user after 2s").abort(), {}, [], True),
        (
            lambda r, c: r.ran(c, 'Rejected("policy forbids") "exit_code": 1 Read-only file system'),
            {},
            [],
            False,
        ),
    ],
)
def test_refusals_are_told_apart(home, ending, context, refusals, failed):
    root = Rollout.root(home).turn("Go", **context)
    ending(root, root.run("git push"))
    found = events_of(root, e.Refusal)
    assert [(refusal.by, refusal.why) for refusal in found] == refusals
    assert all(refusal.what == "exec_command git push" for refusal in found)
    assert [result.failed for result in events_of(root, e.ToolResult)] == [failed]


@pytest.mark.parametrize(("kind", "refusers"), [("invalid_prompt", ["model"]), ("other", [])])
def test_a_failed_turn_gives_its_reason(home, kind, refusers):
    root = Rollout.root(home).turn("Go").fail('{"error": {"message": "Not allowed."}}', kind)
    agent = look()[root.id]
    assert (agent.status, agent.why) == ("failed", "its turn failed: Not allowed.")
    assert [refusal.by for refusal in events_of(root, e.Refusal)] == refusers


def test_bodies_are_whole(home):
    long = "word " * 300 + "end"
    root = Rollout.root(home).turn(long)
    root.output(root.call("exec_command", cmd=long), long).mail(root, "MESSAGE", long).finish(long)
    events = [event for event in source().read(str(root.path), None).events if hasattr(event, "at")]
    assert source().bodies(str(root.path), events) == [long, f"cmd: {long}", long, long, long]


def test_only_rollouts_are_recognised(home):
    renamed = Rollout.root(home).turn("Hello").path.rename(home / "copy.jsonl")
    (other := home / "other.jsonl").write_text('{"type": "user", "sessionId": "s"}\n')
    assert source().recognises(str(renamed))
    assert not source().recognises(str(other))


def test_odd_records_are_reported_and_cost_nothing_else(home):
    root = Rollout.root(home).turn("Go").write("novelty", {}).write("token_usage_record", {"usage": 3})
    root.spend(10, 1).finish()
    root.path.write_bytes(b"not JSON\n" + root.path.read_bytes().partition(b"\n")[2])
    (home / ".codex/queue_1.sqlite").write_text("not a database, " * 100)
    watching = Watching(CodexSource)
    agent = watching.look()[root.id]
    assert (agent.status, agent.state.tokens.total) == ("done", 11)
    for words in ("novelty", "unexpected shape", "no session_meta", "not a SQLite database"):
        assert any(words in problem for problem in watching.problems())


@pytest.mark.parametrize("legacy", [False, True])
def test_tailing_in_any_pieces_equals_a_cold_read(home, legacy):
    root = Rollout.root(home, legacy=legacy).turn("Lead é").spend(100, 10)
    child = root.spawn("heir", fork=True).spend(50, 5)
    declined(child, child.run("git push"))
    root.send(child, "Hurry").mail(child, "FINAL_ANSWER", "Done.").turn("Again").spend(9, 1).finish()
    contents = [rollout.path.read_bytes() for rollout in (root, child, root.fork().turn("More").spend(7, 1))]
    path, reader = home / "rollout.jsonl", source()

    @settings(max_examples=40)
    @given(st.sampled_from(contents), st.lists(st.floats(0, 1), max_size=30))
    def check(content, cuts):
        path.write_bytes(b"")
        events, cursor, written = [], None, 0
        for end in [*sorted(int(cut * len(content)) for cut in cuts), len(content)]:
            with path.open("ab") as file:
                written += file.write(content[written:end])
            reading = reader.read(str(path), cursor)
            events, cursor = [*([] if reading.fresh else events), *reading.events], reading.cursor
        cold = reader.read(str(path), None)
        assert (events, reading.problems) == (cold.events, [])

    check()


def test_refusals_in_a_copied_rollout_count_once(home):
    root = Rollout.root(home).turn("Push it")
    root.output(root.call("exec_command", cmd="git push"), "exec command rejected by user")
    root.fail("Not allowed.", "invalid_prompt")
    (archive := home / ".codex/archived_sessions").mkdir()
    (archive / root.path.name).write_bytes(root.path.read_bytes())
    assert look()[root.id].state.refusals == 2
