"""A real `deck serve`, over HTTP."""

import asyncio
import gzip
import json
import os
import socket
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from deck.bus.beside import serve_beside
from deck.config.paths import config_file
from deck.config.seen import SeenStore
from deck.sources.spool import schema
from tests.support.bus import ago, event, room_for, spooled
from tests.support.claude import Transcript
from tests.support.running import deck, deck_json, eventually, until

CONTRACT = {
    "ts": "2026-06-24T00:30:00Z", "agent_id": "a5160ed9", "parent_id": None, "type": "tool_call",
    "label": "Build gateway", "model": "sonnet", "status": "running", "tool": "Bash", "tokens": 53542,
    "host": "ct215", "session": "s1",
}  # fmt: skip


def test_the_contracts_event_works_as_written(server):
    status, answer = server.post(CONTRACT)
    assert (status, answer["taken"]) == (200, [0])
    (agent,) = deck_json("ls", "--all")["agents"]
    assert (agent["id"], agent["label"], agent["host"]) == ("bus:a5160ed9", "Build gateway", "ct215")
    assert (agent["model"], agent["tool_calls"], agent["tokens"]["unsplit"]) == ("sonnet", 1, 53542)


def test_it_listens_only_on_loopback(server):
    listening = [
        one for one in psutil.Process(server.process.pid).net_connections() if one.status == "LISTEN"
    ]
    assert [one.laddr.ip for one in listening] == ["127.0.0.1"] * 2


def test_nothing_is_served_without_the_token(server):
    token = server.headers["Authorization"].split()[1]
    wrong = [{}, {"Authorization": "Bearer "}, {"Authorization": "Bearer é"}, {"Authorization": token}]
    for headers in wrong:
        for path in ("/", "/health", "/agents", "/metrics", "/nowhere", f"/agents?token={token}"):
            assert server.request("GET", path, headers=headers)[0] == 401
        assert server.request("POST", "/event", json.dumps(CONTRACT), headers)[0] == 401
    assert spooled() == []
    deck("token", "--new")
    assert server.request("GET", "/health")[0] == 401


def test_a_bad_event_names_its_field(server):
    nested = json.loads("[" * 8 + "]" * 8)
    for field, value in [
        ("agent_id", None), ("agent_id", " "), ("agent_id", "a\nb"), ("agent_id", "x" * 257),
        ("type", "born"), ("ts", "yesterday"), ("ts", "2999-01-01T00:00:00Z"), ("tokens", -1),
        ("tokens", "12"), ("tokens", 10**30), ("status", "asleep"), ("parent_id", "a5160ed9"), ("v", 2),
        ("label", 7), ("interval", -1), ("extra", nested), ("why", "x" * 70_000), ("usage", {"inptu": 1}),
    ]:  # fmt: skip
        status, answer = server.post({**CONTRACT, field: value})
        assert (status, answer["rejected"][0]["field"]) == (400, field)
        assert answer["error"].startswith(f"{field}: ")
    assert server.post({"type": "spawned"})[1]["error"] == "agent_id: is required"
    assert server.post(event("a", "message"))[1]["rejected"][0]["field"] == "to"
    for body in (b"", b"{", b"[{]", b"7", b"\xff\xfe", b'{"agent_id": "\\ud800", "type": "note"}'):
        assert server.post(body)[0] == 400
    assert spooled() == []
    assert server.post({**CONTRACT, "extra": nested[0]})[0] == 200


@pytest.mark.parametrize("written", [json.dumps, lambda events: "\r\n".join(map(json.dumps, events))])
def test_a_batch_says_which_events_it_took(server, written):
    batch = [event("a", "spawned"), event("b", "born"), event("c", "spawned")]
    status, answer = server.post(written(batch).encode("utf-8-sig"))
    assert (status, answer["taken"], answer["accepted"]) == (400, [0, 2], 2)
    assert [(one["index"], one["field"]) for one in answer["rejected"]] == [(1, "type")]
    assert [one["agent_id"] for one in spooled()] == ["a", "c"]


def test_limits(server):
    unsent = {**server.headers, "Content-Length": str(schema.BODY_LIMIT + 1)}
    assert server.request("POST", "/event", headers=unsent)[0] == 413
    assert server.request("POST", "/event", iter([b" " * (1 << 20)] * 5))[0] == 413
    assert server.post([event("a", "note")] * (schema.BATCH_LIMIT + 1))[0] == 413
    status, answer = server.post(b"[" * 1_000_000)
    assert (status, "nested deeper" in answer["error"]) == (400, True)
    assert spooled() == []


def test_an_acknowledged_event_survives_kill_9(server):
    collectors = until(psutil.Process(server.process.pid).children)
    assert server.post([event(f"a{n}", "spawned") for n in range(200)])[0] == 200
    server.process.kill()
    server.process.communicate()
    assert len(deck_json("ls")["agents"]) == 200
    until(lambda: all(not one.is_running() or one.status() == "zombie" for one in collectors))


def test_a_full_disk_is_an_error(serve):
    server = serve(preexec_fn=room_for(100_000))
    assert server.post(event("a", "spawned"))[0] == 200
    status, answer = server.post([event("b", "note", subject="x" * 40_000)] * 3)
    assert (status, answer["taken"], "cannot be written" in answer["error"]) == (507, [], True)
    assert server.post(event("a", "returned"))[0] == 200
    assert [one["type"] for one in spooled()] == ["spawned", "returned"]


@pytest.mark.parametrize(("taken", "free"), [("--http-port", "--ws-port"), ("--ws-port", "--http-port")])
def test_a_port_in_use(taken, free):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        said = deck("serve", taken, port, free, 0, status=1).stderr
    assert said.startswith(f"deck: port {port} on 127.0.0.1 is in use") and taken in said


def test_clients_that_die_mid_request_take_nothing_down(server):
    host, port = server.address.split(":")
    head = f"POST /event HTTP/1.1\r\nHost: x\r\nAuthorization: {server.headers['Authorization']}\r\n"
    for request in ("\x16\x03 not HTTP\r\n\r\n", head + "Content-Length: 500\r\n\r\n{"):
        with socket.create_connection((host, int(port))) as connection:
            connection.sendall(request.encode())
    assert (
        server.request("POST", "/event", b"plain", {**server.headers, "Content-Encoding": "gzip"})[0] == 400
    )
    assert server.post(event("a", "spawned"))[0] == 200
    until(server.agents)


def test_health_agents_and_metrics_agree_with_the_reports(home, serve):
    Transcript.root(home, start=ago(100)).prompt().reply()
    server = serve()
    host = 'ct"1\\'
    server.post([
        event("a", "token_tick", tokens=50, host=host), event("b", "spawned", status="paused", parent_id="a"),
        event("c", "error"), event("d", "returned", parent_id="nobody"),
    ])  # fmt: skip
    until(lambda: "d" in server.agents())
    health = server.get("/health")
    assert (health["active"], health["needs_you"], health["failed"], health["agents"]) == (2, 1, 1, 5)
    assert health["tokens"] == {"input": 10, "output": 5, "cache_read": 100, "cache_write": 20, "unsplit": 50}
    assert (health["cost_usd"], health["priced_usd"] > 0) == (None, True)
    assert health == {**deck_json("health"), "complete": True}
    assert server.get("/agents")["agents"] == deck_json("ls")["agents"]
    samples = [s for family in text_string_to_metric_families(server.get("/metrics")) for s in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["deck_agents", "bus", host, "running"] == values["deck_needs_you",] == 1
    assert (values["deck_tokens", "cache_read"], values["deck_bus_events_accepted_total",]) == (100, 4)


def free_ports_in_config():
    config_file().parent.mkdir(parents=True)
    config_file().write_text("[bus]\nhttp_port = 0\nws_port = 0\n")


def listens(said):
    host, port = said.split()[1].removeprefix("http://").split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


async def test_beside_the_screen_it_ends_when_cancelled():
    free_ports_in_config()
    said = []
    task = asyncio.create_task(serve_beside([], said.append))
    await eventually(lambda: said)
    assert listens(said[0])
    task.cancel()
    await asyncio.wait([task])
    assert not listens(said[0])


def test_beside_the_screen_it_ends_when_the_screen_is_killed():
    free_ports_in_config()
    code = "import asyncio; from deck.bus.beside import serve_beside; asyncio.run(serve_beside([], print))"
    with subprocess.Popen([sys.executable, "-uc", code], stdout=subprocess.PIPE, text=True) as screen:
        said = screen.stdout.readline()
        (server,) = psutil.Process(screen.pid).children()
        assert listens(said)
        screen.kill()
    until(lambda: not server.is_running() or server.status() == "zombie")


def test_health_counts_work_that_was_left_unseen_over_a_weekend(home, serve):
    with closing(SeenStore()) as store:
        store.begin(ago(3 * 86_400))
    friday = Transcript.root(home, "friday", start=ago(2.5 * 86_400)).prompt().reply()
    os.utime(friday.path, (friday.t, friday.t))
    server = serve()
    health = until(lambda: (answer := server.get("/health"))["complete"] and answer)
    assert (health["to_review"], health["agents"], server.agents()) == (1, 0, {})
    deck("seen", "--all")
    assert server.get("/health")["to_review"] == 0


def test_a_body_and_an_event_at_their_limits_are_taken(server):
    note = json.dumps(event("a", "note")).encode()
    assert server.post(note.ljust(schema.BODY_LIMIT))[0] == 200
    assert server.post([event("a", "note")] * schema.BATCH_LIMIT)[0] == 200
    nested = [json.loads("[" * depth + "]" * depth) for depth in (7, 8)]
    sized = [{"subject": "x" * size} for size in (schema.EVENT_LIMIT - 200, schema.EVENT_LIMIT)]
    _, answer = server.post([
        *(event("a", "note", more=one) for one in nested),
        *(event("a" * size, "note") for size in (256, 257)),
        *(event("a", "note", **one) for one in sized),
    ])  # fmt: skip
    assert answer["taken"] == [0, 2, 4]
    errors = [one["error"] for one in answer["rejected"]]
    assert all(limit in error for limit, error in zip(("limit of 8", "256", "64 KiB"), errors, strict=True))


def test_a_packed_body_is_held_to_the_same_limit(server):
    headers = {**server.headers, "Content-Encoding": "gzip"}
    assert server.request("POST", "/event", gzip.compress(b" " * (50 << 20)), headers)[0] == 413
