"""Builds Claude Code homes of any size from a seed, with the totals that a reader must reach.

The mix follows real transcripts: half of the bytes are tool results with a long tail of sizes, a reply takes
about two lines whose usage may grow, half of the files are subagents', and a few sessions resume another and
so open with a copy of it.
"""

import json
import os
import random
import shutil
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

DAYS = 30
BUCKETS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
}
_MODELS = ("claude-opus-4-6", "claude-opus-4-6", "claude-sonnet-4-5-20250929", "claude-haiku-4-5-20251001")
_TOOLS = (
    [("Bash", "command")] * 4 + [("Read", "file_path")] * 2 + [("Edit", "file_path"), ("Grep", "pattern")]
)
_WORDS = ("cart", "retry", "fetch", "schema", "return", "self", "value", "=", "()", '"name"', "→", "\n")
_SMALLEST_BIG_FILE = 4 << 20


def home(inputs, megabytes, seed=0):
    """A folder to use as HOME, and its totals. Built once a day, so that its last 24 hours stay recent.

    It is shared: keep deck's index elsewhere with XDG_CACHE_HOME, and write nothing into it.
    """
    return _cached(Path(inputs, f"home-{megabytes}-{seed}"), lambda one: one.fill(megabytes * 1e6), seed)


def home_of_one_file(inputs, megabytes, seed=0):
    """The same, with one session that holds it all. The totals also give its `path`."""
    return _cached(Path(inputs, f"file-{megabytes}-{seed}"), lambda one: one.marathon(megabytes * 1e6), seed)


def _cached(folder, build, seed):
    truth = folder / "truth.json"
    if not truth.exists() or truth.stat().st_mtime < time.time() - 86_400:
        shutil.rmtree(folder, ignore_errors=True)
        builder = Builder(folder, seed)
        extra = build(builder) or {}
        truth.write_text(json.dumps({**builder.counts, "tokens": builder.tokens, **extra}))
    return folder, json.loads(truth.read_text())


class Builder:
    def __init__(self, folder, seed):
        self.projects, self.chance = Path(folder, ".claude/projects"), random.Random(seed)
        self.counts = Counter(bytes=0, sessions=0, subagents=0, responses=0, tool_calls=0)
        self.tokens = dict.fromkeys(BUCKETS, 0)
        self._prose = " ".join(self.chance.choices(_WORDS, k=300_000))

    def fill(self, size):
        now = time.time()
        while self.counts["bytes"] < size:
            steps = min(1 + int(self.chance.lognormvariate(1.4, 1.7)), 600, 2 + int(size / 50_000))
            # No step takes a minute, so the session ends before now.
            start = now - 60 * steps - self.chance.uniform(3600, (DAYS - 1) * 86_400)
            session = Conversation(self, f"project-{int(self.chance.paretovariate(1)) % 40}", start)
            session.run(steps)
            if self.chance.random() < 0.03:
                resumed = Conversation(self, session.project, session.t + 60)
                resumed.lines = [line.replace(session.session, resumed.session) for line in session.lines]
                resumed.run(3)

    def marathon(self, size):
        session = Conversation(self, "marathon", time.time() - size / 100 - 3600)
        while self.counts["bytes"] < size:
            session.run(200 if size > _SMALLEST_BIG_FILE else 5, spawns=False)
            session.lines.clear()
        return {"path": str(session.path)}

    def text(self, median, spread):
        length = min(int(self.chance.lognormvariate(0, spread) * median) + 1, 600_000)
        start = self.chance.randrange(len(self._prose) - length)
        return self._prose[start : start + length].strip() or "ok"

    def name(self, prefix=""):
        return f"{prefix}{self.chance.getrandbits(96):024x}"

    def uuid(self):
        word = f"{self.chance.getrandbits(128):032x}"
        return f"{word[:8]}-{word[8:12]}-{word[12:16]}-{word[16:20]}-{word[20:]}"


class Conversation:
    def __init__(self, builder, project, t, parent=None):
        self.builder, self.project, self.t, self.lines = builder, project, t, []
        self.session = parent.session if parent else builder.uuid()
        self.agent = builder.name()[:17] if parent else None
        self.model, self.context, self.last = builder.chance.choice(_MODELS), 14_000, None
        name = f"{self.session}/subagents/agent-{self.agent}" if parent else self.session
        self.path = builder.projects / f"-work-{project}" / f"{name}.jsonl"
        builder.counts["subagents" if parent else "sessions"] += 1

    def run(self, steps, prompt=None, spawns=True):
        builder, chance = self.builder, self.builder.chance
        self._write("user", message={"role": "user", "content": prompt or builder.text(150, 1.2)})
        for step in range(steps):
            if spawns and chance.random() < (0.3 if step == 0 else 0.03):
                self._spawn()
            else:
                self._use_tool()
            if not self.agent and chance.random() < 0.1:
                self._respond([{"type": "text", "text": builder.text(300, 1)}], "end_turn")
                self._write("system", subtype="turn_duration", durationMs=chance.randrange(90_000))
                self._write("user", message={"role": "user", "content": builder.text(200, 1.9)})
        self._respond([{"type": "text", "text": builder.text(400, 1)}], "end_turn")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            builder.counts["bytes"] += file.write("".join(self.lines).encode())
        os.utime(self.path, (self.t, self.t))

    def _use_tool(self):
        builder, chance = self.builder, self.builder.chance
        tool, key = chance.choice(_TOOLS)
        more = (
            {"old_string": builder.text(300, 1), "new_string": builder.text(400, 1)} if tool == "Edit" else {}
        )
        call = self._call(tool, {key: builder.text(50, 0.6), **more})
        for _ in range(chance.choice((0, 1, 2, 3))):
            hook = {"type": "hook_progress", "hookEvent": "PostToolUse", "command": builder.text(120, 0.2)}
            self._write("progress", data=hook, parentToolUseID=call, toolUseID=call)
        output = builder.text(650, 1.7)
        self._result(
            call, output, {"stdout": output, "stderr": "", "interrupted": False}, chance.random() < 0.07
        )

    def _spawn(self):
        builder, prompt = self.builder, self.builder.text(600, 0.6)
        call = self._call(
            "Agent", {"description": builder.text(25, 0.2), "prompt": prompt, "subagent_type": "Explore"}
        )
        child = Conversation(builder, self.project, self.t, self)
        child.run(min(int(builder.chance.lognormvariate(0.8, 1.2)), 40), prompt, spawns=False)
        self.t = child.t
        self._result(call, builder.text(1500, 0.7), {"status": "completed", "agentId": child.agent}, False)

    def _call(self, tool, arguments):
        builder, blocks = self.builder, []
        if builder.chance.random() < 0.22:
            blocks.append(
                {"type": "thinking", "thinking": builder.text(500, 1), "signature": builder.name() * 14}
            )
        if builder.chance.random() < 0.5:
            blocks.append({"type": "text", "text": builder.text(120, 0.8)})
        call = builder.name("toolu_")
        self._respond(
            [*blocks, {"type": "tool_use", "id": call, "name": tool, "input": arguments}], "tool_use"
        )
        builder.counts["tool_calls"] += 1
        return call

    def _result(self, call, text, outcome, failed):
        block = {"tool_use_id": call, "type": "tool_result", "content": text, "is_error": failed}
        self._write("user", message={"role": "user", "content": [block]}, toolUseResult=outcome)

    def _respond(self, blocks, stop):
        builder, chance = self.builder, self.builder.chance
        written, output = (int(chance.lognormvariate(*shape)) + 1 for shape in ((6.5, 1.5), (4.7, 1.2)))
        spent = dict(zip(BUCKETS, (chance.randint(1, 8), output, self.context, written), strict=True))
        self.context = self.context + written if self.context < 165_000 else 20_000
        for bucket, count in spent.items():
            builder.tokens[bucket] += count
        builder.counts["responses"] += 1
        hour = written * (not self.agent)
        split = {"ephemeral_5m_input_tokens": written - hour, "ephemeral_1h_input_tokens": hour}
        usage = {BUCKETS[bucket]: count for bucket, count in spent.items()}
        usage |= {"cache_creation": split, "service_tier": "standard"}
        message = {"model": self.model, "id": builder.name("msg_"), "type": "message", "role": "assistant"}
        request, grows = builder.name("req_"), chance.random() < 0.35
        for block in blocks:
            is_last = block is blocks[-1]
            so_far = usage if is_last or not grows else {**usage, "output_tokens": 1}
            said = {**message, "content": [block], "stop_reason": stop if is_last else None, "usage": so_far}
            self._write("assistant", message=said, requestId=request)

    def _write(self, kind, **fields):
        self.t += self.builder.chance.uniform(0.01, 4)
        stamp = datetime.fromtimestamp(self.t, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        record = {
            "parentUuid": self.last, "isSidechain": bool(self.agent), "userType": "external",
            "cwd": f"/work/{self.project}", "sessionId": self.session, "version": "2.1.76",
            "gitBranch": "main", **({"agentId": self.agent} if self.agent else {}),
            "type": kind, **fields, "uuid": self.builder.uuid(), "timestamp": stamp,
        }  # fmt: skip
        self.last = record["uuid"]
        self.lines.append(json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n")
