"""Reads a thread's work: patches, its plan, commits and commands left running."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct, field, json
from msgspec.structs import replace

from deck.model import events as e
from deck.model.bodies import Patch
from deck.model.hunks import hunks_in
from deck.model.text import brief
from deck.sources.codex import tools
from deck.sources.codex.records import Completed, EventMessage
from deck.sources.content import git_output
from deck.sources.content.patches import applies_envelope, whole_file
from deck.sources.content.work import is_failure, listed_items
from deck.sources.recorder import OpenCall, Recorder, remember
from deck.sources.records import ANYTHING, decode, dig, json_in, string

_PLAN_CALL = "tools.update_plan("
_PLAN_FIELD = re.compile(
    rf"""["']?\b(step|status)["']?\s*:\s*{tools.LITERAL}|{tools.LITERAL}|(\))""", re.DOTALL
)
_APPLIES_PATCH = re.compile(r"\s*apply_?patch\b")


class Commands(Struct, array_like=True):
    """What is needed to follow commands that outlive their calls. Codex gives each an id."""

    polls: dict[str, str] = field(default_factory=dict)  # the one that an open call asks about
    # A command's end may be written just before the output that says it is running.
    last_ended: str = ""
    last_exit_code: int | None = None


def called(agent: Recorder, commands: Commands, call_id: str, call: OpenCall, arguments: Any) -> None:
    if isinstance(arguments, str):
        if steps := _plan_in_script(arguments):
            agent.plan(steps)
    elif call.name == "update_plan":
        if isinstance(plan := dig(arguments, "plan"), list):
            agent.plan(listed_items(plan, "step"))
    elif polled := dig(arguments, "session_id"):
        remember(commands.polls, call_id, brief(str(polled)))
    elif line := _line(dig(arguments, "cmd") or dig(arguments, "command")):
        if _APPLIES_PATCH.match(line):
            call.input, call.command = json.encode(arguments), ""
        elif git_output.may_publish(line):
            call.command = line[: git_output.COMMAND_LIMIT]


def returned(agent: Recorder, commands: Commands, call_id: str, call: OpenCall, parts: list[str]) -> None:
    polled, shell = commands.polls.pop(call_id, ""), tools.background_id(parts, cells=False)
    if shell and not polled and shell not in agent.shells:
        agent.shell_started(shell, call.summary, call=call)
        if shell == commands.last_ended:
            _exited(agent, shell, commands.last_exit_code)
    elif polled in agent.shells and not shell:
        agent.shell_ended(polled, "ended")
    if call.command and parts and parts[0].startswith("{"):  # the oldest files wrap the output in JSON
        agent.shell_output(call.command, string(dig(json_in(parts[0]), "output")), key=call.key)


def command_ended(agent: Recorder, commands: Commands, record: Completed | EventMessage) -> None:
    if record.process_id:
        commands.last_ended = shell = brief(str(record.process_id))
        commands.last_exit_code = record.exit_code if isinstance(record.exit_code, int) else None
        if shell in agent.shells:
            _exited(agent, shell, commands.last_exit_code)
    if len(record.aggregated_output) and git_output.may_publish(line := _line(record.command)):
        output = string(decode(record.aggregated_output, ANYTHING))
        agent.shell_output(line, output, key=e.key_of(agent.agent))


def _exited(agent: Recorder, shell: str, exit_code: int | None) -> None:
    agent.shell_ended(shell, f"exit code {exit_code}", failed=is_failure(exit_code))


def patches_in(changes: Raw) -> Iterator[Patch]:
    files = decode(changes, ANYTHING)
    for path, change in files.items() if isinstance(files, dict) else ():
        if (kind := dig(change, "type")) in ("add", "delete"):
            yield whole_file(path, dig(change, "content"), kind)
        elif kind == "update":
            hunks = hunks_in(string(dig(change, "unified_diff")))
            yield Patch(path, hunks, moved_to=string(dig(change, "move_path")))


def asked_for(call: OpenCall) -> Iterator[Patch]:
    arguments = json.decode(call.input)
    folder = string(dig(arguments, "workdir"))
    for patch in applies_envelope("", arguments):
        moved_to = patch.moved_to and posixpath.join(folder, patch.moved_to)
        yield replace(patch, path=posixpath.join(folder, patch.path), moved_to=moved_to)


def _line(command: Any) -> str:
    """A command as it would be typed, without the shell that Codex wraps it in."""
    match command:
        case [str(), "-c" | "-lc", str(line)] | str(line):
            return line
        case [str(), *_]:
            return " ".join(f"'{word}'" if " " in word else word for word in map(string, command))
    return ""


def _plan_in_script(script: str) -> list[tuple[str, str]]:
    """The last plan that it spells out. One that the script computes cannot be known."""
    if (start := script.rfind(_PLAN_CALL)) < 0:
        return []
    found: dict[str, list[str]] = {"step": [], "status": []}
    for match in _PLAN_FIELD.finditer(script[start : start + tools.SCRIPT_LIMIT]):
        if match[4]:
            break
        if match[1]:
            found[match[1]].append(tools.unquoted(match[2]))
    steps, statuses = found["step"], found["status"]
    return list(zip(steps, statuses, strict=True)) if len(steps) == len(statuses) else []
