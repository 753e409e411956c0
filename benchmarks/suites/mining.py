"""Mining a folder of traces, the hook's answer, and what the live guards cost."""

import json
import random
import statistics
import subprocess
import time

from benchmarks.bench import DECK, Figure, percentile
from deck.analysis.guards.guards import Guards
from deck.config.sections.guards import Section
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from tests.support.claude import Transcript

EPOCH = 1_780_000_000_000
TOOLS = ("read", "edit", "test", "search", "fetch")


def run(bench):
    yield from _traces(bench)
    yield from _hook(bench)
    yield from _live(bench)


def _traces(bench):
    count, runs = bench.pick(100, 2000, 10_000), bench.pick(1, 3, 5)
    folder = bench.inputs / f"traces-{count}"
    if not folder.exists():
        draft, chance = folder.with_suffix(".draft"), random.Random(1)
        draft.mkdir(exist_ok=True)
        for number in range(count):
            (draft / f"run-{number:05}.json").write_text(json.dumps(_trace(number, chance), indent=2))
        draft.rename(folder)
    environment = bench.environment(bench.scratch / "home")
    seconds, output = bench.time_command([*DECK, "mine", folder, "--json"], environment, runs)
    mined = json.loads(output)
    assert mined["runs"] == count
    steps, size = (
        sum(row["count"] for row in mined["bottlenecks"]),
        sum(f.stat().st_size for f in folder.iterdir()),
    )
    name = f"load and mine {count:,} traces ({steps:,} steps, {size / 1e6:.0f} MB)"
    yield Figure(name, seconds, "s", at_most=1.5 if bench.size == "large" else None)


def _trace(number, chance):
    """As AgentFlow's builder writes one, with the edges and events that mining does not read."""
    nodes, edges, events, clock = {}, [], [], [EPOCH + number * 60_000]

    def add(kind, name, parent, inner=()):
        key = f"node_{len(nodes) + 1:03}"
        clock[0] += chance.randint(1, 40)
        node = nodes[key] = {"id": key, "type": kind, "name": name, "startTime": clock[0], "endTime": None}
        node |= {"status": "running", "parentId": parent, "children": [], "metadata": {}, "state": {}}
        if parent:
            nodes[parent]["children"].append(key)
            edges.append({"from": parent, "to": key, "type": "spawned"})
        about = {"timestamp": clock[0], "eventType": "agent_start", "nodeId": key}
        events.append({**about, "data": {"type": kind, "name": name}})
        for step in inner:
            add(step[0], step[1], key, *step[2:])
        clock[0] += round(chance.lognormvariate(6, 1.2))
        node |= {"endTime": clock[0], "status": "failed" if chance.random() < 0.02 else "completed"}
        events.append(
            {**about, "timestamp": clock[0], "eventType": "agent_end", "data": {"status": node["status"]}}
        )

    def tools(fewest, most):
        return [("tool", chance.choice(TOOLS)) for _ in range(chance.randint(fewest, most))]

    helpers = [("subagent", "scout", tools(0, 2)) for _ in range(chance.choice((0, 0, 1, 1, 2, 3, 5)))]
    add("agent", chance.choice(("coder", "researcher")), None, [("decision", "plan"), *tools(2, 6), *helpers])
    times = {"startTime": nodes["node_001"]["startTime"], "endTime": clock[0], "status": "completed"}
    return {
        "id": f"run-{number}",
        "rootNodeId": "node_001",
        "nodes": nodes,
        "edges": edges,
        **times,
        "events": events,
    }


def _hook(bench):
    """A long session that the hook has followed, and that now goes round in a loop."""
    home, calls = bench.scratch / "session", bench.pick(100, 2000, 10_000)
    environment, session = bench.environment(home), Transcript.root(home).prompt()
    for number in range(calls):
        session.result(session.call("Read", {"file_path": f"/work/shop/{number}.py"}), "x" * 2000)
    asked = {"hook_event_name": "PreToolUse", "transcript_path": str(session.path), "cwd": "/work/shop"}
    asked = json.dumps({**asked, "tool_name": "Bash", "tool_input": {"command": "make test"}}).encode()
    seconds, answer = [], b""
    for _ in range(bench.pick(10, 20, 40)):
        session.result(session.call(), "1 failed")
        start = time.perf_counter()
        answer = subprocess.run(
            [*DECK, "check", "--hook"], input=asked, env=environment, capture_output=True
        ).stdout
        seconds.append((time.perf_counter() - start) * 1000)
    assert json.loads(answer)["hookSpecificOutput"]["permissionDecision"] == "deny"
    yield Figure(f"hook, median, after {calls:,} calls", statistics.median(seconds), "ms", at_most=150)
    yield Figure("hook, p95", percentile(seconds, 95), "ms", at_most=150)


def _live(bench):
    """One busy run among many at rest."""
    fleet, runs, now = Fleet(), bench.pick(20, 200, 1000), EPOCH / 1000

    def call(agent, number, t):
        key = e.key_of(f"{agent} {number}")
        done = [
            e.ToolCall(t, agent, key, "Read", digest=number + 1),
            e.ToolResult(t + 0.1, agent, key, digest=1),
        ]
        fleet.add(Origin(LOCAL, "claude", agent), done)

    for run_number in range(runs):
        for number in range(100 if run_number else 100 * runs):
            call(f"claude:{run_number}", number, now - 200_000 + number)
    guards, seconds = Guards(fleet, Section()), []
    guards.update(fleet.live(now))
    for number in range(200):
        call("claude:0", -2 - number, now + number)
        frame, start = fleet.live(now + number), time.perf_counter()
        guards.update(frame)
        seconds.append((time.perf_counter() - start) * 1000)
    yield Figure(f"guards, one new call among {runs:,} runs", statistics.median(seconds), "ms", at_most=5)
