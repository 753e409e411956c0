"""Reads an agent's work from its tools' results: edits, tasks, commits and background shells."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, json
from msgspec.json import Decoder

from deck.model.bodies import Change, Hunk, Patch
from deck.model.text import brief
from deck.sources.claude.records import SHELLS, Block, Record, text_of
from deck.sources.content.git_output import commit_lines
from deck.sources.content.patches import whole_file
from deck.sources.content.work import listed_items
from deck.sources.recorder import OpenCall, Recorder, remember
from deck.sources.records import ANYTHING, decode, dig, string

Tasks = dict[str, tuple[str, str]]  # each one's subject and status, by its id

_PLAN_FILE = re.compile(r"/(?:\.claude[^/]*|\.config/claude)/plans/[^/]+\.md$")
_IN_BACKGROUND = re.compile(rb'"Command running in background with ID: (\w+)')
_SHELL_ENDINGS = ("completed", "failed", "killed", "stopped")


class RecordedHunk(Struct, rename="camel"):
    old_start: int
    new_start: int
    lines: list[str]


class Edited(Struct, rename="camel"):
    file_path: str
    structured_patch: list[RecordedHunk]
    type: str = ""
    content: str = ""


class ShellEdit(Struct, rename="camel"):
    file_path: str
    hunks: list[RecordedHunk] = []
    created: bool = False
    deleted: bool = False


class ShellEdits(Struct):
    files: list[ShellEdit] = []


class Ran(Struct, rename="camel"):
    bash_edit_diff: ShellEdits | None = None
    git_operation: Any = None
    background_task_id: str | None = None


_EDITED, _RAN = Decoder(Edited), Decoder(Ran)
_NOTHING = Ran()


def is_plan_file(patch: Patch) -> bool:
    """Plan mode writes its proposal with `Write`, though it is no change to the project."""
    return _PLAN_FILE.search(patch.path) is not None


def patches_in(call: OpenCall | None, record: Record, block: Block) -> Iterator[Patch]:
    """The call is unknown when only the lines around a result are read."""
    if call is None or call.input:
        edited = decode(record.tool_use_result, _EDITED)
        if edited and edited.type == "create":  # its patch is empty
            yield whole_file(edited.file_path, edited.content, "add")
        elif edited:
            yield Patch(edited.file_path, _hunks(edited.structured_patch))
        elif call and call.name == "Write" and text_of(block.content).startswith("File created"):
            yield whole_file(call.path, string(dig(json.decode(call.input), "content")), "add")


def call_succeeded(agent: Recorder, tasks: Tasks, call: OpenCall, record: Record, block: Block) -> None:
    if call.name in SHELLS:
        _shell_returned(agent, call, record, block)
    elif call.name == "TodoWrite":
        agent.plan(json.decode(call.memo))
    elif call.name in ("TaskCreate", "TaskUpdate"):
        _task_changed(agent, tasks, call, decode(record.tool_use_result, ANYTHING))
    elif call.name in ("KillShell", "KillBash", "BashOutput"):  # in releases that send no notice
        result = decode(record.tool_use_result, ANYTHING)
        if shell := string(dig(result, "shell_id") or dig(result, "shellId")):
            task_ended(agent, shell, string(dig(result, "status")) or "killed")


def memo_of(name: str, arguments: Any) -> str:
    """What a plan tool's result may not repeat."""
    if name == "TodoWrite":
        return json.encode(listed_items(dig(arguments, "todos"))).decode()
    return brief(string(dig(arguments, "subject")))


def task_ended(agent: Recorder, task: str, status: str, summary: str = "") -> None:
    if status in _SHELL_ENDINGS:
        agent.shell_ended(task, summary or status, failed=status == "failed")


def _shell_returned(agent: Recorder, call: OpenCall, record: Record, block: Block) -> None:
    if started := _IN_BACKGROUND.match(block.content):
        agent.shell_started(started[1].decode(), call.summary, call=call)
    elif (ran := decode(record.tool_use_result, _RAN)) and ran != _NOTHING:
        agent.changed(_shell_edits(ran), key=call.key, call=call)
        if ran.background_task_id:  # it timed out, or the user sent it there
            agent.shell_started(ran.background_task_id, call.summary, call=call)
        commit, request = dig(ran.git_operation, "commit"), dig(ran.git_operation, "pr")
        if sha := string(dig(commit, "sha")):
            lines = commit_lines(text_of(block.content))
            subject = next((line.subject for line in lines if line.sha[:7] == sha[:7]), "")
            amends = dig(commit, "kind") == "amended"
            agent.committed(sha, subject, branch=string(dig(commit, "branch")), amends=amends)
        if dig(request, "action") == "created" and (url := string(dig(request, "url"))):
            agent.pull_request(url, key=call.key)


def _shell_edits(ran: Ran) -> Iterator[Patch]:
    for file in ran.bash_edit_diff.files if ran.bash_edit_diff else ():
        change: Change = "add" if file.created else "delete" if file.deleted else "update"
        yield Patch(file.file_path, _hunks(file.hunks), change, partial=not file.hunks)


def _task_changed(agent: Recorder, tasks: Tasks, call: OpenCall, result: Any) -> None:
    task = string(dig(result, "taskId"))
    if created := string(dig(result, "task", "id")):
        remember(tasks, created, (call.memo, "pending"))
    elif dig(result, "success") is True and task in tasks:
        subject, status = tasks[task]
        tasks[task] = call.memo or subject, brief(string(dig(result, "statusChange", "to"))) or status
    else:
        return
    agent.plan(tasks.values())


def _hunks(hunks: list[RecordedHunk]) -> tuple[Hunk, ...]:
    """Without the line that tells of a missing line break."""
    return tuple(
        Hunk(tuple([line for line in hunk.lines if line[:1] != "\\"]), hunk.old_start, hunk.new_start)
        for hunk in hunks
    )
