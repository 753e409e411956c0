"""Writes Antigravity's conversations."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from uuid import NAMESPACE_OID, uuid5

from google.protobuf.internal.encoder import _VarintBytes as varint

from tests.support.claude import START

SETTINGS = "The user changed setting `Model Selection` from None to Claude Sonnet 4.5 (Thinking). Go on."


def protobuf(fields):
    def encoded(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        content = value.encode() if isinstance(value, str) else protobuf(value)
        return varint(number << 3 | 2) + varint(len(content)) + content

    return b"".join(encoded(*field) for field in fields.items())


class Chat:
    def __init__(self, folder, id, clock, step):
        self.folder, self.id, self.clock, self.step, self.index = folder, id, clock, step, -1
        self.path = folder / f"brain/{id}/.system_generated/logs/transcript.jsonl"
        self.store = folder / f"conversations/{id}.db"
        self.path.parent.mkdir(parents=True, exist_ok=True)

    @classmethod
    def root(cls, home, id="root", start=START, step=1.0):
        return cls(home / ".gemini/antigravity-cli", id, [start], step)

    def write(self, type, content="", source="MODEL", **fields):
        self.clock[0] += self.step
        self.index += 1
        created = datetime.fromtimestamp(self.clock[0], UTC).isoformat()
        step = {
            "step_index": self.index,
            "source": source,
            "type": type,
            "status": "DONE",
            "created_at": created,
        }
        with self.path.open("a") as file:
            file.write(json.dumps({**step, "content": content, **fields}) + "\n")
        return self

    def prompt(self, text="Fix the cart"):
        return self.write(
            "USER_INPUT", f"<USER_REQUEST>\n{text}\n</USER_REQUEST>\n{SETTINGS}", "USER_EXPLICIT"
        )

    def reply(self, text="Done.", **fields):
        return self.write("PLANNER_RESPONSE", text, **fields)

    def call(self, name="run_command", arguments=None, *, times=1, **fields):
        args = {key: json.dumps(value) for key, value in (arguments or {"CommandLine": "make"}).items()}
        return self.reply("", tool_calls=[{"name": name, "args": args}] * times, **fields)

    def result(self, output="ok", **fields):
        return self.write("GENERIC", output, **fields)

    def spawn(self, role, task="Look around"):
        id = str(uuid5(NAMESPACE_OID, role))
        self.call("invoke_subagent", {"Subagents": [{"Prompt": task, "Role": role, "TypeName": "self"}]})
        self.write("INVOKE_SUBAGENT", json.dumps({"conversationId": id}))
        return Chat(self.folder, id, self.clock, self.step).prompt(task)

    def hear(self, sender, text):
        message = f"[Message] timestamp=now sender={sender} priority=LOW content={text}"
        return self.write("SYSTEM_MESSAGE", f"<SYSTEM_MESSAGE>\n{message}\n</SYSTEM_MESSAGE>", "SYSTEM")

    def spend(self, *, checkpoint=False):
        """10 tokens of input, 100 cached and 25 of output, for the last step."""
        usage = {1: 2 if checkpoint else 1, 2: 10, 3: 25, 5: 100, 11: f"response-of-step-{self.index}"}
        self.store.parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(self.store)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS steps (idx PRIMARY KEY, step_type, metadata)")
            db.execute("CREATE TABLE IF NOT EXISTS gen_metadata (idx PRIMARY KEY, data)")
            step = protobuf({1: {1: int(self.clock[0])}, 9: usage})
            db.execute("INSERT INTO steps VALUES (?, ?, ?)", (self.index, 23 if checkpoint else 15, step))
            if not checkpoint:
                generation = protobuf({1: {4: usage, 19: "alias", 21: "Claude Sonnet 4.5 (Thinking)"}})
                db.execute("INSERT INTO gen_metadata VALUES (?, ?)", (self.index, generation))
        return self

    def opened_in(self, workspace):
        entry = {"conversationId": self.id, "workspace": workspace, "timestamp": self.clock[0] * 1000}
        with (self.folder / "history.jsonl").open("a") as file:
            file.write(json.dumps(entry) + "\n")
        return self


def busy_family(home):
    root = Chat.root(home).prompt("Ünïcode 日本語").opened_in("/work/shop")
    root.call(arguments={"CommandLine": "make", "Cwd": "/work/shop/src"}).spend()
    root.result("user denied permission to run command: make", status="ERROR")
    root.write("CHECKPOINT", "# USER Objective:\n### Cart fix\n", "SYSTEM").spend(checkpoint=True)
    root.hear(root.spawn("Docs").reply("Found it").id, "Found it")
    edit = {"TargetFile": "/work/shop/a.py", "TargetContent": "a", "ReplacementContent": "b\nc"}
    return root.call("replace_file_content", edit).result().reply(thinking="All is well").spend()
