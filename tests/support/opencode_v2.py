"""Writes OpenCode 2's store as it does, and plays its service.

store = StoreV2(home)
root = store.session_v2().prompt("Add retries")
call, child = root.subagent("Find callers")
root.returned(call, child.answer("Three of them"), "Three of them").finish().answer()
"""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue

from tests.support.opencode import MODEL, PROJECT, Store
from tests.support.processes import Process

PASSWORD = "open-sesame"

_TABLES = """
CREATE TABLE session_v2 (
    id TEXT PRIMARY KEY, project_id TEXT DEFAULT 'project', parent_id TEXT, directory TEXT, title TEXT,
    version TEXT, agent TEXT, time_created INTEGER, time_updated INTEGER, time_busy INTEGER,
    time_suspended INTEGER);
CREATE TABLE session_message (
    id TEXT PRIMARY KEY, session_id TEXT, type TEXT, seq INTEGER, time_created INTEGER, time_updated INTEGER,
    data TEXT);
CREATE UNIQUE INDEX session_messages_in_order ON session_message (session_id, seq);
CREATE TABLE session_part (message_id TEXT, ordinal INTEGER, data TEXT, PRIMARY KEY (message_id, ordinal));
CREATE TABLE session_inbox (
    id TEXT PRIMARY KEY, session_id TEXT, type TEXT, payload TEXT, enqueued_seq INTEGER,
    time_created INTEGER);
CREATE TABLE event_sequence (aggregate_id TEXT PRIMARY KEY, seq INTEGER);
CREATE TABLE project (id TEXT PRIMARY KEY, worktree TEXT, vcs TEXT);
"""


class StoreV2(Store):
    """An `upgraded` one also has the tables of version 1, which `session` writes to."""

    def __init__(self, home, *, upgraded=False, **options):
        super().__init__(home, **options)
        older = "" if upgraded else "DROP TABLE session; DROP TABLE message; DROP TABLE part;"
        self.db.executescript(_TABLES + older)
        self.state_folder = home / ".local/state/opencode"

    def session_v2(self, title=None, *, parent=None, agent=None, id=None, created=None):
        return SessionV2(self, id or self.name("ses"), title, parent, agent, created or self.now())

    def service_process(self, started):
        return self.process("serve", "--service", started=started, cwd="/")

    def client_process(self, *arguments, started, **others):
        log = [str(self.folder / "log/opencode.log")]
        return Process(["/usr/bin/opencode", *arguments], started, cwd=PROJECT, open_files=log, **others)

    def publish(self, pid, url):
        self._state("service.json", {"pid": pid, "url": url, "password": PASSWORD})

    def open_tabs(self, *sessions):
        tabs = [{"sessionID": session.id} for session in sessions]
        self._state("latest/tui/tabs.json", {"global": {"tabs": []}, "cwd": {PROJECT: {"tabs": tabs}}})

    def _state(self, name, content):
        (path := self.state_folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))


class SessionV2:
    def __init__(self, store, id, title, parent, agent, created):
        self.store, self.id, self.seq, self.step, self.step_id = store, id, 0, None, None
        self._write(
            "INSERT INTO session_v2 (id, parent_id, directory, title, version, agent, time_created,"
            " time_updated) VALUES (?1, ?2, ?3, ?4, '2.2.5', ?5, ?6, ?6)",
            [id, parent and parent.id, PROJECT, title, agent, created],
        )

    def _write(self, statement, values):
        self.seq += 1
        with self.store.transaction():
            self.store.db.execute(statement, values)
            self.store.db.execute("REPLACE INTO event_sequence VALUES (?, ?)", [self.id, self.seq])

    def rename(self, title):
        self._write("UPDATE session_v2 SET title = ? WHERE id = ?", [title, self.id])

    def row(self, kind, data, id=None):
        """Writes a new message, or rewrites one in place. Returns its id."""
        id, now = id or self.store.name("msg"), self.store.now()
        data.setdefault("time", {"created": now})
        self._write(
            "INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id)"
            " DO UPDATE SET data = excluded.data, time_updated = excluded.time_updated",
            [id, self.id, kind, self.seq, data["time"]["created"], now, json.dumps(data)],
        )
        return id

    def claim(self):
        self._write(
            "UPDATE session_v2 SET time_busy = ?1, time_suspended = ?1, time_updated = ?1 WHERE id = ?2",
            [self.store.now(), self.id],
        )

    def prompt(self, text="Get going", id=None):
        with self.store.transaction():
            self.claim()
            self.store.db.execute("DELETE FROM session_inbox WHERE id = ?", [id])
            self.row("user", {"text": text}, id)
        return self

    def enqueue(self, text):
        id = self.store.name("msg")
        self._write(
            "INSERT INTO session_inbox VALUES (?, ?, 'user', ?, ?, ?)",
            [id, self.id, json.dumps({"text": text}), self.seq, self.store.now()],
        )
        return id

    def request(self, **fields):
        self.store.tick()
        self.step = {"agent": "build", "model": {"id": MODEL, "providerID": "anthropic"}, "content": []}
        self.step |= fields
        self.step_id = self.row("assistant", self.step)
        return self

    def save(self):
        self.row("assistant", self.step, self.step_id)
        return self

    def _add(self, item):
        if self.step is None or "completed" in self.step["time"]:
            self.request()
        self.step["content"].append(item)
        self.save()
        return item

    def say(self, text, kind="text"):
        self._add({"type": kind, "text": ""})["text"] = text
        return self.save()

    def call(self, tool="shell", **arguments):
        item = self._add({"type": "tool", "name": tool, "state": {"status": "streaming", "input": ""}})
        item["state"] = {"status": "running", "input": arguments, "metadata": {}}
        item["time"] = {"created": self.store.now(), "ran": self.store.now()}
        self.save()
        return item

    def result(self, call, output="ok", *, error=None, **metadata):
        """`error` is its type and its message."""
        done = {"status": "completed", "content": [{"type": "text", "text": output}]}
        failed = error and {"status": "error", "error": {"type": error[0], "message": error[1]}}
        call["state"] |= (failed or done) | {"metadata": metadata}
        call["time"]["completed"] = self.store.now()
        return self.save()

    def finish(self, reason="tool-calls", **fields):
        """It spends 15 tokens, 2 of them on reasoning."""
        tokens = {"input": 10, "output": 3, "reasoning": 2, "cache": {"read": 0, "write": 0}}
        self.step["time"]["completed"] = self.store.now()
        self.step |= {"finish": reason, "tokens": tokens} | fields
        return self.save()

    def fail(self, kind, message):
        return self.finish("error", error={"type": kind, "message": message})

    def idle(self, outcome="succeeded", **fields):
        with self.store.transaction():
            self.row("idle", {"outcome": outcome} | fields)
            self._write("UPDATE session_v2 SET time_suspended = NULL WHERE id = ?", [self.id])
        return self

    def answer(self, text="Done"):
        return self.say(text).finish("stop").idle()

    def subagent(self, task="Look around", *, child=None):
        """Spawns a child, or continues one. Returns the call and the child, which is in a request."""
        call = self.call(
            "subagent", description=task, prompt=task, **({"sessionID": child.id} if child else {})
        )
        text = task if child else f"You are a subagent spawned by another session.\n{task}"
        child = child or self.store.session_v2(task, parent=self, agent="explore")
        return call, child.prompt(text).request()

    def returned(self, call, child, text):
        return self.result(call, wrapped(child, text), sessionID=child.id, status="completed")

    def revert(self):
        """Deletes its last step, and all that followed."""
        self._write(
            "DELETE FROM session_message WHERE session_id = ?"
            " AND seq >= (SELECT seq FROM session_message WHERE id = ?)",
            [self.id, self.step_id],
        )
        self.step = None

    def fork(self):
        fork = self.store.session_v2("A fork")
        query = "SELECT type, data FROM session_message WHERE session_id = ? ORDER BY seq"
        for kind, data in self.store.db.execute(query, [self.id]).fetchall():
            fork.row(kind, json.loads(data))
        return fork

    def delete(self):
        with self.store.transaction():
            self.store.db.execute("DELETE FROM session_message WHERE session_id = ?", [self.id])
            self.store.db.execute("DELETE FROM session_v2 WHERE id = ?", [self.id])


def wrapped(child, text):
    return f'<subagent sessionID="{child.id}" state="completed">\n{text}\n</subagent>'


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        service, login = self.server, base64.b64encode(f"opencode:{PASSWORD}".encode()).decode()
        service.requests.append(self.path)
        self.send_response(200 if self.headers["Authorization"] == f"Basic {login}" else 401)
        self.end_headers()
        if self.path == "/api/event":
            while event := service.events.get():
                self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        elif self.path == "/api/info":
            self.wfile.write(json.dumps({"pid": service.pid}).encode())
        elif self.path == "/api/session/active":
            self.wfile.write(json.dumps({"data": {one.id: {} for one in service.active}}).encode())
        else:
            self.wfile.write(json.dumps({"data": service.asks.get(self.path, [])}).encode())

    def do_POST(self):
        service = self.server
        self.rfile.read(int(self.headers["Content-Length"]))
        service.active = [one for one in service.active if self.path != f"/api/session/{one.id}/interrupt"]
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def running_service(pid):
    """Set its `active` sessions and its `asks` by path, or `tell` its stream."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as service:
        service.pid, service.url = pid, f"http://127.0.0.1:{service.server_port}"
        service.requests, service.events, service.active, service.asks = [], SimpleQueue(), [], {}
        service.tell = lambda kind, **data: service.events.put({"type": kind, "data": data})
        threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
        yield service
        service.shutdown()
        service.events.put(None)
