"""Writes OpenCode's stores as it does.

store = Store(home)
root = store.session().prompt("Add retries")
call, child = root.task("Find callers")  # `child` is in a model request, and `root` waits for it
child.answer("Three of them")
root.returned(call, "Three of them")
"""

import json
import sqlite3
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count

from tests.support.processes import Process

MODEL = "claude-sonnet-4-5"
PROJECT = "/work/shop"
REJECTED = "The user rejected permission to use this specific tool call"

_ROWS = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS credential (id TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS session (
    id TEXT PRIMARY KEY, parent_id TEXT, directory TEXT, title TEXT, version TEXT,
    time_created INTEGER, time_updated INTEGER, project_id TEXT DEFAULT 'project');
CREATE TABLE IF NOT EXISTS message (
    id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, time_updated INTEGER, data TEXT);
CREATE TABLE IF NOT EXISTS part (
    id TEXT PRIMARY KEY, message_id TEXT, session_id TEXT,
    time_created INTEGER, time_updated INTEGER, data TEXT);
CREATE INDEX IF NOT EXISTS messages_in_order ON message (session_id, time_created, id);
CREATE INDEX IF NOT EXISTS parts_in_order ON part (message_id, id);
CREATE INDEX IF NOT EXISTS parts_by_session ON part (session_id);
"""
_LOG = """
CREATE TABLE IF NOT EXISTS event (id TEXT PRIMARY KEY, aggregate_id TEXT, seq INTEGER, type TEXT, data TEXT);
CREATE UNIQUE INDEX IF NOT EXISTS events_in_order ON event (aggregate_id, seq);
"""
_numbers = count(1)


def usage(input=10, output=5, reasoning=0, read=0, write=0):
    counts = {"input": input, "output": output, "reasoning": reasoning}
    return counts | {"total": sum(counts.values()) + read + write, "cache": {"read": read, "write": write}}


class Store:
    """`form` is "log" (today's database), "rows" (one without events) or "json" (the older store).

    With `start`, time begins there and moves 10 ms a write. Without, it is the real time.
    """

    _last_step = 0

    def __init__(self, home, form="log", *, start=None, name="opencode.db", folder=None):
        self.folder = folder or home / ".local/share/opencode"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.form, self.path = form, self.folder / name
        self._real, self._ms = start is None, int((start or 0) * 1000)
        self.after_write = lambda: None
        if form != "json":
            self.db = sqlite3.connect(self.path, isolation_level=None)
            self.db.executescript(_ROWS + _LOG * (form == "log"))

    def now(self):
        self._ms = max(int(time.time() * 1000), self._ms) if self._real else self._ms + 10
        return self._ms

    def tick(self):
        """Two steps of one millisecond that spend alike would be taken for an original and its copy."""
        if self._real:
            Store._last_step = self._ms = max(self.now(), Store._last_step + 1)

    def wait(self, seconds):
        self._ms += int(seconds * 1000)

    def name(self, kind):
        return f"{kind}_{self._ms:012x}{next(_numbers):08x}"

    def session(self, title="New session - 2026-01-01T00:00:00.000Z", *, parent=None, cwd=PROJECT, id=None):
        return Session(self, id or self.name("ses"), title, parent, cwd)

    def process(self, *arguments, started, cwd=PROJECT, **others):
        """For a fake process table."""
        files = [str(self.path), f"{self.path}-wal"] if self.form != "json" else []
        return Process(["/usr/bin/opencode", *arguments], started, cwd=cwd, open_files=files, **others)

    def log(self, run, message, at=None):
        stamp = datetime.fromtimestamp(at or self.now() / 1000, UTC).isoformat(timespec="milliseconds")
        (self.folder / "log").mkdir(exist_ok=True)
        with (self.folder / "log/opencode.log").open("a") as file:
            file.write(f"timestamp={stamp[:-6]}Z level=INFO run={run} message={message}\n")

    def close(self):
        if self.form != "json":
            self.db.close()

    @contextmanager
    def transaction(self):
        """Around many writes, it makes them quick."""
        outermost = self.form != "json" and not self.db.in_transaction
        if outermost:
            self.db.execute("BEGIN")
        yield
        if outermost:
            self.db.execute("COMMIT")
        if outermost or self.form == "json":
            self.after_write()

    def event(self, session, kind, data):
        if self.form == "log":
            self.db.execute(
                "INSERT INTO event SELECT ?1, ?2, coalesce(max(seq) + 1, 0), ?3, ?4"
                " FROM event WHERE aggregate_id = ?2",
                [self.name("evt"), session, f"{kind}.1", json.dumps({"sessionID": session} | data)],
            )

    def put(self, table, folder, record, row, kind, change):
        with self.transaction():
            if self.form == "json":
                path = self.folder / "storage" / table / folder / f"{record['id']}.json"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(record, indent=2))
                return
            updates = ", ".join(f"{name} = excluded.{name}" for name in row if name != "time_created")
            self.db.execute(
                f"INSERT INTO {table} (id, {', '.join(row)}) VALUES (?{', ?' * len(row)})"
                f" ON CONFLICT DO UPDATE SET {updates}",
                [record["id"], *row.values()],
            )
            self.event(record.get("sessionID", record["id"]), kind, change)


class Session:
    def __init__(self, store, id, title, parent, cwd):
        self.store, self.id, self.asked, self.step = store, id, None, None
        self.info = {"id": id, "directory": cwd, "version": "1.19.5", "time": {"created": store.now()}}
        self.info |= {"parentID": parent.id} if parent else {}
        self.rename(title, "session.created")

    def rename(self, title, kind="session.updated"):
        info = self.info
        info["title"], info["time"]["updated"] = title, self.store.now()
        row = {name: info[name] for name in ("directory", "title", "version")}
        row |= {"parent_id": info.get("parentID")} | {f"time_{name}": t for name, t in info["time"].items()}
        self.store.put("session", "project", info, row, kind, {"info": info})

    def message(self, message):
        """Writes a new message, or a new version of one."""
        message.setdefault("time", {"created": self.store.now()})
        message |= {"id": message.get("id") or self.store.name("msg"), "sessionID": self.id}
        row = self._row(message, message["time"]["created"])
        self.store.put("message", self.id, message, row, "message.updated", {"info": message})
        return message

    def part(self, message, part):
        now = self.store.now()
        part |= {"id": part.get("id") or self.store.name("prt"), "sessionID": self.id}
        part.setdefault("messageID", message["id"])
        row = self._row(part, now) | {"message_id": part["messageID"]}
        self.store.put(
            "part", part["messageID"], part, row, "message.part.updated", {"part": part, "time": now}
        )
        return part

    def _row(self, record, created):
        data = json.dumps({k: v for k, v in record.items() if k not in ("id", "sessionID", "messageID")})
        return {
            "session_id": self.id,
            "time_created": created,
            "time_updated": self.store.now(),
            "data": data,
        }

    def prompt(self, text="Get going", **fields):
        self.asked = self.message({"role": "user"})
        self.part(self.asked, {"type": "text", "text": text} | fields)
        return self

    def request(self, model=MODEL, **fields):
        """Opens a step. The model has not answered yet."""
        self.store.tick()
        about = {
            "role": "assistant",
            "parentID": self.asked["id"],
            "modelID": model,
            "providerID": "anthropic",
        }
        self.step, self._streaming = self.message(about | {"tokens": usage(0, 0)} | fields), False
        return self

    def _stream(self):
        if self.step is None or "completed" in self.step["time"]:
            self.request()
        if not self._streaming:
            self._streaming = True
            self.part(self.step, {"type": "step-start"})

    def say(self, text):
        self._stream()
        part = self.part(self.step, {"type": "text", "text": "", "time": {"start": self.store.now()}})
        part["time"]["end"] = self.store.now()
        self.part(self.step, part | {"text": text})
        return self

    def call(self, tool="bash", metadata=None, **arguments):
        """Starts a tool. Without `metadata` it has reported nothing, as at a permission prompt."""
        self._stream()
        part = self.part(
            self.step, {"type": "tool", "tool": tool, "state": {"status": "pending", "input": {}}}
        )
        part["state"] = {"status": "running", "input": arguments, "time": {"start": self.store.now()}}
        return self.progress(part, metadata)

    def progress(self, call, metadata):
        call["state"] |= {} if metadata is None else {"metadata": metadata}
        return self.part(self.step, call)

    def result(self, call, output="ok", *, error=None, **metadata):
        state = call["state"]
        state |= {"status": "error", "error": error} if error else {"status": "completed", "output": output}
        state["time"]["end"] = self.store.now()
        self.progress(call, state.get("metadata", {}) | metadata)
        return self

    def finish(self, reason="tool-calls", tokens=None):
        self._stream()
        tokens = tokens or usage()
        self.part(self.step, {"type": "step-finish", "reason": reason, "tokens": tokens})
        self.message(self.step | {"finish": reason, "tokens": tokens})
        return self.close(finish=reason, tokens=tokens)

    def close(self, **fields):
        self.step["time"]["completed"] = self.store.now()
        self.step = self.message(self.step | fields)
        return self

    def fail(self, name, message=""):
        return self.close(error={"name": name, "data": {"message": message}})

    def answer(self, text="Done", tokens=None):
        return self.say(text).finish("stop", tokens)

    def task(self, description="Look around", *, kind="general", child=None, prompt=None):
        """Spawns a child, or continues one. Returns the call and the child."""
        arguments = {"description": description, "prompt": prompt or description, "subagent_type": kind}
        call = self.call("task", **arguments, **({"task_id": child.id} if child else {}))
        title = f"{description} (@{kind} subagent)"
        child = child or self.store.session(title, parent=self, cwd=self.info["directory"])
        self.progress(call, {"sessionId": child.id})
        return call, child.prompt(arguments["prompt"]).request()

    def returned(self, call, text, state="completed"):
        return self.result(call, wrapped(call["state"]["metadata"]["sessionId"], text, state))

    def remove(self, message):
        with self.store.transaction():
            self.store.db.execute("DELETE FROM part WHERE message_id = ?", [message["id"]])
            self.store.db.execute("DELETE FROM message WHERE id = ?", [message["id"]])
            self.store.event(self.id, "message.removed", {"messageID": message["id"]})

    def delete(self):
        owners = {"part": "session_id", "message": "session_id", "session": "id"}
        with self.store.transaction():
            for table, column in (
                owners | ({"event": "aggregate_id"} if self.store.form == "log" else {})
            ).items():
                self.store.db.execute(f"DELETE FROM {table} WHERE {column} = ?", [self.id])


def wrapped(child, text, state="completed"):
    return f'<task id="{child}" state="{state}">\n<task_result>\n{text}\n</task_result>\n</task>'
