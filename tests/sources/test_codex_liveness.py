"""Statuses that need a process: locks, the daemon, and the pane's title."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest
from aiohttp import web

from deck.config.file import Config
from deck.model.observations import Terminal
from deck.sources.codex.live import jobs
from deck.sources.codex.source import CodexSource
from deck.sources.live.processes import SystemProcesses
from deck.sources.live.terminal import Target
from tests.support.claude import START
from tests.support.codex import Rollout, hold
from tests.support.processes import Process, Processes
from tests.support.watching import Watching

DAEMON = ("codex", "app-server", "--listen", "unix://")
ESCALATED = {"sandbox_permissions": "require_escalated"}


@pytest.fixture
def processes():
    return Processes()


@pytest.fixture
def root(home):
    return Rollout.root(home).turn("Ship it")


@pytest.fixture
def sockets():
    """A socket's path must be short."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def daemon(home, sockets):
    """Answers as Codex's daemon does, from `statuses`, and keeps the methods that were called."""

    class Daemon:
        def __init__(self):
            self.statuses, self.methods = {}, []

        async def serve(self, request):
            await (link := web.WebSocketResponse()).prepare(request)
            async for message in link:
                call = message.json()
                self.methods.append(call["method"])
                if call["method"] == "turn/interrupt":
                    self.statuses[call["params"]["threadId"]] = {"type": "idle"}
                status = self.statuses.get(call.get("params", {}).get("threadId"))
                await link.send_json({"method": "thread/status/changed"})
                if "id" in call:
                    result = {"data": list(self.statuses), "thread": {"status": status}}
                    await link.send_json({"id": call["id"], "result": result})
            return link

    daemon, app, loop = Daemon(), web.Application(), asyncio.new_event_loop()
    app.router.add_get("/", daemon.serve)
    loop.run_until_complete((runner := web.AppRunner(app)).setup())
    loop.run_until_complete(web.UnixSite(runner, sockets / "daemon").start())
    (folder := home / ".codex/app-server-control").mkdir(parents=True)
    (folder / "app-server-control.sock").symlink_to(sockets / "daemon")
    (thread := threading.Thread(target=loop.run_forever)).start()
    yield daemon
    asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def active(*flags):
    return {"type": "active", "activeFlags": list(flags)}


def look(processes):
    return Watching(CodexSource, processes=processes).look()


def verdicts(processes, *rollouts):
    agents = look(processes)
    return [(agents[rollout.id].status, agents[rollout.id].certain) for rollout in rollouts]


def test_the_lock_tells_running_from_dead(root, processes):
    child, done = root.spawn("slow"), root.spawn("quick").finish()
    child.run("make")
    root.call("wait_agent")
    hold(processes, 40, root, child, done)
    assert verdicts(processes, root, child, done) == [("waiting", True), ("running", True), ("done", True)]
    del processes[40]  # the lock files stay
    assert verdicts(processes, root, child, done) == [("dead", False), ("dead", False), ("done", True)]


def test_death_is_proven_only_to_a_deck_that_saw_the_holder_go(home, root, processes):
    elsewhere = Rollout.root(home).turn("In a container")
    elsewhere.lock_file()
    hold(processes, 40, root)
    (watching := Watching(CodexSource, processes=processes)).look()
    del processes[40]
    for agents in (watching.look(), watching.look()):
        assert (agents[root.id].status, agents[root.id].certain) == ("dead", True)
        assert (agents[elsewhere.id].status, agents[elsewhere.id].certain) == ("dead", False)


def test_a_root_is_idle_while_it_is_loaded(root, processes):
    hold(processes, 40, root.finish(), tty="/dev/pts/3")
    watching = Watching(CodexSource, processes=processes)
    agent = watching.look()[root.id]
    assert (agent.status, agent.terminal.tty) == ("idle", "/dev/pts/3")
    del processes[40]
    assert watching.look()[root.id].status == "done"


def test_an_old_thread_that_is_loaded_is_in_scope(root, processes):
    hold(processes, 40, root.finish())
    os.utime(root.path, (START, START))
    assert (
        Watching(CodexSource, processes=processes, since=time.time() - 60).look()[root.id].label == "Ship it"
    )


def test_a_resumed_root_leaves_its_children_dead(root, processes):
    child = root.spawn("left")
    root.turn("Carry on")
    hold(processes, 41, root)
    assert verdicts(processes, root, child) == [("running", True), ("dead", True)]


def test_without_proc_open_files_are_used_and_the_result_is_inferred(root, processes):
    processes.has_proc = False
    hold(processes, 40, root)
    assert verdicts(processes, root) == [("running", False)]
    del processes[40]
    assert verdicts(processes, root) == [("dead", False)]


def test_a_release_without_locks_is_alive_while_its_rollout_is_open(root, processes):
    processes[40] = Process(["codex"], open_files=[str(root.path)])
    assert verdicts(processes, root) == [("running", True)]
    del processes[40]
    assert verdicts(processes, root) == [("dead", False)]


@pytest.mark.skipif(not os.path.exists("/proc/locks"), reason="needs /proc")
def test_a_real_lock_is_seen_and_never_taken(home):
    root = Rollout.root(home, time.time(), step=0.001).turn("Ship it")
    with root.lock_file().open() as lock:
        assert verdicts(SystemProcesses(), root) == [("dead", False)]
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert verdicts(SystemProcesses(), root) == [("running", True)]


def test_without_codex_the_process_table_is_left_alone():
    assert CodexSource(os.environ, Config.load()).observe(None) == []


def test_a_question_needs_a_human(root, processes):
    root.call("request_user_input", questions=[{"header": "Docs", "question": "Keep v1?"}])
    hold(processes, 40, root)
    agent = look(processes)[root.id]
    assert (agent.status, agent.tool.summary) == ("blocked", "Keep v1?")


@pytest.mark.parametrize(("arguments", "certain"), [(["codex"], False), (["codex", "exec"], True)])
def test_a_request_for_approval_is_only_a_hint(root, processes, arguments, certain):
    call = root.run("make deploy", **ESCALATED)
    hold(processes, 40, root, arguments=arguments)
    assert verdicts(processes, root) == [("running", certain)]
    root.ran(call)
    assert verdicts(processes, root) == [("running", True)]


def test_the_daemon_names_the_thread_that_asks(root, processes, daemon):
    child = root.spawn("deployer")
    child.run("make deploy", **ESCALATED)
    root.run("make docs")
    hold(processes, 40, root, child, arguments=DAEMON)
    daemon.statuses = {root.id: active(), child.id: active("waitingOnApproval")}
    assert verdicts(processes, root, child) == [("running", True), ("blocked", True)]
    assert look(processes)[child.id].tool.summary == "make deploy"
    assert set(daemon.methods) == {
        "initialize",
        "initialized",
        "thread/loaded/list",
        "thread/read",
        "thread/resume",
    }


def test_a_wait_dates_from_the_rollout_and_not_from_decks_start(root, processes, daemon):
    root.run("make deploy", **ESCALATED)
    hold(processes, 40, root, arguments=DAEMON)
    os.utime(root.path, (root.t, root.t))
    daemon.statuses = {root.id: active("waitingOnApproval")}
    assert look(processes)[root.id].since == root.t


def test_the_daemon_knows_that_a_cut_turn_is_over(root, processes, daemon):
    hold(processes, 40, root, arguments=DAEMON)
    os.utime(root.path, (START, START))
    daemon.statuses = {root.id: {"type": "idle"}}
    assert verdicts(processes, root) == [("idle", True)]


def test_stopping_asks_the_daemon_about_that_family_alone(home, root, processes, daemon, monkeypatch):
    child, other = root.spawn("deployer"), Rollout.root(home, start=START + 99).turn("Other work")
    hold(processes, 40, root, child, other, arguments=DAEMON)
    daemon.statuses = {one.id: active() for one in (root, child, other)}
    monkeypatch.setattr(jobs, "SystemProcesses", lambda: processes)
    jobs.stop_job(
        CodexSource(os.environ, Config.load()), Target(f"codex:{root.id}", Terminal(40, job=root.id))
    )
    assert [status["type"] for status in daemon.statuses.values()] == ["idle", "idle", "active"]
    assert daemon.methods.count("thread/backgroundTerminals/clean") == 2


def test_an_idle_daemon_is_asked_nothing(root, processes, daemon):
    hold(processes, 40, root.finish(), arguments=DAEMON)
    assert (verdicts(processes, root), daemon.methods) == ([("idle", True)], [])


def test_while_watching_the_answer_comes_by_waking(root, processes, daemon):
    root.run("make deploy")
    hold(processes, 40, root, arguments=DAEMON)
    daemon.statuses = {root.id: active()}
    source, woken = CodexSource(os.environ, Config.load()), threading.Semaphore(0)
    source.wake = woken.release
    source.observe(processes)
    assert woken.acquire(timeout=20)
    assert source.observe(processes)[0].presence == "busy"
    daemon.statuses = {root.id: active("waitingOnApproval")}
    assert woken.acquire(timeout=20)
    assert source.observe(processes)[0].presence == "blocked"
    root.abort()
    assert source.observe(processes)[0].presence == "alive"


def test_a_dead_socket_leaves_the_lock_s_word(home, root, processes):
    (folder := home / ".codex/app-server-control").mkdir()
    (folder / "app-server-control.sock").touch()
    hold(processes, 40, root, arguments=DAEMON)
    assert verdicts(processes, root) == [("running", True)]


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
@pytest.mark.parametrize(
    ("title", "status"),
    [("[ ! ] Action Required | shop", "blocked"), ("Fix Action Required | shop", "running")],
)
def test_the_pane_s_title_shows_a_prompt(root, processes, sockets, title, status):
    child = root.spawn("deployer")
    child.run("make deploy", **ESCALATED)
    root.call("wait_agent")
    tmux = ["tmux", "-S", str(sockets / "tmux"), "-f", os.devnull]
    subprocess.run([*tmux, "new-session", "-d", "cat", ";", "select-pane", "-T", title], check=True)
    try:
        tty = subprocess.check_output([*tmux, "display", "-p", "#{pane_tty}"], text=True).strip()
        hold(processes, 40, root, child, tmux_socket=tmux[2], tmux_pane="%0", tty=tty)
        assert [status for status, _ in verdicts(processes, root, child)] == ["waiting", status]
        processes[40].tty = "/dev/elsewhere"  # it has only inherited the pane's name
        assert verdicts(processes, child) == [("running", False)]
    finally:
        subprocess.run([*tmux, "kill-server"], check=True)


def screen(tty, *arguments, started=START - 1, cwd="/work/shop"):
    return Process(["/bin/codex", *arguments], started, cwd=cwd, tty=tty)


@pytest.mark.parametrize(
    ("screens", "tty"),
    [
        (lambda root: [], ""),
        (lambda root: [screen("a", "doctor")], ""),
        (lambda root: [screen("a", "--", "review")], "a"),
        (lambda root: [screen("a"), screen("b", cwd="/work/site")], "a"),
        (lambda root: [screen("a", started=START - 900), screen("b")], "b"),
        (lambda root: [screen("a"), screen("b")], ""),
        (lambda root: [screen("a", started=START + 900)], ""),
        (lambda root: [screen("a", "exec")], ""),
        (lambda root: [screen("a"), screen("b", "resume", root.id, started=START + 900)], "b"),
    ],
)
def test_a_thread_of_the_daemon_gets_a_terminal_only_without_doubt(root, processes, screens, tty):
    child = root.spawn("helper").finish()
    hold(processes, 40, root.finish(), child, arguments=DAEMON, tmux_pane="%9")
    processes.update(enumerate(screens(root), 50))
    agents = look(processes)
    for terminal in (agents[root.id].terminal, agents[child.id].terminal):
        assert (terminal.tty, terminal.tmux_pane, terminal.job) == (tty, "", root.id)


def test_while_watching_a_new_rollout_is_news_of_a_new_process(home, root, processes):
    source = CodexSource(os.environ, Config.load())
    source.wake = lambda: None
    source.observe(processes)
    new = Rollout.root(home).turn("Another")
    processes[40] = Process(["codex"], open_files=[str(new.path)])
    list(source.touched(str(new.path)))
    assert [seen.presence for seen in source.observe(processes)] == ["alive", "gone"]
    del processes[40]
    assert [seen.presence for seen in source.observe(processes)] == ["gone"]
