"""The collector as it really runs: a child process, a pipe and the system's file watch."""

import asyncio
import os
import queue
import subprocess
import sys
import threading
import time
from array import array
from contextlib import asynccontextmanager, suppress
from functools import partial
from math import inf

import psutil
import pytest

from deck.collector import watcher, wire
from deck.collector.index.database import Index
from deck.collector.service import Service
from deck.collector.setup import local_collector
from deck.config.file import Config
from deck.hosts import watchdog
from deck.hosts.hosts import Hosts
from deck.hosts.intake.intake import take
from deck.model.fleet import Fleet
from tests.support.claude import Transcript
from tests.support.running import eventually, until


@asynccontextmanager
async def collecting(since=-inf):
    fleet = Fleet()
    hosts = Hosts(fleet, Config(), wire.Watch(since), lambda: None)
    task = asyncio.create_task(hosts.run())
    await eventually(lambda: hosts.complete)
    try:
        yield hosts, lambda: {agent.native_id: agent for agent in fleet.live(time.time()).agents()}
    finally:
        task.cancel()
        await asyncio.wait([task])


def collectors():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):  # another test's child may have just ended
            if child.cmdline()[-1:] == ["collect"]:
                found.append(child)
    return found


async def test_a_root_that_appears_later_is_followed_to_the_end(home, system):
    async with collecting() as (_, agents):
        root = Transcript.root(home, start=time.time() - 10).prompt()  # each record takes a second
        await eventually(lambda: "root" in agents())
        with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as engine:
            root.run_as(engine.pid)
            root.spawn("a1").call()
            await eventually(lambda: "a1" in agents() and agents()["a1"].certain and agents()["a1"].tool)
            engine.kill()
        await eventually(lambda: agents()["a1"].status == "dead")
        root.path.unlink()
        await eventually(lambda: agents()["root"].placeholder)
    assert collectors() == []


async def test_a_collector_that_dies_is_restarted_with_nothing_lost_or_doubled(home):
    kept, deleted = Transcript.root(home).prompt().reply(), Transcript.root(home, "deleted").prompt()
    async with collecting() as (hosts, agents):
        [collector] = collectors()
        collector.kill()
        kept.reply()
        deleted.path.unlink()
        await eventually(lambda: agents().keys() == {"root"} and agents()["root"].state.tokens.total == 270)
        assert "signal 9" in hosts.connections["local"].failure


async def test_a_collector_that_hangs_is_restarted(home, monkeypatch):
    monkeypatch.setattr(watchdog, "BEAT", 0.2)
    root = Transcript.root(home).prompt()
    async with collecting() as (hosts, agents):
        collectors()[0].suspend()
        root.reply()
        await eventually(lambda: agents()["root"].state.tokens.total)
        assert hosts.connections["local"].failure == "it stopped answering"


def test_recent_origins_share_their_looks_through_the_whole_index(home, monkeypatch):
    for number in range(40):
        Transcript.root(home, f"s{number}", start=time.time() - 60).prompt().reply()
    looks, reports, orders = [], queue.SimpleQueue(), queue.SimpleQueue()
    monkeypatch.setattr(Index, "holding", lambda self, keys, besides: looks.append(keys) or set())
    monkeypatch.setattr(time, "thread_time", lambda: len(looks))  # each look seems to take a second
    orders.put(wire.Watch(time.time() - 3600))
    service = Service(local_collector(Config(), reports.put), lambda: None)
    thread = threading.Thread(target=service.run, args=[iter(orders.get, None)])
    thread.start()
    while not getattr(reports.get(timeout=30), "complete", False):
        pass
    orders.put(None)
    thread.join()
    assert (len(looks), len(set(array("I", b"".join(looks))))) == (2, 40)


def test_what_has_been_read_does_not_wait_for_a_look_through_the_index(home, monkeypatch):
    Transcript.root(home, start=time.time() - 60).prompt().reply()
    unflushed, held_up, orders = [], queue.SimpleQueue(), queue.SimpleQueue()
    monkeypatch.setattr(Index, "holding", lambda self, keys, besides: held_up.put(list(unflushed)) or set())
    monkeypatch.setattr("deck.collector.service.SLICE", 60)
    orders.put(wire.Watch(time.time() - 3600))
    service = Service(local_collector(Config(), unflushed.append), unflushed.clear)
    thread = threading.Thread(target=service.run, args=[iter(orders.get, None)])
    thread.start()
    waiting = held_up.get(timeout=30)
    orders.put(None)
    thread.join()
    assert waiting == []


def test_a_calm_watcher_still_tells_of_a_change(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "CALM_AFTER", 0)
    told = queue.SimpleQueue()
    watching = watcher.Watcher({str(tmp_path): True}, told.put)
    assert told.get(timeout=30) == watcher.WatchStatus()
    (tmp_path / "new").touch()
    assert told.get(timeout=30) == watcher.Changed({str(tmp_path / "new")})
    watching.stop()


def test_at_the_inotify_limit_it_says_so_and_polls(home, monkeypatch):
    def no_watches(*paths, **options):
        raise OSError("OS file watch limit reached.")

    monkeypatch.setattr("watchfiles._rust_notify.RustNotify", no_watches)
    root, reports, orders = Transcript.root(home).prompt(), queue.SimpleQueue(), queue.SimpleQueue()
    orders.put(wire.Watch(-inf))
    thread = threading.Thread(
        target=lambda: Service(local_collector(Config(), reports.put), lambda: None).run(
            iter(orders.get, None)
        )
    )
    thread.start()
    fleet = Fleet()

    def taken():
        while not reports.empty():
            partial(take, fleet, "local")(reports.get())
        return fleet

    try:
        [(_, problem)] = until(lambda: taken().problems())
        assert "max_user_watches" in problem.message
        root.spawn("a1")
        until(lambda: taken().live(0).get("claude:a1"))
    finally:
        orders.put(None)
        thread.join()


def test_frames_are_read_in_any_pieces_and_garbage_is_refused():
    messages = [wire.Progress(1, 2, False), wire.Batch("claude", "/a", os.urandom(300))]
    frames, data = wire.reports(), b"".join(map(wire.frame, messages))
    assert [message for byte in data for message in frames.feed(bytes([byte]))] == messages
    for garbage in (b"\xff\xff\xff\xff", b"\0\0\0\1\1"):
        with pytest.raises(wire.WireError):
            list(wire.reports().feed(garbage))


async def test_what_the_range_has_moved_past_is_let_go_unless_it_is_alive_or_has_recent_kin(home, system):
    sessions = {name: Transcript.root(home, name).prompt().reply() for name in ("old", "idle", "parent")}
    sessions["parent"].spawn("a1", background=True)
    sessions["idle"].run_as(os.getpid(), "idle")
    for session in sessions.values():
        os.utime(session.path, (1000, 1000))
    async with collecting(since=999) as (hosts, agents):
        assert agents().keys() == {"old", "idle", "parent", "a1"}
        hosts.rewatch(wire.Watch(2000))
        await eventually(lambda: "old" not in agents())
        assert {name: agent.placeholder for name, agent in agents().items()} == dict.fromkeys(
            ("idle", "parent", "a1"), False
        )


async def test_the_range_moves_on_by_itself(monkeypatch):
    monkeypatch.setattr("deck.hosts.hosts.ROLL_EVERY", 0.5)
    async with collecting(since=1000) as (hosts, _):
        await eventually(lambda: hosts.connections["local"].watch.since > 1000)


def test_a_file_that_the_listener_names_is_read_without_waiting_for_the_watch(home):
    fleet = Fleet()
    collector = local_collector(Config(), partial(take, fleet, "local"))
    root = Transcript.root(home).prompt()
    collector.discover()
    collector.scope = wire.Watch(-inf)
    Service(collector, lambda: None)._handle(wire.Touch([str(root.path)]))
    collector.read_all()
    collector.index.close()
    assert [agent.native_id for agent in fleet.live(time.time()).agents()] == ["root"]
