"""Who is whose, and whose tokens are whose."""

import json

import pytest

from deck.model.tokens import Tokens
from deck.sources.claude.source import ClaudeSource
from tests.support.claude import Transcript
from tests.support.watching import Watching

ONE = Tokens(10, 5, 100, 20)


@pytest.fixture
def root(home):
    return Transcript.root(home).prompt()


def look():
    return Watching(ClaudeSource).look()


def parents(agents):
    return {name: agent.parent and agent.parent.native_id for name, agent in agents.items()}


def test_subagents_nest_to_any_depth_with_their_own_tokens(root):
    root.spawn("a1", "Plan it", kind="Plan").spawn("a2", kind="Explore").reply(model="claude-haiku-4-5")
    agents = look()
    assert parents(agents) == {"root": None, "a1": "root", "a2": "a1"}
    assert [agent.role for agent in agents.values()] == ["main", "designer", "scout"]
    assert (agents["a1"].label, agents["a2"].state.model) == ("Plan it", "claude-haiku-4-5")
    assert (agents["root"].state.tokens, agents["root"].subtree.tokens) == (ONE, 3 * ONE.total)


def test_a_meta_file_without_a_parent_yields_to_the_spawning_result(root):
    lead = root.spawn("a1")
    call = lead.call("Agent", {"description": "Dig", "prompt": "Dig."})
    lead.child("a2").meta(agentType="general-purpose", spawnDepth=2).prompt("Dig.").reply()
    lead.result(call, "Dug.\nagentId: a2 (for resuming)")
    assert parents(look())["a2"] == "a1"


def test_a_reply_over_several_lines_counts_once_at_its_largest(root):
    root.reply("Thinking", None, response="msg_same_reply_0001", tokens=(10, 1, 100, 20))
    root.call(response="msg_same_reply_0001", tokens=(10, 60, 100, 20))
    root.reply("Made up", model="<synthetic>", tokens=(9, 9, 9, 9))
    root.write("api-request-blob", message={"content": [{"type": "tool_use", "id": "x", "name": "Bash"}]})
    state = look()["root"].state
    assert (state.tokens, state.tool_calls, state.model) == (Tokens(10, 60, 100, 20), 1, "claude-sonnet-4-5")


def test_a_forked_session_owns_only_what_follows_the_copy(home, root):
    root.result(root.call()).reply()
    fork = Transcript.root(home, "fork", start=root.t + 100)
    for line in root.path.read_text().splitlines():
        record = {**json.loads(line), "sessionId": "fork"}
        marked = {"requestSessionId": "root"} if record["type"] == "assistant" else {}
        fork.append(json.dumps(record | marked).encode() + b"\n")
    fork.prompt("Try another way").reply()
    agents = look()
    assert (agents["fork"].state.tokens, agents["fork"].state.tool_calls) == (ONE, 0)
    assert (agents["fork"].label, agents["root"].state.tokens) == ("Try another way", ONE + ONE)


def test_an_unmarked_copy_counts_for_the_original_until_that_is_deleted(home, root):
    root.reply(response="msg_copied_reply_001")
    Transcript.root(home, "copy", start=root.t + 100).prompt().reply(response="msg_copied_reply_001").reply()
    watching = Watching(ClaudeSource)
    assert [agent.state.tokens for agent in watching.look().values()] == [ONE, ONE]
    root.path.unlink()
    assert [agent.state.tokens for agent in watching.look().values()] == [ONE + ONE]


def test_short_ids_from_a_proxy_do_not_collide_between_sessions(home, root):
    for session in (root, Transcript.root(home, "other").prompt()):
        session.call(call="call_0", response="msg_1")
    assert [(a.state.tokens, a.state.tool_calls) for a in look().values()] == [(ONE, 1), (ONE, 1)]


def test_a_fork_subagent_does_not_own_the_reply_that_spawned_it(root):
    twin = root.child("a1").meta(agentType="fork", isFork=True).write("fork-context-ref")
    call = twin.call("Agent", response="msg_spawning_reply_1")
    twin.result(call, "Fork started").reply()
    root.call("Agent", call=call, response="msg_spawning_reply_1")
    assert [(a.state.tokens, a.state.tool_calls) for a in look().values()] == [(ONE, 1), (ONE, 0)]


def test_an_agent_that_outlives_clear_is_one_agent_under_its_first_session(home, root):
    child = root.spawn("a1", background=True)
    call = child.call()
    Transcript.root(home, "cleared", start=root.t).prompt("New topic").reply()
    root.child("a1", session="cleared").result(call).reply()
    agents = look()
    assert parents(agents) == {"root": None, "a1": "root", "cleared": None}
    assert (agents["a1"].status, agents["a1"].state.tokens) == ("done", ONE + ONE)


def test_a_pane_teammate_is_a_child_though_its_file_is_a_session(home, root):
    outcome = {"status": "teammate_spawned", "agentId": "ana@crew", "name": "ana", "team_name": "crew"}
    root.result(root.call("Agent", {"prompt": "Audit.", "name": "ana"}), toolUseResult=outcome)
    mate = Transcript.root(home, "mate", start=root.t, teamName="crew", agentName="ana")
    mate.prompt('<teammate-message teammate_id="team-lead">\nAudit.\n</teammate-message>').reply()
    agents = look()
    assert (parents(agents), agents["mate"].label) == ({"root": None, "mate": "root"}, "ana")


def test_workflow_agents_are_found_in_their_runs_folder(root):
    path = root.path.with_suffix("") / "subagents/workflows/wf_1/agent-a1.jsonl"
    agent = Transcript(path, "root", root.clock, agentId="a1", isSidechain=True)
    agent.meta(agentType="workflow-subagent", description="cart", workflowPhase="Scan").prompt().reply()
    path.with_name("journal.jsonl").write_text('{"type": "started", "agentId": "a1"}\n')
    watching = Watching(ClaudeSource)
    agents = watching.look()
    assert (parents(agents)["a1"], agents["a1"].label, watching.problems()) == ("root", "Scan: cart", [])


def test_release_one_kept_subagents_inside_the_sessions_file(root):
    calls = [root.call("Task", {"description": f"Job {name}", "prompt": f"Do {name}."}) for name in "xy"]
    for name in "yx":
        root.prompt(f"Do {name}.", uuid=name, parentUuid=None, isSidechain=True)
    root.reply(stop=None, parentUuid="x", isSidechain=True).result(calls[0])
    agents = look()
    assert parents(agents) == {"root": None, "x": "root", "y": "root"}
    assert (agents["x"].label, agents["x"].status, agents["x"].state.tokens) == ("Job x", "done", ONE)
    assert agents["y"].state.tokens.total == 0


def test_flat_agent_files_hang_under_a_placeholder_when_the_session_is_gone(root):
    warm = Transcript(root.path.with_name("agent-w.jsonl"), "gone", root.clock, agentId="w", isSidechain=True)
    warm.prompt("Warmup").reply()
    agents = look()
    assert (parents(agents)["w"], agents["gone"].placeholder, agents["w"].state.profile.internal) == (
        "gone",
        True,
        True,
    )


def test_progress_records_link_a_child_and_add_no_tokens(root):
    call = root.call("Task", {"description": "Look", "prompt": "Look."})
    mirrored = {"message": {"id": "msg_mirrored_00001", "usage": {"input_tokens": 77}}}
    data = {"type": "agent_progress", "agentId": "a1", "message": mirrored}
    root.write("progress", data=data, parentToolUseID=call).child("a1").prompt("Look.").reply()
    agents = look()
    assert (agents["a1"].label, agents["root"].subtree.tokens) == ("Look", 2 * ONE.total)


def test_the_users_title_beats_the_models_which_beats_the_prompt(root):
    watching = Watching(ClaudeSource)
    assert watching.look()["root"].label == "Fix the cart"
    root.write("ai-title", aiTitle="Cart fix")
    assert watching.look()["root"].label == "Cart fix"
    root.write("custom-title", customTitle="Mine").write("ai-title", aiTitle="Cart repair")
    assert watching.look()["root"].label == "Mine"


def test_the_variable_and_the_config_add_roots(home, tmp_path, monkeypatch):
    for name, folder in {"usual": home, "variable": tmp_path / "one", "configured": home / "two"}.items():
        Transcript.root(folder, name).prompt()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "one/.claude"))
    (home / ".config/deck").mkdir(parents=True)
    (home / ".config/deck/config.toml").write_text('[sources.roots]\nclaude = ["~/two/.claude"]\n')
    assert look().keys() == {"usual", "variable", "configured"}
