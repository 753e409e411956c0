"""A write shows without the slow checks that would find it in the end. Those are turned off here."""

import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from math import inf

import pytest

from deck.collector import service, wire
from deck.collector.setup import local_collector
from deck.config.file import Config
from deck.hosts.intake.intake import take
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL
from tests.support import claude, codex, omp, opencode
from tests.support.processes import Processes
from tests.support.running import until


@pytest.fixture(autouse=True)
def no_slow_checks(system, monkeypatch):
    monkeypatch.setattr(service, "HOT", -inf)
    monkeypatch.setattr(service, "SWEEP_AT_MOST_EVERY", inf)
    monkeypatch.setattr(service, "BLIND_FOR", 0)


@contextmanager
def collecting(processes):
    """Gives a function for the agents, once the watch is in place and every sweep is over."""
    fleet, reports, orders = Fleet(), queue.SimpleQueue(), queue.SimpleQueue()
    collector = local_collector(Config(), reports.put)
    collector.processes = processes
    running = service.Service(collector, lambda: None)
    orders.put(wire.Watch(-inf))
    thread = threading.Thread(target=running.run, args=[iter(orders.get, None)])
    thread.start()

    def agents():
        while not reports.empty():
            take(fleet, LOCAL, reports.get())
        return {agent.native_id: agent for agent in fleet.live(time.time()).agents()}

    try:
        until(lambda: running._watching_since < inf and not running._sweep_again and not running._sweep)
        yield agents
    finally:
        orders.put(None)
        thread.join()


def test_a_rollout_that_is_held_open(home):
    root, processes = codex.Rollout.root(home, time.time() - 60).turn("Ship it"), Processes()
    codex.hold(processes, 40, root)
    with root.path.open("a"), collecting(processes) as agents:
        for count in (1, 2):
            root.spend(10, 0)
            until(lambda count=count: agents()[root.id].state.tokens.total == 10 * count)


def test_a_subagents_transcript_that_is_held_open(home):
    root = omp.Transcript.root(home, start=time.time() - 60).prompt()
    child = root.child("Docs")
    with child.path.open("a"), collecting(Processes({7: root.process()})) as agents:
        for name in ("read", "grep"):
            call = child.call(name)
            until(lambda name=name: getattr(agents()["Docs"].tool, "name", "") == name)
            child.result(call)


def test_a_new_session_in_a_database_that_is_held_open(home):
    store = opencode.Store(home)
    store.session().prompt()
    with collecting(Processes()) as agents:
        for _ in range(2):
            session = store.session()
            session.prompt()
            until(lambda session=session: session.id in agents())
    store.close()


def test_a_home_that_is_a_link(home):
    (home / "dotfiles").mkdir()
    (home / ".claude").symlink_to(home / "dotfiles")
    root = claude.Transcript.root(home).prompt()
    with collecting(Processes()) as agents:
        root.reply()
        until(lambda: agents()["root"].state.tokens.total)


def test_the_simulation_reaches_child_processes(system):
    script = "from deck.sources.live.processes import SystemProcesses as S; print(S().domain() is None)"
    hidden = system == "macos" or not os.path.exists("/proc")
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{hidden}\n"
