"""Writes a Hermes home: sessions, cron jobs, their ledger and the ticker's heartbeat."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.claude import START, stamp

_SUMS = "model, api_call_count, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens"
_STATE = f"""
CREATE TABLE sessions (id PRIMARY KEY, source, model_config, parent_session_id, started_at REAL,
                       ended_at REAL, end_reason, title, cwd, message_count, {_SUMS});
CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_call_id, tool_calls,
                       timestamp REAL, finish_reason);
CREATE TABLE session_model_usage (session_id, task, {_SUMS});
"""
_LEDGER = "CREATE TABLE executions (job_id, pid, process_started_at, status, claimed_at, finished_at, error)"


class Hermes:
    """Each row is a second after the last."""

    def __init__(self, folder, start=START):
        self.folder, self.t, self.jobs = Path(folder), start, []
        (self.folder / "cron").mkdir(parents=True)
        for name, schema in (("state.db", _STATE), ("cron/executions.db", _LEDGER)):
            with closing(sqlite3.connect(self.folder / name)) as connection:
                connection.executescript(f"PRAGMA journal_mode=WAL; {schema}")

    def execute(self, statement, values=(), store="state.db"):
        with closing(sqlite3.connect(self.folder / store)) as connection, connection:
            connection.execute(statement, values)
        return self

    def insert(self, table, store="state.db", **row):
        marks = ", ".join("?" * len(row))
        return self.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()], store
        )

    def session(self, name, parent=None, config=None, **row):
        self.t += 1
        self.current = name
        row = {"source": "cli", "model": "gpt-5", "model_config": json.dumps(config), **row}
        return self.insert("sessions", id=name, parent_session_id=parent, started_at=self.t, **row)

    def say(self, role, content=None, **row):
        self.t += 1
        return self.insert(
            "messages",
            **{"session_id": self.current, "role": role, "content": content, "timestamp": self.t, **row},
        )

    def call(self, name="terminal", call="c1", arguments='{"command": "make"}', **row):
        calls = [{"id": call, "type": "function", "function": {"name": name, "arguments": arguments}}]
        return self.say("assistant", tool_calls=json.dumps(calls), **row)

    def result(self, call="c1", **fields):
        return self.say("tool", json.dumps(fields), tool_call_id=call)

    def end(self, reason="cli_close"):
        self.t += 1
        return self.execute(
            "UPDATE sessions SET ended_at = ?, end_reason = ? WHERE id = ?", [self.t, reason, self.current]
        )

    def job(self, name="digest", due=START + 86_400, **fields):
        """Adds the job, or replaces it."""
        job = {
            "id": name,
            "name": name,
            "state": "scheduled",
            "created_at": stamp(START),
            "next_run_at": stamp(due),
        }
        self.jobs = [*(other for other in self.jobs if other["id"] != name), {**job, **fields}]
        (self.folder / "cron/jobs.json").write_text(json.dumps({"jobs": self.jobs}))
        return self

    def run(self, status, job="digest", **row):
        self.t += 2
        times = {
            "claimed_at": stamp(self.t - 1),
            "finished_at": None if status == "running" else stamp(self.t),
        }
        row = {"job_id": job, "status": status, "pid": 7, "process_started_at": 100, **times, **row}
        return self.insert("executions", "cron/executions.db", **row)

    def tick(self, t, success=None):
        (self.folder / "cron/ticker_heartbeat").write_text(str(t))
        (self.folder / "cron/ticker_last_success").write_text(str(success or t))
        return self
