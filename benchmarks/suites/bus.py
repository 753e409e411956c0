"""The event bus: throughput and delay through a real server, `deck emit`, and each HTTP route."""

import asyncio
import json
import re
import statistics
import subprocess
import time
from contextlib import asynccontextmanager
from itertools import count

import aiohttp

from benchmarks.bench import DECK, Figure, megabytes, percentile

LISTENERS = 50
BATCH = 500
AGENTS = 100
PATIENCE = 120


def run(bench):
    environment = bench.environment(bench.scratch / "emit")
    command = [*DECK, "emit", "--agent", "a", "--type", "token_tick", "--tokens", 1]
    seconds, _ = bench.time_command(command, environment, runs=bench.pick(3, 21, 41))
    yield Figure("deck emit", seconds * 1000, "ms", at_most=100)
    yield from asyncio.run(_delay(bench))
    yield from asyncio.run(_throughput(bench))
    yield from asyncio.run(_one_by_one(bench))
    for agents in (20, bench.pick(100, 2000, 10_000)):
        yield from asyncio.run(_routes(bench, agents))


class Bus:
    def __init__(self, session, process):
        self.session, self.pid = session, process.pid
        self.url, self.ws_url = re.findall(r"\w+://\S+", process.stderr.readline())

    async def post(self, body):
        async with self.session.post(f"{self.url}/event", data=body) as response:
            return (await response.json())["accepted"]

    async def get(self, path):
        async with self.session.get(self.url + path) as response:
            return await response.read()

    async def listen(self, **query):
        socket = await self.session.ws_connect(self.ws_url, params=query, max_msg_size=0, decode_text=False)
        while not json.loads((await socket.receive()).data).get("complete"):
            pass
        return socket


@asynccontextmanager
async def _serving(bench, name):
    environment = bench.environment(bench.scratch / name)
    token = subprocess.check_output([*DECK, "token"], env=environment, text=True).strip()
    command = [*DECK, "serve", "--http-port", "0", "--ws-port", "0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            headers = {"Authorization": f"Bearer {token}"}
            async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as session:
                yield Bus(session, process)
        finally:
            process.terminate()


def _event(number, agents=AGENTS):
    """With every field of the contract but the time. The agents are in families of ten."""
    agent, turn = number % agents, number // agents
    kind = "spawned" if not turn else "tool_call" if turn % 2 else "token_tick"
    return {
        "agent_id": f"agent-{agent}", "parent_id": f"agent-{agent // 10 * 10}" if agent % 10 else None,
        "type": kind, "label": f"Build part {agent}", "model": "sonnet", "status": "running",
        "tool": "Bash" if kind == "tool_call" else None, "tokens": number if kind == "token_tick" else None,
        "host": "ct215", "session": "bench", "id": number,
    }  # fmt: skip


def _batches(total, agents=AGENTS):
    starts = range(0, total, BATCH)
    return [
        json.dumps([_event(n, agents) for n in range(at, min(at + BATCH, total))]).encode() for at in starts
    ]


async def _throughput(bench):
    """From the first POST until the last listener has the last event."""
    total = bench.pick(2000, 60_000, 200_000)
    batches, last = _batches(total), b'"id":%d' % (total - 1)

    async def hear(socket, keep):
        """Decoding is the listener's own cost, so it is left until the clock has stopped."""
        heard = []
        async for message in socket:
            heard.append(message.data if keep else (message.data[:60], len(message.data)))
            if last in message.data[-400:]:
                break
        return heard

    async with _serving(bench, "throughput") as bus, asyncio.timeout(PATIENCE):
        sockets = [await bus.listen(batch=1) for _ in range(LISTENERS)]
        hearing = asyncio.gather(*(hear(socket, socket is sockets[0]) for socket in sockets))
        start = time.perf_counter()
        for batch in batches:
            await bus.post(batch)
        first, *others = await hearing
        seconds, memory = time.perf_counter() - start, megabytes(bus.pid)
    ids = {(data[:60], len(data)): [one.get("id") for one in json.loads(data)["events"]] for data in first}
    received = [{n for message in heard for n in ids.get(message, ())} for heard in (ids, *others)]
    lost = sum(len(set(range(total)) - numbers) for numbers in received)
    rate = Figure(f"POST to {LISTENERS} listeners, in batches", total / seconds, "events/s", at_least=20_000)
    return [
        rate,
        Figure(f"events lost, of {total:,} to each listener", lost, "events", at_most=0),
        Figure(f"memory of server and collector after {total:,} events", memory, "MB"),
    ]


async def _one_by_one(bench):
    total = bench.pick(2000, 30_000, 100_000)
    batches, last = _batches(total), b'"id":%d' % (total - 1)

    async def hear(socket):
        while last not in (await socket.receive()).data:
            pass

    async with _serving(bench, "one-by-one") as bus, asyncio.timeout(PATIENCE):
        hearing = asyncio.gather(*[hear(await bus.listen()) for _ in range(5)])
        start = time.perf_counter()
        for batch in batches:
            await bus.post(batch)
        await hearing
        rate = total / (time.perf_counter() - start)
    return [Figure("POST to 5 listeners, an event a message", rate, "events/s")]


async def _delay(bench):
    delays = []
    async with _serving(bench, "delay") as bus, asyncio.timeout(PATIENCE):
        socket = await bus.listen()
        for number in range(bench.pick(10, 150, 500)):
            start = time.perf_counter()
            await bus.post(json.dumps(_event(number)))
            while number != json.loads((await socket.receive()).data).get("id"):
                pass
            delays.append(time.perf_counter() - start)
            await asyncio.sleep(0.02)
    return [Figure("POST to listener, p95", percentile(delays, 95) * 1000, "ms", at_most=50)]


async def _routes(bench, agents):
    """Each GET follows a change, so that no answer is simply the last one again."""
    figures, numbers = [], count(agents * 3)
    async with _serving(bench, f"routes-{agents}") as bus, asyncio.timeout(PATIENCE):
        for batch in _batches(agents * 3, agents):
            await bus.post(batch)
        while json.loads(await bus.get("/health"))["agents"] < agents:
            await asyncio.sleep(0.05)

        async def post():
            await bus.post(json.dumps(_event(next(numbers), agents)))

        async def snapshot():
            await (await bus.listen()).close()

        requests = {
            f"GET {path}": lambda path=path: bus.get(path) for path in ("/health", "/agents", "/metrics")
        }
        for name, request in {"POST /event": post, **requests, "WebSocket snapshot": snapshot}.items():
            seconds = []
            for _ in range(bench.pick(2, 9, 15)):
                await post()
                await asyncio.sleep(0.05)
                start = time.perf_counter()
                await request()
                seconds.append(time.perf_counter() - start)
            figures.append(Figure(f"{name}, {agents:,} agents", statistics.median(seconds) * 1000, "ms"))
    return figures
