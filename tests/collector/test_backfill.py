"""A long history is indexed and summarised on all cores, with the result that one process gives."""

import queue
import threading
from contextlib import closing
from functools import partial
from math import inf

import psutil
import pytest

from deck.collector import service, wire
from deck.collector.backfill import backfill
from deck.collector.index import summariser
from deck.collector.setup import collect_once, local_collector
from deck.config.file import Config
from deck.hosts.intake.intake import take
from deck.model.fleet import Fleet
from deck.present.agent_json import agent_json
from tests.support.claude import Transcript

SUMMARIES = wire.Watch(-inf, summaries_before=inf)
SESSIONS = 2 * summariser.WORTH_WORKERS // 3


@pytest.fixture
def history(home):
    for number in range(SESSIONS):
        Transcript.root(home, f"s{number}").prompt().spawn(f"a{number}").reply()


def agents_of(fleet):
    return [agent_json(agent) for agent in fleet.live(2e9).agents()]


def from_events():
    fleet = Fleet()
    collect_once(local_collector(Config(), partial(take, fleet, "local")), wire.Watch(-inf), lambda *_: None)
    return agents_of(fleet)


@pytest.mark.parametrize("child", ["works", "cannot start"])
def test_the_screen_gets_the_same_history_whatever_the_child_does(history, monkeypatch, child):
    monkeypatch.setattr(service, "WORTH_BACKFILLING", 1)
    if child == "cannot start":
        monkeypatch.setattr("sys.executable", "/nowhere/python")
    made_here, summarise = [], summariser.summarise
    monkeypatch.setattr(summariser, "summarise", lambda *a, **k: made_here.append(1) or summarise(*a, **k))
    fleet, reports, orders = Fleet(), queue.SimpleQueue(), queue.SimpleQueue()
    orders.put(SUMMARIES)
    running = service.Service(local_collector(Config(), reports.put), lambda: None)
    thread = threading.Thread(target=running.run, args=[iter(orders.get, None)])
    thread.start()
    while not getattr(report := reports.get(timeout=60), "complete", False):
        take(fleet, "local", report)
    orders.put(None)
    thread.join()
    assert len(fleet.summaries) == 2 * SESSIONS and agents_of(fleet) == from_events()
    has_one_core = len(psutil.Process().cpu_affinity()) < 2 if psutil.LINUX else psutil.cpu_count() < 2
    assert len(made_here) == (0 if child == "works" and not has_one_core else SESSIONS)


def test_a_backfill_that_is_abandoned_leaves_no_process(history):
    before = set(psutil.Process().children())
    with closing(backfill(SUMMARIES, 0)) as progress:
        next(progress)
        (child,) = set(psutil.Process().children()) - before
    assert not child.is_running()
