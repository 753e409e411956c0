"""Writes Copilot CLI's sessions. Each response is 100 cached tokens, 25 of output and a little more input."""

import json
import sqlite3
from contextlib import closing

from tests.support.gemini import CWD, START, Log

MODEL = "claude-sonnet-4.5"
_TABLE = """CREATE TABLE IF NOT EXISTS assistant_usage_events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, agent_id, model, input_tokens, output_tokens,
    cache_read_tokens, cache_write_tokens, initiator, created_at)"""


class Chat(Log):
    @classmethod
    def root(cls, home, id="root", start=START, step=1.0, counts_in=("log", "table")):
        """`counts_in` may also have "message", for the output alone, as in older releases."""
        chat = cls(home / f".copilot/session-state/{id}/events.jsonl", [start], step)
        chat.home, chat.session, chat.id, chat.counts_in, chat.input = home, id, None, counts_in, 110
        context = {"cwd": CWD, "gitRoot": CWD, "branch": "totals"}
        return chat.write(
            "session.start", sessionId=id, copilotVersion="1.0", startTime=chat.now(), context=context
        )

    def write(self, type, **data):
        record = {"type": type, "data": data, "id": self.new_id(), "timestamp": self.now()}
        return self.append({**record, "agentId": self.id} if self.id else record)

    def prompt(self, text="Fix the cart"):
        return self.write("user.message", content=text)

    def spend(self):
        self.input += 1
        if "table" in self.counts_in:
            with closing(sqlite3.connect(self.home / ".copilot/session-store.db")) as db, db:
                db.execute(_TABLE)
                row = self.session, self.id, MODEL, self.input, self.now()
                db.execute(
                    "INSERT INTO assistant_usage_events VALUES (NULL, ?, ?, ?, ?, 25, 100, 0, '', ?)", row
                )
        if "log" in self.counts_in:
            usage = {"model": MODEL, "inputTokens": self.input, "outputTokens": 25, "cacheReadTokens": 100}
            self.write(
                "session.usage_record", usage={**usage, "accounting": {"sourceSessionId": self.session}}
            )
        return self

    def say(self, text, **data):
        counts = {"outputTokens": 25} if "message" in self.counts_in else {}
        self.write("assistant.turn_start").spend()
        return self.write("assistant.message", model=MODEL, content=text, **counts, **data)

    def reply(self, text="Done.", **data):
        return self.say(text, **data).write("assistant.turn_end")

    def call(self, name="bash", arguments=None, id=None):
        self.calling = id or self.new_id()
        request = {"toolCallId": self.calling, "name": name, "arguments": arguments or {"command": "make"}}
        return self.say("", toolRequests=[request])

    def result(self, output="ok", diff="", **data):
        data = {"success": True, "result": {"content": output, "detailedContent": diff}, **data}
        return self.write("tool.execution_complete", toolCallId=self.calling, **data).write(
            "assistant.turn_end"
        )

    def ask(self, call=None):
        return self.write(
            "permission.requested", requestId="r", permissionRequest={"toolCallId": call or self.calling}
        )

    def answer(self, kind):
        return self.write("permission.completed", requestId="r", result={"kind": kind})

    def spawn(self, id, task="Look around"):
        self.call("task", {"prompt": task})
        child = Chat(self.path, self.clock, self.step)
        vars(child).update(vars(self), id=id)
        child.write("subagent.started", toolCallId=self.calling, agentName="explore", agentDescription=task)
        return child.prompt(task)

    def fork(self, id):
        fork = Chat.root(self.home, id, self.clock[0])
        for line in self.path.read_text().splitlines()[1:]:
            fork.append(json.loads(line))
        return fork

    def name(self, text):
        self.path.with_name("workspace.yaml").write_text(f"name: {json.dumps(text)}\nuser_named: true\n")
        return self

    def todos(self, *items):
        with closing(sqlite3.connect(self.path.with_name("session.db"))) as db, db:
            db.execute("CREATE TABLE todos (title, status, updated_at)")
            db.executemany("INSERT INTO todos VALUES (?, ?, ?)", [(*item, self.now()) for item in items])
        return self

    def hold(self, pid=42):
        return str(self.path.with_name(f"inuse.{pid}.hold"))


def busy_family(home):
    root = Chat.root(home).prompt("Ünïcode 日本語").call().result(shellExecution={"exitCode": 2})
    child = root.spawn("docs")
    child.spawn("deep").write("session.error", message="Too long").write("subagent.failed", error="Too long")
    child.result(success=False).reply("Found it").write("subagent.completed")
    root.result("Found it").call("view", {"path": "a.py"}).result(diff="@@ -1 +1 @@\n a\n")
    root.call("edit", {"path": "a.py", "old_str": "a", "new_str": "b"})
    root.result(diff="@@ -1 +1 @@\n-a\n+b\n", fileEdits=[{"path": f"{CWD}/a.py", "kind": "edit"}])
    root.todos(("Ship", "done")).reply(reasoningText="All is well")
    root.fork("fork").prompt("Another way").reply()
    root.name("Cart fix").prompt("Again").call().ask().answer("cancelled").write("abort")
    child.write("subagent.completed", cancelled=True)
    return root
