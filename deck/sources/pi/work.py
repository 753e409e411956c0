"""Reads an agent's work from its tools' results: edits, its plan and background commands."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field, json

from deck.model import events as e
from deck.model.bodies import Change, Patch
from deck.sources.content.patches import numbered_hunks, whole_file
from deck.sources.content.work import is_failure, listed_items
from deck.sources.pi.records import Job, Message
from deck.sources.recorder import MOST_REMEMBERED, OpenCall, Recorder
from deck.sources.records import ANYTHING, decode, dig, string

MOST_KNOWN_FILES = 4 * MOST_REMEMBERED

_CHANGES: dict[str, Change] = {"create": "add", "delete": "delete"}
_JOB_HEADING = re.compile(r"^── Job (\S+) ", re.MULTILINE)
_FOOTER = "\nWall time: "  # follows a command's own output
_EXIT_CODE = re.compile(r"^Command exited with code (\d{1,3})$", re.MULTILINE)


class Memory(Struct, array_like=True):
    known_files: set[int] = field(default_factory=set)  # of the names that it has read or changed

    def is_new(self, path: str) -> bool:
        """A `write` never says whether the file was there. Models read a file before they replace it."""
        return len(self.known_files) < MOST_KNOWN_FILES and _name_key(path) not in self.known_files


def patches_in(memory: Memory, call: OpenCall, message: Message) -> Iterator[Patch]:
    if call.name == "edit":
        details = decode(message.details, ANYTHING)
        files = dig(details, "perFileResults")
        for file in files if isinstance(files, list) else [details]:
            if not dig(file, "isError") and (patch := _edited(file, call.path)):
                yield patch
    elif call.name == "write" and call.input and memory.is_new(call.path):
        yield whole_file(call.path, string(dig(json.decode(call.input), "content")), "add")


def is_file(patch: Patch) -> bool:
    """omp also writes to addresses of its own, such as `local://PLAN.md`."""
    return "://" not in patch.path


def call_succeeded(agent: Recorder, memory: Memory, call: OpenCall, message: Message) -> None:
    if call.path and len(memory.known_files) < MOST_KNOWN_FILES:
        memory.known_files.add(_name_key(call.path))
    if call.name in ("todo", "todo_write"):
        if isinstance(phases := dig(decode(message.details, ANYTHING), "phases"), list):
            agent.plan(item for phase in phases for item in listed_items(dig(phase, "tasks")))
    elif call.name == "bash" and b'"async"' in bytes(message.details):
        job = dig(decode(message.details, ANYTHING), "async")
        if dig(job, "state") == "running" and (shell := string(dig(job, "jobId"))):
            agent.shell_started(shell, call.summary, call=call)


def jobs_reported(agent: Recorder, text: str, jobs: list[Job]) -> None:
    """A notice calls every job completed. Only the footer of a command's output shows that it failed."""
    parts = _JOB_HEADING.split(text)
    reports = dict(zip(parts[1::2], parts[2::2], strict=True))
    for job in jobs:
        if (name := job.job_id or job.id) in agent.shells:
            report = reports.get(name, "") if len(jobs) > 1 else text
            _, has_footer, footer = report.rpartition(_FOOTER)
            if has_footer and (code := _EXIT_CODE.search(footer)):
                agent.shell_ended(name, f"exit code {code[1]}", failed=is_failure(int(code[1])))
            else:
                agent.shell_ended(name, job.status, failed=job.status == "failed")


def _edited(details: Any, asked_path: str) -> Patch | None:
    hunks, change = numbered_hunks(string(dig(details, "diff"))), _CHANGES.get(string(dig(details, "op")))
    moved_to, path = string(dig(details, "move")), string(dig(details, "path")) or asked_path
    if not hunks and change:
        return whole_file(path, dig(details, "oldText" if change == "delete" else "newText"), change)
    if moved_to:  # `path` is then the new name
        return Patch(string(dig(details, "sourcePath")) or asked_path or path, hunks, moved_to=moved_to)
    return Patch(path, hunks, change or "update") if hunks else None


def _name_key(path: str) -> int:
    """Only the last part, since a file is named in many ways, and a read may add a range of lines."""
    return e.digest_of(posixpath.basename(path).partition(":")[0].encode())
