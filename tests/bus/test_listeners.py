"""A real `deck serve`, over its WebSocket."""

import asyncio
import os
import sys

import aiohttp
import psutil
import pytest

from deck.bus.stream import feed
from deck.bus.token import load_token
from tests.support.bus import Listener, ago, event, spool
from tests.support.claude import Transcript
from tests.support.running import deck, eventually

FIELDS = {
    "ts", "agent_id", "parent_id", "type", "label", "model", "status", "tool", "tokens", "host", "session",
}  # fmt: skip


async def test_it_needs_the_token_which_a_browser_may_put_in_the_address(server, session):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await session.ws_connect(server.ws_url)
    assert refusal.value.status == 401
    async with session.ws_connect(server.ws_url, params={"token": load_token()}) as socket:
        assert (await socket.receive_json())["type"] == "snapshot"


async def test_a_snapshot_and_then_each_event_as_it_was_said(serve, session):
    spool(event("lead", "spawned", label="Lead"))
    server = serve()
    listener = await Listener.of(session, server)
    assert [agent["label"] for agent in listener.snapshots[-1]["agents"]] == ["Lead"]
    said = [
        event("a", "spawned", ago(9), parent_id="lead", label="Child", model="opus", host="ct1", session="s"),
        event("a", "tool_call", tool="Bash", id="e1", ticket={"number": 7}),
        event("a", "token_tick", tokens=9),
        event("a", "token_tick", tokens=9),
        event("a", "returned"),
    ]
    server.post(said[:2])
    server.post(said[1:4])  # with a retry
    spool(said[4])  # as `deck emit` does
    await listener.until(type="returned")
    assert len(listener.events) == len(said)
    for heard, one in zip(listener.events, said, strict=True):
        assert heard.keys() >= FIELDS and heard.items() >= one.items()
        assert (heard["parent_id"], heard["label"], heard["host"]) == ("lead", "Child", "ct1")
    assert [one["status"] for one in listener.events] == ["running"] * 4 + ["done"]


async def test_an_engines_subagent_spawns_grows_and_returns(home, serve, session):
    root = Transcript.root(home, start=ago(60)).prompt()
    root.run_as(os.getpid())
    listener = await Listener.of(session, serve())
    child = root.spawn("kid", "Check the cart")
    child.result(child.call("Read"))
    root.collect(child.reply())
    await listener.until(agent_id="root", type="tool_result")
    returned = await listener.until(agent_id="kid", type="returned")
    assert (returned["parent_id"], returned["label"], returned["status"]) == (
        "root",
        "Check the cart",
        "done",
    )
    story = [kind for kind in listener.story("kid") if kind in ("spawned", "tool_call", "returned")]
    assert story == ["spawned", "tool_call", "returned"]
    assert [one["tokens"] for one in listener.events if one["agent_id"] == "kid" and one["tokens"]] == [
        135,
        270,
    ]
    assert (await listener.until(type="child_spawned"))["child_id"] == "kid"
    assert "spawned" not in listener.story("root")
    assert all(one.keys() >= FIELDS and one["engine"] == "claude" for one in listener.events)


async def test_statuses_that_no_record_states(home, serve, session):
    root = Transcript.root(home, start=ago(3)).prompt()
    root.call("Bash", {"command": "make deploy"})
    engine = psutil.Popen(["sleep", "60"])
    try:
        root.run_as(engine.pid)
        server = serve()
        listener = await Listener.of(session, server)
        root.run_as(engine.pid, "waiting", waitingFor="permission prompt")
        assert (await listener.until(status="paused"))["subject"] == "make deploy"
    finally:
        engine.kill()
        engine.wait()
    assert (await listener.until(type="error"))["state"] == "dead"
    server.post(event("job", "heartbeat", ago(1.5), interval=0.1))
    assert "overdue" in (await listener.until(agent_id="job", state="unknown"))["why"]


async def test_a_cursor_resumes_and_an_unknown_one_gets_a_snapshot(server, session):
    first = await Listener.of(session, server)
    server.post(event("a", "note", subject="1"))
    await first.until(subject="1")
    await first.socket.close()
    server.post([event("a", "note", subject=subject) for subject in "23"])
    second = await Listener.of(session, server, cursor=first.cursor)
    await second.until(subject="3")
    assert ([one["subject"] for one in second.events], second.snapshots) == (["2", "3"], [])
    for cursor in ("0000-0", first.cursor + "99", "nonsense"):
        lost = await Listener.of(session, server, cursor=cursor)
        await lost.read()
        assert len(lost.snapshots) == 1


async def test_a_dying_collector_loses_and_repeats_nothing(home, serve, session):
    spool(*(event("a", "token_tick", tokens=n) for n in range(1200)))
    Transcript.root(home, start=ago(60)).prompt().reply()
    server = serve()
    listener = await Listener.of(session, server)
    server.post(event("a", "note", subject="before"))
    await listener.until(subject="before")
    for collector in psutil.Process(server.process.pid).children():
        collector.kill()
    assert server.post(event("a", "note", subject="during"))[0] == 200
    await listener.until(subject="during")
    await eventually(lambda: server.get("/health")["complete"])
    server.post(event("a", "note", subject="after"))
    await listener.until(subject="after")
    assert [one.get("subject") for one in listener.events] == ["before", "during", "after"]


async def test_a_moving_range_forgets_what_has_aged_and_repeats_nothing(home, serve, session):
    root = Transcript.root(home, start=ago(60)).prompt().reply()
    Transcript.root(home, "other", start=ago(60)).prompt().reply()
    hasty = "import deck.bus.live_fleet as l, deck.cli.main as m; l.MOVE_RANGE_EVERY = 1; m.main()"
    server = serve(command=[sys.executable, "-c", hasty])
    listener = await Listener.of(session, server)
    os.utime(root.path, (1e9, 1e9))
    await eventually(lambda: list(server.agents()) == ["other"] and server.get("/health")["complete"])
    server.post(event("a", "note"))
    await listener.until(type="note")
    assert [(one["agent_id"], one["type"]) for one in listener.events] == [("root", "removed"), ("a", "note")]


async def test_a_slow_listener_is_dropped_and_the_others_lose_nothing(serve, session):
    impatient = "from deck.bus import listeners as l; l.STALL = 2; from deck.cli.main import main; main()"
    server = serve(command=[sys.executable, "-c", impatient])
    _slow, quick = await Listener.of(session, server), await Listener.of(session, server)
    for batch in range(12):
        server.post([event("a", "note", id=f"{batch} {n}", padding="x" * 50_000) for n in range(40)])
        await quick.until(id=f"{batch} 39")
    await eventually(lambda: "deck_bus_listeners 1.0" in server.get("/metrics"))
    assert "deck_bus_listeners_dropped_total 1.0" in server.get("/metrics")
    assert len(quick.events) == 480


async def test_the_feed_is_bounded_and_a_reader_that_falls_behind_is_told(monkeypatch):
    monkeypatch.setattr(feed, "KEPT", 1000)
    messages = feed.Feed()
    messages.publish_events([b"1"])
    reader = messages.after(0, batched=True)
    assert (await anext(reader)).endswith(b'"events":[1]}')
    for _ in range(50):
        messages.publish_events([b"2" * 50])
    assert await anext(reader, None) is None
    assert (messages.position(messages.cursor(1)), messages.position(messages.cursor(50))) == (None, 50)


async def test_listeners_are_told_why_they_are_closed(serve, session):
    server = serve()
    listener = await Listener.of(session, server)
    server.headers = {"Authorization": f"Bearer {deck('token', '--new').stdout.strip()}"}
    assert await listener.close_code() == aiohttp.WSCloseCode.POLICY_VIOLATION
    listener = await Listener.of(session, server)
    stopping = asyncio.create_task(asyncio.to_thread(server.stop))
    assert await listener.close_code() == aiohttp.WSCloseCode.GOING_AWAY
    assert (await stopping, server.process.returncode) == ("", 0)


async def test_the_limit_on_listeners(serve, session):
    few = "import deck.bus.listeners as l, deck.cli.main as m; l.MOST_LISTENERS = 2; m.main()"
    server = serve(command=[sys.executable, "-c", few])
    listeners = [await Listener.of(session, server) for _ in range(2)]
    with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
        await Listener.of(session, server)
    server.post(event("a", "note"))
    assert await listeners[-1].until(type="note")
