"""An event is acknowledged only once it is on disk."""

import asyncio
import errno
import json
import os
import stat
import threading

import pytest

from deck.bus.routes import SpoolWriter
from deck.model.problems import UserError
from deck.sources.spool import store
from tests.support.bus import event, spool, spooled
from tests.support.running import PATIENCE, eventually


def test_a_new_file_is_synced_whole_and_so_is_its_folder(monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    path = spool(event("a", "spawned"))
    assert (synced[-1].st_ino, synced[-1].st_size) == (path.stat().st_ino, path.stat().st_size)
    assert path.parent.stat().st_ino in [one.st_ino for one in synced]


def test_a_failed_sync_stores_nothing(monkeypatch):
    def fail(descriptor):
        raise OSError(errno.EIO, "Input/output error")

    spool(event("a", "spawned"))
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(store.SpoolError, match="Input/output error"):
        spool(event("b", "spawned"))
    assert [one["agent_id"] for one in spooled()] == ["a"]


async def test_requests_wait_for_the_sync_and_share_the_next(monkeypatch):
    syncs, disk = [], threading.Event()

    def slow_sync(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            syncs.append(descriptor)
            disk.wait(PATIENCE)

    monkeypatch.setattr(os, "fsync", slow_sync)
    writer, bodies = SpoolWriter(), [json.dumps(event("a", "note", id=n)).encode() for n in range(20)]
    posts = [asyncio.create_task(writer.store(bodies[0]))]
    await eventually(lambda: syncs)
    posts += [asyncio.create_task(writer.store(body)) for body in (b"junk", *bodies[1:])]
    await asyncio.sleep(0)
    assert not any(post.done() for post in posts)
    disk.set()
    answers = await asyncio.gather(*posts, return_exceptions=True)
    assert isinstance(answers.pop(1), UserError)
    assert [checked.taken for checked, _ in answers] == [[0]] * 20
    assert (len(syncs), [one["id"] for one in spooled()]) == (2, list(range(20)))
