"""Writes Codex's files, record by record.

root = Rollout.root(home, start=time.time()).turn("Fix it")
child = root.spawn("helper")
child.run("make test")
hold(processes, 40, root, child)
"""

import itertools
import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.claude import START, stamp
from tests.support.processes import Process

MODEL = "gpt-5.4"
_numbers = itertools.count()


def uuid7(t):
    time = f"{round(t * 1000):012x}"
    return f"{time[:8]}-{time[8:]}-7000-8000-{next(_numbers):012x}"


def usage(input=0, output=0, cached=0, written=0):
    """`input` includes the cached and written tokens, as Codex counts it."""
    return {
        "input_tokens": input,
        "cached_input_tokens": cached,
        "cache_write_input_tokens": written,
        "output_tokens": output,
    }


class Rollout:
    """One thread's file. Each record is `step` seconds after the last of its family.

    A `legacy` file has no ordinals, usage records, items or numbered history.
    """

    def __init__(self, home, clock, *, thread=None, legacy=False, step=1.0, suffix="", **meta):
        self.home, self.clock, self.legacy, self.step = Path(home), clock, legacy, step
        self.id = thread or uuid7(self.t)
        self.meta = {"id": self.id, "session_id": self.id, "timestamp": stamp(self.t), "cwd": "/work/shop"}
        self.meta |= {"cli_version": "0.177.4", "model_provider": "openai", "originator": "codex-tui"}
        self.meta |= {"source": "cli", **meta}
        self.name = meta.get("agent_path") or "/root"
        made = stamp(self.t)[:19]
        name = f"rollout-{made.replace(':', '-')}-{self.id}{suffix}.jsonl"
        self.path = self.home / ".codex/sessions" / made[:10].replace("-", "/") / name
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.records, self.sequence, self.total = [], 0, usage()
        self.write("session_meta", self.meta)

    @classmethod
    def root(cls, home, start=START, **options):
        return cls(home, [start], **options)

    @property
    def t(self):
        return self.clock[0]

    def write(self, kind, payload, step=None, **fields):
        self.clock[0] += self.step if step is None else step
        record = {"timestamp": stamp(self.t), "type": kind, "payload": payload}
        if not self.legacy:
            record |= {"ordinal": len(self.records), **fields}
        self.records.append(record)
        with self.path.open("a") as file:
            file.write(json.dumps(record, separators=(",", ":")) + "\n")
        return self

    def event(self, kind, **fields):
        return self.write("event_msg", {"type": kind, **fields})

    def completed(self, kind, /, **fields):
        return self if self.legacy else self.event("item_completed", item={"type": kind, **fields})

    def item(self, kind, *, by_model=False, **fields):
        position = {
            "history_sequence": self.sequence + 1,
            "sampled_through_sequence": self.sequence * by_model,
        }
        self.sequence += 1
        return self.write("response_item", {"type": kind, **fields}, metadata=position)

    # Turns

    def turn(self, prompt=None, model=MODEL, **context):
        turn = uuid7(self.t + self.step)
        self.event("task_started", turn_id=turn, model_context_window=258_400)
        context = {"turn_id": turn, "model": model, "sandbox_policy": {"type": "workspace-write"}, **context}
        self.write("turn_context", context)
        return self.prompt(prompt) if prompt else self

    def inject(self, text):
        return self.item("message", role="user", content=[{"type": "input_text", "text": text}])

    def prompt(self, text, **fields):
        self.inject(text)
        if self.legacy:
            return self.event("user_message", message=text, **fields)
        return self.completed("UserMessage", content=[{"type": "text", "text": text}], **fields)

    def say(self, text):
        content = [{"type": "output_text", "text": text}]
        return self.item("message", by_model=True, role="assistant", content=content)

    def spend(self, *counts, model=MODEL):
        step = usage(*counts)
        self.total = {name: self.total[name] + step[name] for name in step}
        if not self.legacy:
            response = f"resp_{len(self.records)}"
            self.write("token_usage_record", {"response_id": response, "model": model, "usage": step})
        return self.event("token_count", info={"total_token_usage": self.total, "last_token_usage": step})

    def finish(self, text="Done."):
        return self.say(text).event("task_complete", last_agent_message=text)

    def fail(self, message, kind="other"):
        return self.event("task_complete", error={"message": message, "codex_error_info": kind})

    def abort(self):
        return self.event("turn_aborted", reason="interrupted")

    # Tools. Each call gives its id

    def call(self, name, **arguments):
        call = f"call_{len(self.records)}"
        self.item("function_call", by_model=True, name=name, call_id=call, arguments=json.dumps(arguments))
        return call

    def script(self, code):
        call = f"call_{len(self.records)}"
        self.item("custom_tool_call", by_model=True, name="exec", call_id=call, input=code)
        return call

    def run(self, command, **options):
        return self.script(f"text(await tools.exec_command({json.dumps({'cmd': command, **options})}))")

    def output(self, call, *parts):
        texts = [part if isinstance(part, str) else json.dumps(part) for part in parts]
        output = texts[0] if len(texts) == 1 else [{"type": "input_text", "text": text} for text in texts]
        return self.item("function_call_output", call_id=call, output=output)

    def ran(self, call, text="", code=0):
        return self.output(call, "Script completed\nOutput:\n", {"exit_code": code, "output": text})

    # Other agents

    def child(self, path=None, **meta):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": self.id, "agent_path": path}}}
        meta = {"session_id": self.meta["session_id"], "source": source, "agent_path": path, **meta}
        return Rollout(self.home, self.clock, legacy=self.legacy, step=self.step, **meta)

    def spawn(self, name, task="Do your part.", *, fork=False, encrypted=False):
        """A second-generation child, in its first turn and holding its task."""
        call, meta = self.call("spawn_agent", task_name=name, message=task), {}
        if fork:
            meta = {"forked_from_id": self.id, "subagent_history_start_ordinal": len(self.records) + 1}
        child = self.child(f"{self.name}/{name}", **meta)
        if fork:
            child.copy(self.records)
        self.completed(
            "SubAgentActivity", id=call, kind="started", agent_thread_id=child.id, agent_path=child.name
        )
        self.output(call, {"task_name": child.name})
        return child.turn().mail(self, "NEW_TASK", task, encrypted=encrypted)

    def send(self, to, text):
        call = self.call("send_message", target=to.name, message=text)
        self.completed(
            "SubAgentActivity", id=call, kind="interacted", agent_thread_id=to.id, agent_path=to.name
        )
        return self.output(call, "")

    def mail(self, author, kind, text, *, encrypted=False):
        head = f"Message Type: {kind}\nTask name: {self.name}\nSender: {author.name}\nPayload:\n"
        content = [{"text": head}, {"encrypted_content": text}] if encrypted else [{"text": head + text}]
        return self.item("agent_message", author=author.name, recipient=self.name, content=content)

    def copy(self, records):
        for record in records:
            self.write(record["type"], record["payload"], step=0.001)
        return self

    def fork(self, records=None):
        """A user's fork, as before ordinals: a root that opens with a copy."""
        self.clock[0] += 10
        fork = Rollout(self.home, self.clock, legacy=True, step=self.step, forked_from_id=self.id)
        fork.total = self.total
        self.clock[0] += 0.001
        fork.copy(self.records if records is None else records)
        self.clock[0] += 5
        return fork

    # Beside the rollout

    def entitle(self, title):
        with (self.home / ".codex/session_index.jsonl").open("a") as file:
            file.write(json.dumps({"id": self.id, "thread_name": title, "updated_at": stamp(self.t)}) + "\n")

    def queue(self, *prompts):
        """Replace the queue with these (client id, text) pairs."""
        with closing(sqlite3.connect(self.home / ".codex/queue_1.sqlite")) as store, store:
            store.execute(
                "CREATE TABLE IF NOT EXISTS queued_items (id, thread_id, payload_json, created_at_ms)"
            )
            store.execute("DELETE FROM queued_items")
            for client, text in prompts:
                payload = json.dumps({"UserInput": {"content": [{"text": text}], "client_id": client}})
                row = uuid7(self.t), self.id, payload, int(self.t * 1000)
                store.execute("INSERT INTO queued_items VALUES (?, ?, ?, ?)", row)

    def lock_file(self):
        """Made, but not locked: a benchmark that wants a living thread must `flock` it."""
        path = self.home / ".codex/thread-writer-locks" / f"{self.id}.lock"
        path.parent.mkdir(exist_ok=True)
        path.touch()
        return path


def hold(processes, pid, *rollouts, arguments=("codex",), **process):
    """Put a process in the fake table that has these threads loaded."""
    locks = [rollout.lock_file() for rollout in rollouts]
    processes[pid] = Process(
        list(arguments),
        open_files=[str(path) for path in (*locks, *(rollout.path for rollout in rollouts))],
        locks=[(lock.stat().st_dev, lock.stat().st_ino) for lock in locks],
        **process,
    )
