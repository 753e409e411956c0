"""A listener that knows only the contract's schema ends with what `deck ls` says."""

import asyncio
import shutil

from deck.bus.stream.arrivals import _net
from deck.model import events as e
from tests.support.bus import Listener, ago, event
from tests.support.claude import Transcript
from tests.support.running import PATIENCE, deck_json

CONTRACT_EVENT = {
    "agent_id": "a5160ed9", "parent_id": None, "type": "spawned", "label": "Gateway", "model": "glm-5.2",
    "status": "running", "tool": "Bash", "tokens": 53542, "host": "ct215", "session": "s",
    "ts": "2026-06-24T00:30:00Z",
}  # fmt: skip


async def agree(listener):
    """Reads until it does."""
    listed = {
        one["native_id"]: (sum(one["tokens"].values()), one["tool_calls"], one["status"])
        for one in deck_json("ls")["agents"]
    }
    while listener.folded() != listed:
        try:
            await asyncio.wait_for(listener.read(), PATIENCE / 2)
        except TimeoutError:
            assert listener.folded() == listed
    return listed


async def test_a_copy_that_loses_to_its_original_is_taken_back(home, serve, session):
    root = Transcript.root(home, "a-original", start=ago(60)).prompt()
    root.result(root.call("Read"))
    root.reply()
    aside = shutil.move(root.path, home / "aside")
    listener = await Listener.of(session, serve())
    fork = root.path.with_name("b-fork.jsonl")
    fork.write_text(aside.read_text().replace('"sessionId": "a-original"', '"sessionId": "b-fork"'))
    assert (await agree(listener))["b-fork"][:2] == (270, 1)
    shutil.copy(aside, root.path)
    assert (await agree(listener))["b-fork"][:2] == (0, 0)
    root.path.unlink()
    assert await agree(listener) == {"b-fork": (270, 1, "done")}


async def test_late_totals_and_runs_end_on_the_true_total(server, session):
    listener = await Listener.of(session, server)
    server.post([event("a", "token_tick", ago(1), tokens=90), event("a", "token_tick", ago(5), tokens=40)])
    server.post([event("b", "token_tick", run=run, usage={"output": 5}) for run in "12"])
    await listener.until(agent_id="b", run="2")
    assert [one["tokens"] for one in listener.events if one["agent_id"] == "b"] == [5, 10]
    assert await agree(listener) == {"a": (90, 0, "running"), "b": (10, 0, "running")}


async def test_each_message_is_one_event_as_the_contract_has_it(server, session):
    async with session.ws_connect(f"{server.ws_url}/ws", headers=server.headers) as socket:
        assert (await socket.receive_json())["type"] == "snapshot"
        sent = [CONTRACT_EVENT, {**CONTRACT_EVENT, "type": "tool_call", "padding": "x" * 65_250}]
        assert server.post({"events": sent})[1]["accepted"] == 2
        heard = [await socket.receive_json(timeout=PATIENCE) for _ in sent]
    assert all(message.items() >= one.items() for message, one in zip(heard, sent, strict=True))
    resumed = await Listener.of(session, server, cursor=heard[0]["cursor"], batch=1)
    await resumed.until(type="tool_call")
    assert (len(resumed.events), resumed.cursor) == (1, heard[1]["cursor"])


def test_events_that_come_again_on_another_clock_are_no_news():
    before = [e.Note(t, "claude:a", "same") for t in (10, 20)]
    after = [e.Note(t + 3.25, "claude:a", "same") for t in (10, 20, 30)]
    assert _net(after, before) == (after[2:], [])


def test_whole_floats_and_empty_words_are_taken_as_meant(server):
    assert server.post(event("a", "token_tick", tokens=12.0, status="", ts=""))[0] == 200
    assert server.post(event("a", "token_tick", tokens=12.5))[1]["rejected"][0]["field"] == "tokens"
    assert deck_json("health")["total_tokens"] == 12
