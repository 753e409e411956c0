import json
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from msgspec.structs import replace

from deck.config.file import Config
from deck.control.launch import stopper
from deck.control.launch.stopper import Stopper
from deck.model.problems import UserError
from deck.sources.live.processes import SystemProcesses
from deck.sources.live.terminal import Target
from tests.support.running import deck, until
from tests.terminal.test_drive import at_input_box
from tests.terminal.test_start import ended, start


def lives(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def daemon(home):
    """A command that looks like Codex's shared server."""
    (home / "codex").write_text("import time; time.sleep(600)")
    return [sys.executable, str(home / "codex"), "app-server"]


def test_it_names_what_will_end_and_spares_a_shared_server(system, engine, home, daemon):
    (home / "children").write_text(json.dumps([["sleep", "600"], daemon]))
    agent = start().agent
    [run] = engine.starts
    sleeper, server = run["children"]
    try:
        asked = deck("stop", agent, stdin="n\n", status=1).stderr
        assert f"ends process {run['pid']} " in asked and f"below it {sleeper} (sleep 600)." in asked
        assert lives(run["pid"]) and lives(sleeper)
        assert deck("stop", agent, stdin="y\n").stdout.strip().endswith(f"Stopped {agent}.")
        assert not lives(run["pid"]) and not lives(sleeper) and lives(server)
    finally:
        psutil.Process(server).kill()


def test_a_working_agent_is_interrupted_first(tmux, home):
    talk = at_input_box(tmux, home, status="busy")
    talk.prompt("More")
    deck("stop", "root", "--yes")
    assert talk.typed() == b"\x1b" and not lives(talk.pid)


def test_one_that_ignores_the_signal_is_killed(engine, home, monkeypatch):
    monkeypatch.setattr(stopper, "GRACE", 1.0)
    (home / "stubborn").touch()
    started = start()
    ending = Stopper("claude", Target(started.agent, started.terminal), Config.load())
    ending.stop(ending.plan(), working=False)
    assert not lives(started.terminal.pid)


def test_the_process_is_checked_again_before_the_signal(system, tmux, home):
    talk = tmux.agent(home)
    terminal = SystemProcesses().terminal(talk.pid)
    ending = Stopper("claude", Target("claude:root", terminal), Config.load())
    shown = ending.plan()
    earlier = Target("claude:root", replace(terminal, started=terminal.started - 60))
    with pytest.raises(UserError, match="has ended"):
        Stopper("claude", earlier, Config.load()).stop(shown, working=False)
    talk.run_as(talk.pid, "idle", sessionId="later")
    with pytest.raises(UserError, match="moved on to another session"):
        ending.stop(shown, working=False)
    assert lives(talk.pid)


def test_a_server_is_never_signalled_for_one_session(home, daemon):
    with subprocess.Popen(daemon, stdin=subprocess.DEVNULL) as server:
        try:
            until(lambda: "app-server" in psutil.Process(server.pid).cmdline())
            ended(home).run_as(server.pid, "idle")
            assert "other sessions may share" in deck("stop", "root", "--yes", status=1).stderr
            assert lives(server.pid)
        finally:
            server.kill()


def test_an_ended_agent_has_nothing_to_stop(home):
    ended(home)
    assert "no process of it is in sight" in deck("stop", "root", "--yes", status=1).stderr
