"""Reads a session's work from its tools' results: edits, its plan, commits and background commands."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import json

from deck.model.bodies import Patch
from deck.model.hunks import hunks_in
from deck.sources.content.patches import applies_envelope
from deck.sources.content.work import is_failure, listed_items
from deck.sources.recorder import OpenCall, Recorder
from deck.sources.records import dig, string

_SHELL_NOTICE = re.compile(
    r"\s*\[(?:IMPORTANT|SYSTEM): Background process (\S+) ([^\n(]*\(exit code (?:(\d{1,3})|[^)]*)\))"
)
_PROCESS_TOOLS = ("process", "process_manage")  # its older name, and its newer
_ENDED = ("exited", "already_exited", "killed")


def patches_in(call: OpenCall, result: Any) -> Iterator[Patch]:
    if call.name == "patch" and call.input:
        arguments = json.decode(call.input)
        if dig(arguments, "mode") == "patch":  # the result's diff runs all the files together
            yield from applies_envelope("", arguments)
        elif hunks := hunks_in(string(dig(result, "diff"))):
            yield Patch(call.path, hunks)


def returned(agent: Recorder, call: OpenCall, result: Any) -> None:
    shell = string(dig(result, "session_id"))
    if call.command:
        agent.shell_output(call.command, string(dig(result, "output")), key=call.key)
    if call.name in ("todo", "todo_list") and isinstance(todos := dig(result, "todos"), list):
        agent.plan(listed_items(todos))
    elif call.name == "terminal" and shell:
        agent.shell_started(shell, call.summary, call=call)
    elif call.name in _PROCESS_TOOLS and (status := dig(result, "status")) in _ENDED and (shell or call.memo):
        agent.shell_ended(shell or call.memo, status, failed=is_failure(dig(result, "exit_code")))


def noticed(agent: Recorder, text: str) -> None:
    if notice := _SHELL_NOTICE.match(text):
        agent.shell_ended(notice[1], notice[2], failed=is_failure(int(notice[3] or 0)))
