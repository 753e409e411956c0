"""Writes omp's and pi's files, entry by entry."""

import itertools
import json
import shutil
from pathlib import Path

from tests.support.claude import START, stamp
from tests.support.processes import Process

_numbers = itertools.count(1)


def file_name(session, t):
    return f"{stamp(t).replace(':', '-').replace('.', '-')}_{session}.jsonl"


def task_result(name, output="fine", status="completed"):
    opening = f'<task-result id="{name}" agent="task" status="{status}">'
    return f"{opening}\n<output>\n{output}\n</output>\n</task-result>"


class Transcript:
    """One agent's file. Each entry is `step` seconds after the last of its family.

    For a live one: `root = Transcript.root(home, start=time.time(), step=0.001).prompt()`,
    then `root.child("Docs")`.
    """

    def __init__(self, path, session, clock, step=1.0, cwd="/work/shop"):
        self.path, self.session, self.clock, self.step, self.cwd = Path(path), session, clock, step, cwd
        self.last = None
        self.path.parent.mkdir(parents=True, exist_ok=True)

    @classmethod
    def root(cls, home, session="root", start=START, step=1.0, project="shop", store=".omp/agent", **header):
        path = Path(home, store, "sessions", f"-work-{project}", file_name(session, start))
        return cls(path, session, [start], step, f"/work/{project}").title_slot().header(**header)

    @classmethod
    def of_pi(cls, home, session="root", start=START, step=1.0, project="shop", store=".pi/agent", **header):
        path = Path(home, store, "sessions", f"--work-{project}--", file_name(session, start))
        return cls(path, session, [start], step, f"/work/{project}").header(**header)

    @property
    def t(self):
        return self.clock[0]

    def append(self, record):
        with self.path.open("ab") as file:
            file.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
        return self

    def title_slot(self, title=""):
        return self.append({"type": "title", "v": 1, "title": title, "pad": " " * (200 - len(title))})

    def header(self, **fields):
        record = {"type": "session", "version": 3, "id": self.session, "timestamp": stamp(self.t)}
        return self.append({**record, "cwd": self.cwd, **fields})

    def write(self, kind, **fields):
        self.clock[0] += self.step
        before, self.last = self.last, f"{next(_numbers):08x}"
        return self.append(
            {"type": kind, "id": self.last, "parentId": before, "timestamp": stamp(self.t), **fields}
        )

    def message(self, role, content, **fields):
        made = round((self.t + self.step / 2) * 1000)
        return self.write("message", message={"role": role, "content": content, "timestamp": made, **fields})

    def prompt(self, text="Fix the cart", **fields):
        return self.message("user", [{"type": "text", "text": text}], **fields)

    def respond(self, blocks, stop, tokens=(10, 5, 100, 20), model="claude-sonnet-4-5", **fields):
        usage = dict(zip(("input", "output", "cacheRead", "cacheWrite"), tokens, strict=True))
        fields = {"provider": "anthropic", "model": model, "usage": usage, "stopReason": stop, **fields}
        return self.message("assistant", blocks, **fields)

    def reply(self, text="Done.", **options):
        return self.respond([{"type": "text", "text": text}], "stop", **options)

    def break_off(self, stop="error", why="500 Overloaded", **fields):
        return self.respond([], stop, tokens=(0, 0, 0, 0), errorMessage=why, **fields)

    def call(self, name="bash", arguments=None, call=None, **options):
        """Returns the call's id."""
        call, arguments = call or f"call_{next(_numbers)}", arguments or {"command": "make test"}
        self.respond(
            [{"type": "toolCall", "id": call, "name": name, "arguments": arguments}], "toolUse", **options
        )
        self.write("custom", customType="tool_execution_start", data={"toolCallId": call, "toolName": name})
        return call

    def result(self, call, text="ok", failed=False, **details):
        content = [{"type": "text", "text": text}]
        return self.message("toolResult", content, toolCallId=call, isError=failed, details=details)

    def tool(self, name="bash", arguments=None, text="ok", failed=False, **details):
        return self.result(self.call(name, arguments), text, failed, **details)

    def below(self, name, session=None):
        """A file in this agent's folder, with only its header."""
        self.clock[0] += self.step
        path = self.path.with_suffix("") / f"{name}.jsonl"
        return Transcript(path, session or name, self.clock, self.step, self.cwd).title_slot().header()

    def child(self, name, task="Check the totals", agent="task", session=None, background=True):
        """Its native id is its name, unless `session` is given. A blocking call is left to the caller."""
        if background:
            spawn = {"context": "The cart", "tasks": [{"name": name, "task": task}]}
            self.tool("task", spawn, progress=[{"id": name, "status": "pending"}])
        child = self.below(name, session).write("session_init", agent=agent, task=task)
        return child.prompt(f"Complete assignment thoroughly:\n\n{task}", attribution="agent")

    def give(self, summary="fine", **details):
        return self.tool("yield", {"data": summary}, **{"status": "success", "data": summary, **details})

    def notice(self, kind, content="", **details):
        return self.write("custom_message", customType=kind, content=content, details=details)

    def hear_from(self, name, output="fine", status="completed"):
        return self.notice(
            "async-result", task_result(name, output, status), jobs=[{"jobId": name, "type": "task"}]
        )

    def send(self, to, text, outcome="injected"):
        return self.tool(
            "hub", {"op": "send", "to": to, "message": text}, receipts=[{"to": to, "outcome": outcome}]
        )

    def receive(self, sender, text, **details):
        return self.notice(
            "irc:incoming", f"<irc>{text}</irc>", **{"from": sender, "message": text, **details}
        )

    def exit(self, kind="normal", reason="dispose"):
        return self.write("custom", customType="session_exit", data={"kind": kind, "reason": reason})

    def fork(self, session="fork"):
        self.clock[0] += self.step
        fork = Transcript(
            self.path.with_name(file_name(session, self.t)), session, self.clock, self.step, self.cwd
        )
        fork.title_slot().header(parentSession=self.session).last = self.last
        with fork.path.open("ab") as file:
            file.writelines(self.path.read_bytes().splitlines(keepends=True)[2:])
        if self.path.with_suffix("").exists():
            shutil.copytree(self.path.with_suffix(""), fork.path.with_suffix(""))
        return fork

    def process(self, **fields):
        """An omp process that has this file open, for a `Processes` table."""
        return Process(**{"arguments": ["omp"], "cwd": self.cwd, "open_files": [str(self.path)], **fields})
