"""The transcript, joined with the process table."""

import json

import pytest

from deck.sources.claude.source import ClaudeSource
from tests.support.claude import Transcript, notice
from tests.support.processes import Process, Processes
from tests.support.watching import Watching

PROMPTING = {"status": "waiting", "waitingFor": "permission prompt"}


@pytest.fixture
def root(home):
    return Transcript.root(home).prompt()


@pytest.fixture
def watching():
    return Watching(ClaudeSource, processes=Processes({42: Process(tmux_pane="%3")}))


def statuses(watching, now=None):
    """An inferred status ends in a tilde."""
    return {name: f"{a.status}{'' if a.certain else '~'}" for name, a in watching.look(now).items()}


def test_a_session_runs_then_idles_then_is_done(root, watching):
    call = root.call("Bash", {"command": "make test"})
    root.pid_file()
    agent = watching.look()["root"]
    assert (agent.status, agent.tool.summary, agent.terminal.tmux_pane) == ("running", "make test", "%3")
    pid_file = root.result(call).reply().pid_file(status="idle")
    assert statuses(watching) == {"root": "idle"}
    pid_file.unlink()
    assert statuses(watching) == {"root": "done"}


def test_a_parent_whose_background_child_works_is_waiting(root, watching):
    lead = root.spawn("a1", background=True)
    lead.spawn("a2", background=True).call()
    lead.reply().meta(finished=True, toolUseId=lead.spawned_by)
    root.reply().write("queue-operation", operation="enqueue", content=notice("a1")).pid_file()
    assert statuses(watching) == {"root": "waiting", "a1": "waiting", "a2": "running"}


def test_a_prompt_is_pinned_to_the_subagent_that_asks(root, watching):
    root.spawn("a2", background=True).request()
    root.spawn("a1").call("Bash", {"command": "alembic upgrade head"})
    root.pid_file(**PROMPTING)
    assert statuses(watching) == {"root": "waiting", "a1": "blocked", "a2": "running"}
    [asker] = watching.fleet.live(root.t).needs_you
    assert (asker.tool.summary, asker.root.subtree.blocked) == ("alembic upgrade head", 1)


def test_with_two_open_calls_the_asker_is_only_inferred(root, watching):
    slow, asker = root.spawn("a1", background=True), root.spawn("a2", background=True)
    root.reply()
    slow.call()
    asker.call()
    root.pid_file(**PROMPTING)
    assert statuses(watching) == {"root": "waiting~", "a1": "running~", "a2": "blocked~"}


def test_a_question_blocks_and_an_open_call_alone_does_not(root, watching):
    call = root.call()
    root.pid_file()
    assert statuses(watching, now=root.t + 10**6) == {"root": "running"}
    root.result(call).call("AskUserQuestion", {"questions": [{"question": "Euros?", "header": "Currency"}]})
    root.pid_file(status="waiting", waitingFor="input needed")
    agent = watching.look()["root"]
    assert (agent.status, agent.certain, agent.tool.summary) == ("blocked", True, "Euros?")


@pytest.mark.parametrize("process", [{}, {42: Process(ticks="999")}], ids=["gone", "pid reused"])
def test_a_killed_process_leaves_its_unfinished_agents_dead(root, process):
    root.spawn("a1", background=True).reply()
    root.spawn("a2").call()
    root.pid_file()
    watching = Watching(ClaudeSource, processes=Processes(process))
    assert statuses(watching) == {"root": "dead", "a1": "done", "a2": "dead"}


def test_a_pid_from_another_machine_proves_nothing(root, watching):
    root.call()
    root.pid_file(pidDomain="linux:another:pid:[1]")
    assert statuses(watching, now=root.t) == {"root": "unknown~"}


def test_a_later_turn_voids_a_stale_pid_file(root):
    root.reply().pid_file()
    root.clock[0] += 100
    root.prompt("Carry on").call()
    assert statuses(Watching(ClaudeSource), now=root.t) == {"root": "running~"}


def test_with_no_pid_file_work_is_inferred_only_while_it_is_recent(root, watching):
    root.call()
    assert statuses(watching, now=root.t + 60) == {"root": "running~"}
    assert statuses(watching, now=root.t + 3600) == {"root": "unknown~"}


def test_resuming_does_not_revive_the_children_of_the_killed_process(root, watching):
    root.spawn("a1", background=True).call()
    root.pid_file(pid=7)
    root.clock[0] += 100
    root.pid_file(status="idle", startedAt=root.t * 1000)
    assert statuses(watching) == {"root": "idle", "a1": "dead"}


def test_a_childs_own_ending_beats_the_notice_written_on_resume(root, watching):
    root.spawn("a1", background=True).reply()
    root.spawn("a2", background=True).call()
    both = notice("a1</task-id><task-id>a2", "stopped")
    root.write("queue-operation", operation="enqueue", content=both).reply()
    assert statuses(watching) == {"root": "done", "a1": "done", "a2": "dead"}


def test_errors_interruptions_and_revival(root, watching):
    root.spawn("a1", background=True).reply("API Error: 500", model="<synthetic>", isApiErrorMessage=True)
    root.spawn("a2", background=True).prompt("[Request interrupted by user]", interruptedBySystem=True)
    revived = root.spawn("a3", background=True).reply()
    root.reply().pid_file()
    assert statuses(watching) == {"root": "idle", "a1": "failed", "a2": "stopped", "a3": "done"}
    revived.prompt("One more thing", isMeta=True, origin={"kind": "coordinator"})
    assert statuses(watching)["a3"] == "running"


def test_a_child_runs_on_in_its_process_after_clear(home, root, watching):
    root.spawn("a1", background=True).call()
    root.reply().child("a1", session="cleared").meta(agentType="general-purpose")
    cleared = Transcript.root(home, "cleared", start=root.t).prompt("<command-name>/clear</command-name>")
    cleared.pid_file(sessionSince=cleared.t * 1000)
    assert statuses(watching) == {"root": "waiting", "a1": "running", "cleared": "idle"}


def test_a_pane_teammate_lives_by_its_own_process(home, root, watching):
    outcome = {"status": "teammate_spawned", "agentId": "ana@crew", "name": "ana", "team_name": "crew"}
    root.result(root.call("Agent"), toolUseResult=outcome).reply().pid_file()
    mate = Transcript.root(home, "mate", start=root.t, teamName="crew", agentName="ana").prompt().reply()
    (home / ".claude/teams/crew").mkdir(parents=True)
    members = [{"agentId": "ana@crew", "backendType": "tmux"}]
    (home / ".claude/teams/crew/config.json").write_text(json.dumps({"members": members}))
    watching.processes[43] = Process(["claude", "--agent-id", "ana@crew"], tmux_pane="%4")
    assert statuses(watching) == {"root": "idle", "mate": "idle"}
    assert watching.look()["mate"].terminal.tmux_pane == "%4"
    mate.prompt("More").call()
    root.clock[0] = mate.t
    root.pid_file(**PROMPTING)
    agent = watching.look()["mate"]
    assert (agent.status, agent.terminal.tmux_pane) == ("blocked", "%3")  # the prompt is in the lead's pane
    root.pid_file()
    del watching.processes[43]
    assert statuses(watching) == {"root": "idle", "mate": "dead"}


def test_an_old_release_does_not_mark_the_end_of_a_turn(root, watching):
    root.reply(stop=None)
    assert statuses(watching, now=root.t + 1) == {"root": "running~"}
    assert statuses(watching, now=root.t + 100) == {"root": "done~"}


def test_without_proc_the_process_start_time_identifies_it(root, watching):
    watching.processes.has_proc = False
    root.call()
    root.pid_file(pidDomain=None, startedAt=1500)
    assert statuses(watching) == {"root": "running"}
    watching.processes[42].started = root.t
    assert statuses(watching) == {"root": "dead~"}


@pytest.mark.parametrize(
    ("fields", "tty", "status"),
    [
        ({"pidDomain": "darwin", "procStart": "Thu Jan  1 00:16:40 1970"}, "", "running"),
        ({"pidDomain": "darwin", "procStart": "Thu Jan  1 00:20:00 1970"}, "/dev/ttys003", "dead"),
        ({"pidDomain": "darwin", "procStart": None}, "/dev/ttys003", "running"),
        ({"pidDomain": None, "procStart": None}, "/dev/ttys003", "running"),
        ({"pidDomain": None, "procStart": None}, "", "dead~"),
    ],
)
def test_a_dialog_may_hold_up_the_pid_file_for_any_time(root, watching, fields, tty, status):
    watching.processes.has_proc = False
    watching.processes[42] = Process(["other"], started=1000.6, tty=tty)
    root.call()
    root.pid_file(startedAt=5000_000, **fields)
    assert statuses(watching) == {"root": status}


def test_a_session_with_no_transcript_yet_is_a_placeholder(home, watching):
    Transcript.root(home).pid_file(status="idle")
    agent = watching.look()["root"]
    assert (agent.placeholder, agent.status, agent.project) == (True, "idle", "shop")
