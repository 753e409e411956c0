"""The real process table, as it is here and as it is on macOS."""

import os
import subprocess
import time

import psutil
import pytest

from deck.sources.codex.source import CodexSource
from deck.sources.live import processes
from deck.sources.live.processes import SystemProcesses
from deck.sources.pi.source import OmpSource
from tests.support.codex import Rollout
from tests.support.omp import Transcript
from tests.support.running import until
from tests.support.tmux import Tmux
from tests.support.watching import Watching

pytestmark = pytest.mark.usefixtures("system")


@pytest.fixture
def tmux():
    server = Tmux()
    yield server
    server.close()


def fail(monkeypatch, question):
    def raising(process):
        raise SystemError

    monkeypatch.setattr(psutil.Process, question, raising)


def test_the_terminal_of_each_later_pane_is_found(tmux):
    table = SystemProcesses()
    for _ in range(2):
        pane = tmux.start(["sh", "-c", "echo ready; exec cat"])
        tmux.shows(pane, "ready")
        found = table.terminal(int(tmux.fact(pane, "pane_pid")))
        assert (found.tty, found.tmux_pane) == (tmux.fact(pane, "pane_tty"), pane)


def test_a_start_time_is_when_the_process_began():
    before = time.time()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        assert before - 2 < SystemProcesses().terminal(process.pid).started < time.time() + 2


def test_a_hidden_environment_is_taken_from_the_shell_on_the_same_terminal(tmux):
    pane = tmux.start(["sh", "-c", "env -i /bin/cat; exit"])
    shell = psutil.Process(int(tmux.fact(pane, "pane_pid")))
    [cat] = until(lambda: [child for child in shell.children() if child.name() == "cat"])
    found = SystemProcesses().terminal(cat.pid)
    assert (found.tmux_socket, found.tmux_pane) == (tmux.socket, pane)


def test_a_panes_own_command_with_a_hidden_environment_is_found_through_tmux(tmux):
    for pane in [tmux.start(["env", "-i", "/bin/cat"]) for _ in range(2)]:
        process = psutil.Process(int(tmux.fact(pane, "pane_pid")))
        until(lambda process=process: process.name() == "cat")
        found = until(
            lambda process=process: (one := SystemProcesses().terminal(process.pid)).tmux_pane and one
        )
        assert (found.tmux_socket, found.tmux_pane) == (tmux.socket, pane)


@pytest.mark.parametrize("engine", ["codex", "omp"])
def test_a_real_process_that_holds_its_transcript_lives_until_it_ends(home, engine):
    if engine == "codex":
        kind, talk = CodexSource, Rollout.root(home, time.time(), step=0.001).turn("Ship it")
    else:
        kind, talk = OmpSource, Transcript.root(home, start=time.time(), step=0.001).prompt()
    watching = Watching(kind, processes=SystemProcesses())

    def statuses():
        return [agent.status for agent in watching.look().values()]

    with talk.path.open("a") as file:
        process = subprocess.Popen([engine], executable="cat", stdin=subprocess.PIPE, stdout=file)
    with process:
        until(lambda: statuses() == ["running"])
    until(lambda: statuses() == ["dead"])


def test_what_could_not_be_read_is_asked_again(monkeypatch):
    monkeypatch.setattr(processes, "RECHECK", 0)
    table, environment = SystemProcesses(), {**os.environ, "TMUX_PANE": "%7"}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=environment) as process:
        with monkeypatch.context() as failing:
            fail(failing, "environ")
            fail(failing, "cmdline")
            assert table.terminal(process.pid).tmux_pane == "" and table.arguments(process.pid) == []
            assert process.pid in table.named("cat")
        until(lambda: table.terminal(process.pid).tmux_pane == "%7")


def test_a_shell_that_becomes_an_engine_is_noticed(monkeypatch):
    monkeypatch.setattr(processes, "SETTLING", -60)
    monkeypatch.setattr(processes, "RECHECK", 0.1)
    table = SystemProcesses()
    with subprocess.Popen(["sh", "-c", "read go; exec cat"], stdin=subprocess.PIPE, bufsize=0) as shell:
        until(lambda: shell.pid in table.named("sh"))
        shell.stdin.write(b"\n")
        assert until(lambda: shell.pid in table.named("cat"))
