"""Seeded Claude Code homes with many small records, and agents that write as deck watches."""

import json
import os
import random
import time
from pathlib import Path

from tests.support.claude import Transcript, stamp, unique

EVENTS_PER_STEP = 4  # a request, a response, a call and its result
_TOOLS = ("Bash", "Read", "Grep", "Edit")


def step_lines(common, t, chance, tool=None):
    """Three records: a request, a call and its result."""
    call, name = unique("toolu"), tool or chance.choice(_TOOLS)
    block = {
        "type": "tool_use",
        "id": call,
        "name": name,
        "input": {"command": f"src/part_{chance.random():.8f}.py"},
    }
    usage = {"input_tokens": 9, "output_tokens": chance.randrange(900), "cache_read_input_tokens": 40_000}
    reply = {"id": unique("msg"), "model": "claude-sonnet-4-5", "content": [block], "stop_reason": "tool_use"}
    result = {"type": "tool_result", "tool_use_id": call, "content": "x" * chance.randrange(200)}
    refused = {"toolDenialKind": "permission-rule"} if chance.random() < 0.002 else {}
    records = (
        {"type": "api-request"},
        {"type": "assistant", "message": {**reply, "usage": usage}},
        {"type": "user", "message": {"content": [{**result, "is_error": bool(refused)}]}, **refused},
    )
    return [json.dumps({**common, "timestamp": stamp(t), **record}).encode() + b"\n" for record in records]


def crowd(inputs, agents, events, *, family=4, hours=24 * 20):
    """A home with about that many agents and events, in families of about `family`, over the last hours."""
    home = Path(inputs, f"crowd-{agents}-{events}-{family}-{hours}")
    if (home / "built").exists():
        return home
    chance, made = random.Random(agents), 0
    while made < agents:
        start = time.time() - 7200 - chance.uniform(0, hours * 3600)
        root = Transcript.root(home, f"s{made:07}", start, project=f"project-{chance.randrange(12)}")
        members = [root.prompt(f"Job {made}")]
        size = family if family >= agents else chance.randint(1, 2 * family - 1)
        for number in range(made + 1, min(made + size, agents)):
            members.append(
                chance.choice(members[:12]).spawn(f"a{number:07}", f"Part {number}", background=True)
            )
        for member in reversed(members):
            steps = int(chance.uniform(0.2, 1.8) * (events / agents - 14) / EVENTS_PER_STEP) + 1
            common = {"sessionId": root.session, "version": "2.1.358", **member.common}
            times = sorted(root.t + chance.uniform(1, 600) for _ in range(steps))
            member.append(b"".join(line for t in times for line in step_lines(common, t, chance)))
        root.clock[0] += 600
        for member in reversed(members):
            member.reply()
            for path in member.path.parent.glob(f"{member.path.stem}.*"):  # a subagent has a sidecar
                os.utime(path, (root.t, root.t))
        made += len(members)
    (home / "built").touch()
    return home


class Live(Transcript):
    """Its records bear the present time."""

    def line(self, kind, **fields):
        self.clock[0] = time.time() - 1
        return super().line(kind, **fields)

    def child(self, agent, session=None):
        child = super().child(agent, session)
        return Live(child.path, child.session, child.clock, **child.common)
