"""Writes Cline's sessions. Each response is 10 tokens of input, 100 cached, and 25 of output."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from tests.support.claude import START

METRICS = {"inputTokens": 110, "outputTokens": 25, "cacheReadTokens": 100, "cacheWriteTokens": 0, "cost": 0.5}
COLUMNS = "session_id, parent_session_id, agent_id, parent_agent_id, status, started_at, ended_at"


class Chat:
    def __init__(self, folder, name, clock, step):
        self.folder, self.name, self.clock, self.step, self.messages = folder, name, clock, step, []
        self.path = folder / f"{name}.messages.json"
        folder.mkdir(parents=True, exist_ok=True)

    @classmethod
    def root(cls, home, id="root", start=START, step=1.0):
        return cls(home / ".cline/data/sessions" / id, id, [start], step)

    def now(self):
        self.clock[0] += self.step
        return datetime.fromtimestamp(self.clock[0], UTC).isoformat()

    def write(self, role, *content, **fields):
        saved, id = self.now(), f"msg_{len(self.messages)}"
        self.messages.append(
            {"id": id, "role": role, "content": content, "ts": self.clock[0] * 1000, **fields}
        )
        self.path.write_text(json.dumps({"version": 1, "updated_at": saved, "messages": self.messages}))
        return self

    def prompt(self, text="Fix the cart"):
        return self.write("user", {"type": "text", "text": f'<user_input mode="act">{text}</user_input>'})

    def reply(self, text="Done.", *blocks, metrics=METRICS):
        model = {"id": "house-model", "provider": "cline"}
        return self.write(
            "assistant", {"type": "text", "text": text}, *blocks, modelInfo=model, metrics=metrics
        )

    def call(self, name="run_commands", arguments=None):
        self.calling = f"call_{len(self.messages)}"
        use = {
            "type": "tool_use",
            "id": self.calling,
            "name": name,
            "input": arguments or {"commands": ["make"]},
        }
        return self.reply("", use)

    def result(self, output="ok", **fields):
        result = {"type": "tool_result", "tool_use_id": self.calling, "content": [{"result": output}]}
        return self.write("user", {**result, **fields})

    def spawn(self, name, task="Look around"):
        self.call("spawn_agent", {"task": task})
        return Chat(self.folder, name, self.clock, self.step).prompt(task)

    def manifest(self, status="running", **fields):
        started = datetime.fromtimestamp(START, UTC).isoformat()
        known = {
            "session_id": self.name,
            "pid": 42,
            "status": status,
            "cwd": "/work/shop",
            "started_at": started,
        }
        (self.folder / f"{self.name}.json").write_text(
            json.dumps({**known, "ended_at": self.now(), **fields})
        )
        return self

    def row(self, parent, status):
        (folder := self.folder.parent.with_name("db")).mkdir(exist_ok=True)
        root, started = (
            self.folder.name,
            datetime.fromtimestamp(self.messages[0]["ts"] / 1000, UTC).isoformat(),
        )
        with closing(sqlite3.connect(folder / "sessions.db")) as db, db:
            db.execute(f"CREATE TABLE IF NOT EXISTS sessions ({COLUMNS}, is_subagent)")
            row = f"{root}__{self.name}", root, self.name, parent, status, started, self.now()
            db.execute("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, 1)", row)
        return self


def busy_family(home):
    root = Chat.root(home).prompt("Ünïcode 日本語").call()
    root.result(content=json.dumps({"error": 'Tool "run_commands" was denied by user'}), is_error=True)
    child = root.spawn("docs")
    child.spawn("deep", "Dig").row("docs", "failed")
    child.result("It failed").reply("Found it").row("lead", "completed")
    root.result("Found it").call("editor", {"path": "/work/shop/a.py", "old_text": "a", "new_text": "b\nc"})
    root.result().reply("Done.", {"type": "thinking", "thinking": "All is well"})
    return root.manifest("cancelled", prompt="Ünïcode 日本語", metadata={"title": "Cart fix"})
