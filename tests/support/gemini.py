"""Writes Gemini CLI's sessions. Each response is 10 tokens of input, 100 cached, and 25 of output."""

import json
import uuid
from datetime import UTC, datetime

START = 1_780_000_000.0
CWD = "/work/shop"
TOKENS = {"input": 110, "output": 20, "cached": 100, "thoughts": 5, "tool": 0, "total": 135}


def stamp(t):
    return datetime.fromtimestamp(t, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Log:
    """A file of JSON lines, with a clock that relatives share."""

    def __init__(self, path, clock, step):
        self.path, self.clock, self.step = path, clock, step
        path.parent.mkdir(parents=True, exist_ok=True)

    def now(self):
        self.clock[0] += self.step
        return stamp(self.clock[0])

    def new_id(self):
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{self.path.parts[-2:]} {self.now()}"))

    def append(self, record):
        with self.path.open("a") as file:
            file.write(json.dumps(record, separators=(",", ":")) + "\n")
        return self


class Chat(Log):
    @classmethod
    def root(cls, home, id="root", start=START, step=1.0):
        project = home / ".gemini/tmp/shop"
        chat = cls(project / f"chats/session-2026-05-28T20-26-{id[:8]}.jsonl", [start], step)
        (project / ".project_root").write_text(CWD)
        (home / ".gemini/projects.json").write_text(json.dumps({"projects": {CWD: "shop"}}))
        return chat.header(id, "main").message("user", [{"text": "<session_context>Today</session_context>"}])

    def header(self, id, kind):
        self.id = id
        return self.append({"sessionId": id, "projectHash": "0f", "startTime": self.now(), "kind": kind})

    def message(self, type, content, **fields):
        self.last = {"id": self.new_id(), "timestamp": self.now(), "type": type, "content": content, **fields}
        return self.append(self.last)

    def prompt(self, text="Fix the cart"):
        return self.message("user", [{"text": text}])

    def reply(self, text="Done.", **fields):
        return self.message("gemini", text, model="gemini-2.5-pro", tokens=TOKENS, **fields)

    def call(self, name="run_shell_command", args=None, text=""):
        self.reply(text)
        call = {"id": self.new_id(), "name": name, "args": args or {"command": "make"}, "status": "scheduled"}
        self.calling = {**self.last, "toolCalls": [{**call, "timestamp": self.now()}]}
        return self.append(self.calling)

    def result(self, output="ok", status="success", **fields):
        [call] = self.calling["toolCalls"]
        response = {"output" if status == "success" else "error": output}
        parts = [{"functionResponse": {"id": call["id"], "response": response}}]
        call = {**call, "status": status, "timestamp": self.now(), "result": parts, **fields}
        return self.append({**self.calling, "toolCalls": [call]}).message("user", parts)

    def spawn(self, id, task="Look around"):
        self.call("invoke_agent", {"agent_name": "generalist", "prompt": task})
        child = Chat(self.path.parent / self.id / f"{id}.jsonl", self.clock, self.step)
        return child.header(id, "subagent").prompt(task)

    def complete(self):
        return self.call("complete_task", {"result": {"response": "Found it"}}).result()

    def collect(self, child, state="completed"):
        return self.result("Subagent finished", agentId=child.id, resultDisplay={"state": state})


def busy_family(home):
    root = Chat.root(home).prompt("Ünïcode 日本語").call(text="First this").result("Exit Code: 2")
    root.collect(root.spawn("docs").call().result().complete())
    root.collect(root.spawn("broken"), "error")
    diff = {"fileDiff": "@@ -1 +1 @@\n-a\n+b\n", "filePath": f"{CWD}/a.py", "isNewFile": False}
    root.call("replace", {"file_path": "a.py", "old_string": "a", "new_string": "b"}).result(
        resultDisplay=diff
    )
    root.call("write_todos", {"todos": [{"description": "Ship", "status": "completed"}]}).result()
    root.reply(thoughts=[{"subject": "Checking", "description": "All is well"}]).prompt("Again").call()
    root.result("[Operation Cancelled] Reason: User denied execution.", "cancelled")
    return root.message("info", "Request cancelled.").append({"$set": {"summary": "Cart fix"}})
