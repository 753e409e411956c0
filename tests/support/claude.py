"""Writes Claude Code's files, record by record."""

import itertools
import json
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from tests.support.processes import DOMAIN

START = 1_780_000_000.0
_numbers = itertools.count()


def stamp(t):
    return datetime.fromtimestamp(t, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def unique(prefix):
    return f"{prefix}_{next(_numbers):020}"


class Transcript:
    """One agent's file. Each record is a second after the last of its family."""

    def __init__(self, path, session, clock, **common):
        self.path, self.session, self.clock, self.common = Path(path), session, clock, common
        self.path.parent.mkdir(parents=True, exist_ok=True)

    @classmethod
    def root(cls, home, session="root", start=START, project="shop", **common):
        path = Path(home, ".claude/projects", f"-work-{project}", f"{session}.jsonl")
        return cls(path, session, [start], **{"cwd": f"/work/{project}", **common})

    @property
    def t(self):
        return self.clock[0]

    def append(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def line(self, kind, **fields):
        self.clock[0] += 1
        common = {"sessionId": self.session, "version": "2.1.358", "timestamp": stamp(self.t), **self.common}
        record = {"type": kind, "uuid": unique("uuid"), **common, **fields}
        return json.dumps(record, ensure_ascii=False).encode() + b"\n"

    def write(self, kind, **fields):
        return self.append(self.line(kind, **fields))

    def prompt(self, text="Fix the cart", **fields):
        return self.write("user", message={"role": "user", "content": text}, **fields)

    def request(self, model="claude-sonnet-4-5"):
        return self.write("api-request", params={"model": model})

    def respond(
        self, block, stop, tokens=(10, 5, 100, 20), response=None, model="claude-sonnet-4-5", **fields
    ):
        names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        usage = dict(zip(names, tokens, strict=True))
        message = {"id": response or unique("msg"), "model": model, "content": [block], "usage": usage}
        return self.write("assistant", message={**message, "stop_reason": stop}, **fields)

    def reply(self, text="Done.", stop="end_turn", **options):
        return self.respond({"type": "text", "text": text}, stop, **options)

    def call(self, name="Bash", arguments=None, call=None, **options):
        """Returns the call's id."""
        block = {"type": "tool_use", "id": call or unique("toolu"), "name": name}
        self.respond({**block, "input": arguments or {"command": "make test"}}, "tool_use", **options)
        return block["id"]

    def result(self, call, text="ok", error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": call, "content": text, "is_error": error}
        return self.write("user", message={"role": "user", "content": [block]}, **fields)

    def child(self, agent, session=None):
        """A subagent's file alone, with no call and no meta file."""
        session = session or self.session
        project = next(folder for folder in self.path.parents if folder.parent.name == "projects")
        path = project / session / "subagents" / f"agent-{agent}.jsonl"
        return Transcript(path, session, self.clock, **{**self.common, "agentId": agent, "isSidechain": True})

    def meta(self, **fields):
        self.path.with_suffix(".meta.json").write_text(json.dumps(fields))
        return self

    def spawn(self, agent, label=None, background=False, kind="general-purpose"):
        """The child's transcript, prompted. Its `spawned_by` is the call's id."""
        label, prompt = label or f"Check {agent}", f"Please check {agent}."
        call = self.call("Agent", {"description": label, "prompt": prompt, "subagent_type": kind})
        parent = {"parentAgentId": self.common["agentId"]} if "agentId" in self.common else {}
        child = (
            self.child(agent).meta(agentType=kind, description=label, toolUseId=call, **parent).prompt(prompt)
        )
        if background:
            self.result(call, toolUseResult={"status": "async_launched", "agentId": agent})
        child.spawned_by = call
        return child

    def collect(self, child, text="All good."):
        outcome = {"status": "completed", "agentId": child.common["agentId"]}
        return self.result(child.spawned_by, text, toolUseResult=outcome)

    def pid_file(self, pid=42, status="busy", **fields):
        folder = next(folder for folder in self.path.parents if folder.name == "projects").with_name(
            "sessions"
        )
        folder.mkdir(exist_ok=True)
        record = {"pid": pid, "sessionId": self.session, "cwd": self.common["cwd"], "startedAt": 1000}
        state = {
            "procStart": "100",
            "pidDomain": DOMAIN,
            "status": status,
            "statusUpdatedAt": self.t * 1000 + 1,
        }
        (folder / f"{pid}.json").write_text(json.dumps({**record, **state, **fields}))
        return folder / f"{pid}.json"

    def run_as(self, pid, status="busy", **fields):
        """A pid file that names a real process of this machine."""
        from deck.sources.live.processes import SystemProcesses

        table = SystemProcesses()
        if domain := table.domain():
            real = {"procStart": table.start_ticks(pid), "pidDomain": "linux:" + ":".join(domain)}
        else:
            ps = ["ps", "-o", "lstart=", "-p", str(pid)]
            lstart = subprocess.check_output(ps, env={**os.environ, "TZ": "UTC", "LC_ALL": "C"}, text=True)
            real = {"procStart": lstart.strip(), "pidDomain": "darwin"}
        return self.pid_file(pid, status, **{**real, "startedAt": (START - 86_400) * 1000, **fields})


def notice(agent, status="completed", result="All good."):
    tags = f"<task-id>{agent}</task-id>\n<status>{status}</status>\n<summary>Agent ended</summary>"
    return f"<task-notification>\n{tags}\n<result>{result}</result>\n</task-notification>"
