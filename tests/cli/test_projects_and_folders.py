"""Titles, projects and folders, from an engine's files to a report."""

import json
import os
import subprocess
import sys
from pathlib import Path

from deck.sources.repositories import branch_at, find_checkout, project_at


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines))


def turn(number, cwd, **fields):
    common = {"cwd": str(cwd), "version": "2.1.0", "timestamp": f"2026-03-01T10:00:{number:02}Z", **fields}
    reply = {"id": f"msg_{number:020}", "model": "m", "stop_reason": "end_turn", "usage": {"input_tokens": 5}}
    return [
        {**common, "type": "user", "uuid": f"ask-{number}", "message": {"content": "Sort the invoices"}},
        {**common, "type": "assistant", "uuid": f"say-{number}", "message": reply},
    ]


def session(name, *records, folder="p"):
    write(Path.home() / ".claude/projects" / folder / f"{name}.jsonl", *records)


def report(*arguments):
    command = [sys.executable, "-m", "deck", *arguments, "--all", "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def column(name):
    return {agent["native_id"]: agent[name] for agent in report("ls")["agents"]}


def repository(root, worktree=None):
    write(root / ".git/HEAD", "ref: refs/heads/main")
    if worktree:
        write(root / ".git/worktrees/w/HEAD", "ref: refs/heads/fix/tax")
        write(worktree / ".git", f"gitdir: {os.path.relpath(root, worktree)}/.git/worktrees/w")


def test_the_disk_is_asked_afresh_though_the_index_is_warm(tmp_path):
    mill, second = tmp_path / "mill", tmp_path / "second"
    session("a", *turn(1, mill / "api"))
    session("b", *turn(2, second))
    assert column("project") == {"a": "api", "b": "second"}
    repository(mill, worktree=second)
    assert column("project") == {"a": "mill", "b": "mill"}
    assert column("checkout") == {"a": str(mill), "b": str(second)}
    assert [row["project"] for row in report("usage", "--by", "project")["rows"]] == ["mill"]


def test_git_files_give_the_branch_and_the_remote(tmp_path):
    repository(mill := tmp_path / "mill", worktree=(second := tmp_path / "second"))
    write(mill / ".git/config", '[remote "origin"]', "\turl = https://me:pw@git.example/us/mill.git")
    assert (branch_at(str(mill)), branch_at(str(second))) == ("main", "fix/tax")
    assert project_at(str(second)) == ("mill", "git.example/us/mill", os.path.realpath(mill))


def test_a_pipe_named_like_a_git_file_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / ".git")
    assert find_checkout(str(tmp_path)) is None


def test_a_claude_session_follows_its_branch_and_its_worktree():
    session("switched", *turn(1, "/src/mill", gitBranch="main"), *turn(2, "/src/mill/api", gitBranch="tax"))
    session("outside", *turn(3, "/notes", gitBranch="HEAD"))
    worktree = {"worktreePath": "/trees/w1", "originalCwd": "/src/mill"}
    entering = {"type": "worktree-state", "worktreeSession": worktree}
    session("moved", *turn(4, "/src/mill", gitBranch="main"), entering, *turn(5, "/trees/w1", gitBranch="w1"))
    found = {one["native_id"]: (one["project"], one["branch"], one["cwd"]) for one in report("ls")["agents"]}
    assert found == {
        "switched": ("mill", "tax", "/src/mill"),
        "outside": ("notes", None, "/notes"),
        "moved": ("mill", "w1", "/trees/w1"),
    }


def test_a_summary_titles_only_the_session_that_holds_its_leaf():
    def summary(leaf):
        return {"type": "summary", "summary": "Invoice order", "leafUuid": leaf}

    session("after", *turn(1, "/src/mill"), summary("say-1"))
    session("before", summary("say-2"), *turn(2, "/src/mill"))
    session("other", summary("say-9"), *turn(3, "/src/mill"))
    assert column("label") == {
        "after": "Invoice order",
        "before": "Invoice order",
        "other": "Sort the invoices",
    }


def test_a_child_spawned_after_a_cd_stays_in_its_sessions_project():
    session("s", *turn(1, "/src/mill"), folder="-src-mill")
    session("agent-a1", *turn(2, "/src/mill/api", sessionId="s"), folder="-src-mill/s/subagents")
    assert column("project") == {"s": "mill", "a1": "mill"}


def test_a_scene_keeps_the_project_and_the_branch(tmp_path):
    repository(tmp_path / "mill", worktree=tmp_path / "second")
    session("a", *turn(1, tmp_path / "second", gitBranch="fix/tax"))
    scene = str(tmp_path / "scene.json")
    subprocess.run([sys.executable, "-m", "deck", "export", "claude:a", "-o", scene], check=True)
    (tmp_path / "second/.git").unlink()
    (agent,) = report("ls", scene)["agents"]
    assert (agent["project"], agent["branch"]) == ("mill", "fix/tax")
