"""Who asks, what kind of thing, and what is remembered of it."""

import json
import time

import pytest

from deck.analysis.mining.runs import prompt_intervals
from deck.collector import prompt_log
from deck.config.store import store_path
from deck.model.observations import Observation, Presence
from deck.sources.claude.source import ClaudeSource
from deck.sources.codex.source import CodexSource
from tests.support.claude import Transcript
from tests.support.codex import Rollout, hold
from tests.support.processes import Process, Processes
from tests.support.watching import Watching

PROMPTING = {"status": "waiting", "waitingFor": "permission prompt"}


@pytest.fixture
def root(home):
    return Transcript.root(home, start=time.time() - 600).prompt()


@pytest.fixture
def show(monkeypatch):
    return lambda text: monkeypatch.setattr("deck.sources.live.tmux.pane_text", lambda terminal: text)


def look(source=ClaudeSource, processes=None):
    return Watching(source, processes=processes or Processes({42: Process()})).look()


def blocked(agents):
    return {name: agent.certain for name, agent in agents.items() if agent.status == "blocked"}


@pytest.mark.parametrize(
    ("tool", "waiting_for", "kind"),
    [
        ("Bash", "permission prompt", "permission"),
        ("ExitPlanMode", "permission prompt", "plan"),
        ("AskUserQuestion", "input needed", "question"),
        ("Bash", "dialog open", "other"),
    ],
)
def test_a_blocked_agent_has_a_kind(root, tool, waiting_for, kind):
    root.call(tool)
    root.pid_file(status="waiting", waitingFor=waiting_for)
    assert look()["root"].asks == kind


@pytest.mark.parametrize(
    ("screen", "askers"),
    [
        (" Bash command      1 of 2\n Do you want to proceed?", {"a1": True, "a2": True}),
        (" Bash command\n Do you want to proceed?", {"a1": False}),
        (None, {"a1": False, "a2": False}),
    ],
)
def test_each_agent_that_asks_is_blocked(root, show, screen, askers):
    first, second = root.spawn("a1", background=True), root.spawn("a2", background=True)
    root.reply()
    first.call()
    root.pid_file(**PROMPTING)
    root.clock[0] += 3
    second.call()
    show(screen)
    assert blocked(look()) == askers


def test_codex_asks_as_it_works_and_after_a_plan(home):
    root, processes = Rollout.root(home).turn("Plan it"), Processes()
    hold(processes, 40, root)

    def state():
        agent = look(CodexSource, processes)[root.id]
        return agent.status, agent.asks

    root.completed("Plan", text="1. Fix").event("task_complete")
    assert state() == ("idle", "plan")
    root.turn("Implement the plan.")
    root.output(root.call("request_user_input_async", questions=[{"title": "Font?"}]), "asked").run("make")
    assert state() == ("running", "question")
    root.prompt("Sans")
    assert state() == ("running", None)


def test_a_codex_plan_reads_without_its_tags(home):
    root = Rollout.root(home).turn("Plan it")
    root.finish("<proposed_plan>\n1. Fix\n</proposed_plan>")
    assert look(CodexSource, Processes())[root.id].state.last_reply.text == "1. Fix"


def starting(home, program, **fields):
    process = {"tty": "/dev/pts/7", "cwd": "/work/new", "environment": {"HOME": str(home)}, **fields}
    (home / f".{program}/sessions").mkdir(parents=True, exist_ok=True)
    return Processes({9: Process([program], started=time.time() - 20, **process)})


@pytest.mark.parametrize(
    ("source", "program", "screen"),
    [
        (ClaudeSource, "claude", " ❯ No, exit\n   Yes, I trust this folder\n"),
        (ClaudeSource, "claude", " ❯ No, exit\n   Yes, I trust this repository\n"),
        (CodexSource, "codex", "› 1. Trust and continue\n"),
    ],
)
def test_a_trust_dialog_shows_before_there_is_a_session(home, show, source, program, screen):
    show(screen)
    [agent] = look(source, starting(home, program)).values()
    assert (agent.status, agent.asks, agent.certain, agent.cwd) == ("blocked", "trust", True, "/work/new")
    assert not look(source, starting(home, program, environment={"HOME": "/another/home"}))
    show("Welcome")
    assert not look(source, starting(home, program))


def test_codex_asks_about_the_folder_that_it_was_given(home, show):
    show("› 1. Trust and continue\n")
    processes = starting(home, "codex")
    processes[9].arguments += ["-C", "../other"]
    assert look(CodexSource, processes)["process-9"].cwd == "/work/other"


@pytest.mark.parametrize(("trusted", "askers"), [("/work", {}), ("/elsewhere", {"process-9": False})])
def test_outside_tmux_a_trust_dialog_is_inferred_from_the_settings(home, trusted, askers):
    (home / ".claude.json").write_text(json.dumps({"projects": {trusted: {"hasTrustDialogAccepted": True}}}))
    assert blocked(look(processes=starting(home, "claude"))) == askers


def test_time_at_a_prompt_is_remembered_by_the_next_deck(root):
    call = root.call("Bash", {"command": "make secret"})
    pid_file, shown = root.pid_file(**PROMPTING), root.t
    look()
    answered = root.clock[0] = time.time()
    root.clock[0] += 5
    root.result(call).reply()
    pid_file.unlink()
    later = Watching(ClaudeSource)
    agent, fleet = later.look()["root"], later.fleet
    during = [fleet.frame_at(t).get(agent.id).status for t in (shown - 1, shown + 60, answered + 1)]
    assert during == ["running", "blocked", "running"]
    [interval] = prompt_intervals(fleet, agent, fleet.live(answered + 10))
    assert interval == pytest.approx((shown, answered), abs=30)
    assert b"secret" not in store_path("prompts").read_bytes()


def test_decks_that_saw_one_prompt_remember_one_and_only_the_latest_are_kept(monkeypatch):
    monkeypatch.setattr(prompt_log, "MOST_PROMPTS", 2)
    for agent, start in (("codex:old", 10), ("codex:a", 100), ("codex:a", 101)):
        log = prompt_log.PromptLog()
        log.note(start, [Observation(agent, Presence.BLOCKED, "approval prompt")])
        log.note(start + 5, [])
        log.close()
    recalled = [(seen.agent, seen.presence, seen.t) for seen in log.recall(0, 200, [])]
    log.close()
    assert recalled == [("codex:a", "blocked", 100), ("codex:a", "unwatched", 106)]


def test_a_store_that_cannot_be_used_is_a_problem_and_no_more(root):
    store_path("prompts").parent.mkdir(parents=True)
    store_path("prompts").write_text("not a database " * 20)
    root.call()
    root.pid_file(**PROMPTING)
    watching = Watching(ClaudeSource, processes=Processes({42: Process()}))
    assert watching.look()["root"].status == "blocked"
    assert "time at prompts is not remembered" in watching.problems()[0]
