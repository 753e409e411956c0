import os
import subprocess
import sys

import pytest

from deck.model import events as e
from deck.model.observations import Presence
from deck.model.origin import LOCAL
from deck.model.status import Status
from deck.sources.claude.source import ClaudeSource
from deck.sources.live.processes import SystemProcesses
from tests.support.claude import Transcript
from tests.support.files import written
from tests.support.processes import Process, Processes
from tests.support.running import deck_json
from tests.support.runs import World, node, trace
from tests.support.watching import Watching


def delegating(world):
    root = world.agent()
    root.call("Agent", waits=e.Waits.CHILDREN)
    world.see(root.process())
    return root, root.spawn("child")


def test_a_hung_subagent_is_named_and_its_waiting_parent_is_not():
    _, child = delegating(world := World())
    child.call()
    assert world.tripped(later=900) == []
    (alert,) = world.alerts(later=901)
    assert (alert.guard, alert.agent, alert.actual, alert.certain) == ("hung", child.id, 901, True)
    assert (alert.limit.value, alert.limit.source, alert.t) == (900, "default", world.t + 900)


def test_a_model_request_may_hang_too():
    _, child = delegating(world := World())
    child.emit(e.Request)
    assert world.tripped(later=61, silence=60) == [("hung", child.id)]


def test_waiting_on_a_human_is_not_a_hang():
    root, child = delegating(world := World())
    child.call()
    world.see(root.process(Presence.BLOCKED, since=world.t))
    assert world.tripped(later=5000) == []
    world.t += 5000
    world.see(root.process())
    assert world.tripped(later=900) == []
    assert world.tripped(later=901) == [("hung", child.id)]


@pytest.mark.parametrize("waits", [e.Waits.HUMAN, e.Waits.PEERS])
def test_a_question_or_a_wait_for_peers_is_not_a_hang(waits):
    _, child = delegating(world := World())
    child.call("Ask", waits=waits)
    assert world.tripped(later=5000) == []


def test_an_engine_that_reports_no_prompts_gives_an_inferred_hang():
    root = (world := World()).agent()
    root.call()
    world.see(root.process(Presence.ALIVE))
    (alert,) = world.alerts(later=901)
    assert not alert.certain
    assert "may be at a prompt" in alert.why


def test_silence_with_no_process_in_sight_is_no_alert():
    (world := World()).agent().call()
    assert world.tripped(later=5000) == []


def test_nothing_hangs_on_a_host_that_is_out_of_reach():
    _, child = delegating(world := World())
    child.call()
    world.fleet.reach(LOCAL, world.t + 10, reachable=False)
    assert world.tripped(later=5000) == []


def test_a_proven_death_is_a_silent_failure_and_is_reported_once():
    root, child = delegating(world := World())
    child.call()
    assert world.tripped() == []
    world.see()
    assert world.tripped() == [("silent-failure", root.id)]


def test_an_inferred_death_is_no_alert():
    root = (world := World()).agent()
    root.call()
    world.see(root.process(Presence.GONE, certain=False))
    assert (world.frame().get(root.id).status, world.tripped()) == (Status.DEAD, [])


@pytest.mark.parametrize("told", [False, True])
def test_a_failure_that_never_reached_the_parent(told):
    root = (world := World()).agent()
    child = root.spawn("child").end(Status.FAILED, "overloaded")
    world.t += 10
    if told:
        root.prompt(child.id)
    root.end()
    assert world.tripped() == ([] if told else [("silent-failure", child.id)])


@pytest.mark.parametrize(
    ("last", "why"),
    [
        (node("tool", "fetch", 20, None), "it ended, but its step tool:fetch never did"),
        (
            node("tool", "fetch", 20, 30, status="hung"),
            "it says that it ended well, but its last step, tool:fetch, failed",
        ),
        (node("tool", "fetch", 20, 30), None),
    ],
)
def test_a_trace_that_ends_well_over_a_step_that_did_not(tmp_path, last, why):
    first = node("tool", "fetch", 1, 10, status="failed")
    path = written(tmp_path / "run.json", trace(a=node("agent", "lead", 0, 50, "b", "c"), b=first, c=last))
    alerts = deck_json("check", path, status=int(bool(why)))["alerts"]
    assert [(alert["guard"], alert["why"]) for alert in alerts] == [("silent-failure", why)] * bool(why)


def test_a_missed_heartbeat():
    job = (world := World()).agent(engine="bus", self_reported=True).emit(e.Heartbeat, 60)
    assert world.tripped(later=92) == []
    (alert,) = world.alerts(later=5000)
    assert (alert.guard, alert.t, alert.limit.source) == ("missed-heartbeat", world.t + 92, "promised")
    job.end()
    assert world.tripped(later=5000) == []


def looked(world, watching):
    watching.look()
    world.fleet, world.t = watching.fleet, world.t + 100
    return [alert.guard for alert in world.alerts()]


def test_a_stale_pid_file_until_it_is_removed(home):
    pid_file = Transcript.root(home).prompt().reply().pid_file(42, "idle")
    processes, world = Processes({42: Process()}), World()
    watching = Watching(ClaudeSource, processes=processes)
    assert looked(world, watching) == []
    del processes[42]
    assert looked(world, watching) == ["stale-pid"]
    pid_file.unlink()
    assert looked(world, watching) == []


def test_another_machines_pid_file_is_not_stale(home):
    Transcript.root(home).prompt().reply().pid_file(42, "idle", pidDomain="linux:other:pid:[7]")
    assert looked(World(), Watching(ClaudeSource)) == []


@pytest.mark.parametrize(
    ("adopted", "job", "guards"), [(True, None, ["orphan"]), (False, None, []), (True, "j1", [])]
)
def test_a_process_that_outlived_its_parent_unless_the_engine_manages_it(home, adopted, job, guards):
    Transcript.root(home).prompt().reply().pid_file(42, "idle", jobId=job)
    watching = Watching(ClaudeSource, processes=Processes({42: Process(adopted=adopted)}))
    assert looked(World(), watching) == guards


def test_a_teammate_that_outlived_its_lead():
    lead = (world := World()).agent()
    mate = lead.spawn("mate", lingers=True).end()
    lead.end()
    world.see(lead.process(Presence.IDLE), mate.process(Presence.ALIVE, 43))
    assert world.tripped() == []
    world.see(mate.process(Presence.ALIVE, 43))
    assert world.tripped() == [("orphan", mate.id)]


def test_the_system_tells_an_adopted_process_from_a_child_and_from_a_daemon():
    wait = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    leave = f"import subprocess; print(subprocess.Popen({wait!r}, stdout=subprocess.DEVNULL).pid)"
    read, write = os.pipe()
    waiting = [subprocess.Popen(wait, stdin=read, start_new_session=apart) for apart in (False, True)]
    try:
        left = int(subprocess.check_output([sys.executable, "-c", leave], stdin=read, start_new_session=True))
        found = map(SystemProcesses().adopted, [*(one.pid for one in waiting), left])
        assert list(found) == [False, False, True]
    finally:
        os.close(write)
        os.close(read)
        for one in waiting:
            one.wait()
