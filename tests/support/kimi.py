"""Writes Kimi Code's sessions as it does."""

import json
import shutil
import socket
from itertools import count

from tests.support.claude import START

ALIAS, MODEL, PROJECT = "big", "claude-sonnet-4-5", "/work/shop"
_numbers = count(1)


class Chat:
    """One agent's log. With `protocol` 1.4, usage follows a step's end, and no record ends a turn."""

    def __init__(self, folder, name, clock, protocol):
        self.folder, self.name, self.clock, self.protocol = folder, name, clock, protocol
        self.path, self.in_step, self.last_call = folder / "agents" / name / "wire.jsonl", False, ""
        self.id = folder.name if name == "main" else f"{folder.name}/{name}"

    @classmethod
    def root(cls, home, name="root", *, start=START, step=1.0, protocol="1.5"):
        folder = home / ".kimi-code/sessions/wd_shop_1" / f"session_{name}"
        return cls(folder, "main", [start, step], protocol).begin("agent").state(cwd=PROJECT)

    def begin(self, profile):
        self.path.parent.mkdir(parents=True)
        self.write("metadata", protocol_version=self.protocol)
        disclosed = {"cwd": PROJECT}
        return self.write(
            "profile.bind", modelAlias=ALIAS, profileName=profile, environmentDisclosure=disclosed
        )

    def state(self, **fields):
        path = self.folder / "state.json"
        path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | fields))
        return self

    def write(self, type, **fields):
        self.clock[0] += self.clock[1]
        with self.path.open("a") as file:
            file.write(json.dumps({"type": type, **fields, "time": int(self.clock[0] * 1000)}) + "\n")
        return self

    def event(self, type, **fields):
        return self.write("context.append_loop_event", event={"type": type, **fields})

    def prompt(self, text="Get going", origin=None):
        content, origin = [{"type": "text", "text": text}], origin or {"kind": "user"}
        self.write("turn.prompt", input=content, origin=origin)
        return self.write("context.append_message", message={"content": content, "origin": origin})

    def usage(self, scope="turn"):
        usage = {"inputOther": 10, "output": 5, "inputCacheRead": 100}
        return self.write("usage.record", model=ALIAS, usage=usage, usageScope=scope)

    def step(self):
        if self.in_step:
            return self
        self.in_step = True
        self.event("step.begin", uuid=f"step-{next(_numbers)}")
        if self.protocol == "1.4":
            return self.write("llm.request", model=MODEL, modelAlias=ALIAS)
        return self.usage()

    def end_step(self, reason="tool_use"):
        self.in_step = False
        if self.protocol == "1.4":
            return self.event("step.end", finishReason=reason).usage()
        return self.event("step.end", finishReason=reason, model=MODEL)

    def call(self, name="Bash", arguments=None):
        self.last_call = f"{name}_1"
        return self.step().event("tool.call", toolCallId=self.last_call, name=name, args=arguments or {})

    def result(self, output="ok", *, error=False):
        result = {"output": output, "isError": error}
        return self.event("tool.result", toolCallId=self.last_call, result=result).end_step()

    def reply(self, text="Done"):
        self.step().event("content.part", part={"type": "text", "text": text}).end_step("end_turn")
        return self if self.protocol == "1.4" else self.write("turn.ended", reason="completed")

    def ask(self, id="approval_1", **display):
        display = display or {"kind": "command", "command": "make clean", "cwd": PROJECT}
        request = {"toolName": "Bash", "action": "Running: make", "display": display}
        return self.step().write("interaction.request", id=id, kind="approval", request=request)

    def spawn(self, name, task="Look around"):
        self.call("Agent", {"description": task, "prompt": task})
        child = Chat(self.folder, name, self.clock, self.protocol).begin("explore")
        if self.protocol != "1.4":
            self.write("subagent.spawned", subagentId=name, parentToolCallId=self.last_call, description=task)
        origin = {"kind": "system_trigger", "name": "subagent"}
        return child.prompt(f"<git-context>\nBranch: main\n</git-context>\n\n{task}", origin)

    def collect(self, child, text="Found it"):
        return self.result(f"agent_id: {child.name}\nstatus: completed\n\n[summary]\n{text}")

    def fork(self, name="fork"):
        folder = shutil.copytree(self.folder, self.folder.with_name(f"session_{name}"))
        for agent in sorted((folder / "agents").iterdir()):
            Chat(folder, agent.name, self.clock, self.protocol).write("forked")
        return Chat(folder, "main", self.clock, self.protocol)

    def mark_open(self, pid, started, hostname=None):
        (path := self.folder / "presence" / f"{pid}-1.json").parent.mkdir(exist_ok=True)
        marker = {"pid": pid, "hostname": hostname or socket.gethostname(), "startedAt": started * 1000}
        path.write_text(json.dumps(marker))
        return path


def busy_family(home):
    """Four agents: a root, its child and grandchild, and a fork."""
    root = Chat.root(home).prompt("Ünïcode 日本語 prompt")
    root.call("Edit", {"path": "a.py", "old_string": "a", "new_string": "b"}).result()
    root.ask().write("interaction.resolved", id="approval_1").call("Bash", {"command": "make clean"})
    root.result('Tool "Bash" was not run because the user rejected the approval request.', error=True)
    child = root.spawn("agent-0")
    child.collect(child.spawn("agent-1", "Look deeper").reply()).reply()
    root.collect(child).reply().usage("session")
    root.write("context.apply_compaction", summary="So far", tokensAfter=50).state(title="Tidy")
    root.fork().prompt("Try another way").reply()
    return root
