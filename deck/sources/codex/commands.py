"""What a tool call really runs. In code mode the call is JavaScript, and the command is inside it."""

import re
from typing import Any

from deck.model.text import brief
from deck.sources.codex.records import ANYTHING, Item, json_in
from deck.sources.records import decode, summarise_input

_SCRIPT_LIMIT = 20_000
_MOST_STEPS = 8
_TOOL = re.compile(r"\btools\.(\w+)\s*\(")
_LITERAL = r"""("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`)"""
_COMMAND = re.compile(rf"""\b(?:cmd|command)["']?\s*[:=]\s*{_LITERAL}""", re.DOTALL)
_SUBJECT = re.compile(rf"(?:^|:)\s*{_LITERAL}", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ((?:(?!\\n)[^\n])+)")
_SHELLS = ("bash", "zsh", "sh", "dash", "fish")


def input_of(item: Item) -> Any:
    raw = item.arguments if len(item.arguments) else item.input if len(item.input) else item.action
    value = decode(raw, ANYTHING) if len(raw) else None
    return (json_in(value) or value) if isinstance(value, str) and len(item.arguments) else value


def describe(name: str, arguments: Any) -> tuple[str, str]:
    """The tool's name and a summary, as the user would know them."""
    if isinstance(arguments, str):
        if name == "exec":
            return _in_script(arguments[:_SCRIPT_LIMIT])
        return name, summarise_input(_patched_files(arguments) or arguments)
    if isinstance(arguments, dict):
        if isinstance(arguments.get("command"), list):
            return name, command_line(arguments["command"])
        if name.startswith("request_user_input"):
            return name, summarise_input(arguments.get("questions") or arguments)
    return name, summarise_input(arguments)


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
            subjects.append(_ESCAPE.sub(_unescaped, found[1][1:-1]))
    # A command that the script computes cannot be known, so then the script itself is shown.
    summary = "; ".join(dict.fromkeys(filter(None, subjects))) or script
    return brief(names[0]) if len(set(names)) == 1 else "exec", summarise_input(summary)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)


def _patched_files(patch: str) -> str:
    return ", ".join(_PATCHED.findall(patch[:_SCRIPT_LIMIT]))
