"""Reads tools' inputs and outputs.

In code mode a call is JavaScript, and the command is inside it. An output has no flag for failure or
refusal, and only Codex's own words in it are trusted.
"""

import re
from typing import Any

from deck.model.events import Refuser, ToolKind
from deck.model.text import brief
from deck.sources.codex.records import Item
from deck.sources.content.patches import applies_envelope, envelope_in
from deck.sources.engine import Engine, Refused, Tool
from deck.sources.records import ANYTHING, decode, dig, json_in, summarise_input

SCRIPT_LIMIT = 20_000
_MOST_STEPS = 8
_TOOL = re.compile(r"\btools\.(\w+)\s*\(")
LITERAL = r"""("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`)"""
_COMMAND = re.compile(rf"""\b(?:cmd|command)["']?\s*[:=]\s*{LITERAL}""", re.DOTALL)
_SUBJECT = re.compile(rf"(?:^|:)\s*{LITERAL}", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ((?:(?!\\n)[^\n])+)")
_SHELLS = ("bash", "zsh", "sh", "dash", "fish")

_HEAD = 400
_EXIT = re.compile(r'^(?:Process exited with code|Exit code:) (-?\d+)|(?<!\\)"exit_code": ?(-?\d+)', re.M)
_ERROR = re.compile(
    r"Script error:|\w+ failed(?::| for `)|(?:exec command|patch) rejected|apply_patch verification failed"
    r"|failed (?:to parse function arguments|in sandbox)|unsupported (?:custom tool )?call"
    r"|aborted(?: by user|$)|approval policy is|This action was rejected"
    r"|user (?:rejected|cancelled) MCP tool call"
    r"|(?:Command|Tool call) blocked by \w+ hook"
)
_REJECTED = re.compile(r'Rejected\(\\*"(.*?)\\*"\)', re.DOTALL)
_ESCAPED = re.compile(r'\\+([n"])')  # Codex prints a rejection in Rust's debug form, once or twice over
_DENIED = re.compile("Read-only file system|[Oo]peration not permitted")
_VOLATILE = re.compile(r'(?:Chunk ID|Wall time|chunk_id|wall_time_seconds|duration_seconds)[": ]+[\w.]+')
_BACKGROUND = re.compile(r'(?:running with (?:cell|session) ID |(?<!\\)"session_id": ?)(\w+)')


def input_of(item: Item) -> Any:
    raw = item.arguments if len(item.arguments) else item.input if len(item.input) else item.action
    value = decode(raw, ANYTHING) if len(raw) else None
    return (json_in(value) or value) if isinstance(value, str) and len(item.arguments) else value


def describe(name: str, arguments: Any) -> tuple[str, str]:
    """The tool's name and a summary, as the user would know them."""
    if isinstance(arguments, str):
        if name == "exec":
            return _in_script(arguments[:SCRIPT_LIMIT])
        return name, summarise_input(_patched_files(arguments) or arguments)
    if isinstance(arguments, dict):
        if name == "wait" and arguments.get("ids"):
            name = "wait_agent"  # which was first called `wait`
        if isinstance(arguments.get("command"), list):
            return name, command_line(arguments["command"])
        if name.startswith("request_user_input"):
            return name, summarise_input(arguments.get("questions") or arguments)
    return name, summarise_input(arguments)


def as_edit(item: Item, name: str, arguments: Any) -> tuple[Tool | None, str]:
    """If the call applies a patch, its tool and its first file. It may do so through a shell or a script."""
    command = dig(arguments, "command")
    if name != "apply_patch" and not (isinstance(command, list) and command[:1] == ["apply_patch"]):
        return None, ""
    first = _PATCHED.search(envelope_in(arguments), 0, SCRIPT_LIMIT)
    # In a script the patch is JavaScript text, so only the result gives it.
    tool = Tool(ToolKind.EDIT, patch=None if item.name == "exec" else applies_envelope)
    return tool, first[1] if first else ""


def command_line(command: object) -> str:
    """Without the shell that Codex wraps it in."""
    match command:
        case [str(shell), "-c" | "-lc", str(line)] if shell.rpartition("/")[2] in _SHELLS:
            return summarise_input(line)
        case ["apply_patch", str(patch)]:
            return summarise_input(_patched_files(patch))
    return summarise_input(command)


def _in_script(script: str) -> tuple[str, str]:
    _, *pieces = _TOOL.split(script, _MOST_STEPS)
    names, subjects = pieces[::2], []
    for name, rest in zip(names, pieces[1::2], strict=True):
        if name == "apply_patch":
            subjects.append(_patched_files(script))
        elif found := (
            _COMMAND.search(rest) if "command" in name else _SUBJECT.search(rest.partition(")")[0])
        ):
            subjects.append(unquoted(found[1]))
    # A command that the script computes cannot be known, so then the script itself is shown.
    summary = "; ".join(dict.fromkeys(filter(None, subjects))) or script
    return brief(names[0]) if len(set(names)) == 1 else "exec", summarise_input(summary)


def unquoted(literal: str) -> str:
    return _ESCAPE.sub(_unescaped, literal[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)


def _patched_files(patch: str) -> str:
    return ", ".join(_PATCHED.findall(patch[:SCRIPT_LIMIT]))


# Outputs


def _edges(part: str) -> str:
    """Codex's own words come before a command's, or in the oldest files, after them in JSON."""
    return f"{part[:_HEAD]}\n{part[-100:]}" if part.startswith("{") else part[:_HEAD].partition("Output:")[0]


def exited_badly(parts: list[str]) -> bool:
    return any(int(code[1] or code[2]) for part in parts if (code := _EXIT.search(_edges(part))))


def error_in(parts: list[str]) -> str:
    """What Codex said in place of the tool's own output."""
    if parts and parts[0].startswith("Script failed"):
        return parts[-1][max(parts[-1].rfind("Script error:"), 0) :]
    return parts[0] if parts and _ERROR.match(parts[0]) else ""


def refusal_in(error: str, engine: Engine) -> Refused | None:
    if rejected := _REJECTED.search(error[:4000]):
        why = _ESCAPED.sub(_unescaped, rejected[1])
        return engine.refusal_in(why) or Refused(Refuser.RULE, why)
    return engine.refusal_in(error.removeprefix("Script error:"))


def denial_in(parts: list[str]) -> str:
    """The line in which a command complains of what a sandbox does."""
    for part in parts:
        if found := _DENIED.search(part):
            start = part[max(found.start() - _HEAD, 0) : found.end()]
            return re.split(r'\n|\\n|"output": ?"', start)[-1]
    return ""


def background_id(parts: list[str], *, cells: bool = True) -> str:
    """The session in which a command runs on, or the cell in which a script does."""
    found = next(filter(None, (_BACKGROUND.search(_edges(part)) for part in parts[:2])), None)
    return found[1] if found and (cells or "cell" not in found[0]) else ""


def stable(parts: list[str]) -> bytes:
    """The output, without what differs between two runs with one result."""
    return "".join(_VOLATILE.sub("", part[:_HEAD]) + part[_HEAD:] for part in parts).encode()
