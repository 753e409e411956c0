"""Makes patches out of the ways in which engines record an edit."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from deck.model.bodies import Change, Hunk, Patch
from deck.model.hunks import hunks_in, lines_of
from deck.sources.records import dig, string

PatchReader = Callable[[str, Any], Iterable[Patch]]  # given a call's path and its input

MOST_COMPARED_LINES = 1000  # difflib's time can grow with the square of this

_REPLACE_ALL = ("replace_all", "replaceAll", "all")
_NUMBERED_LINE = re.compile(r"([ +-]) *(\d{1,9})[| ](.*)")
_ENVELOPE_FILE = re.compile(
    r"^\*\*\* (Add|Update|Delete) File: (.+)\n?(?:\*\*\* Move to: (.+))?", re.MULTILINE
)


def replaces(old: str, new: str) -> PatchReader:
    """For a tool whose arguments `old` and `new` hold text. It may take a list of them, as `edits`."""

    def read(path: str, arguments: Any) -> list[Patch]:
        edits = dig(arguments, "edits")
        edits = edits if isinstance(edits, list) else [arguments]
        pairs = [(dig(one, old), dig(one, new)) for one in edits]
        hunks = tuple(_compared(string(before), string(after)) for before, after in pairs if before or after)
        # The input does not say how many places there were.
        everywhere = any(dig(one, flag) is True for one in edits for flag in _REPLACE_ALL)
        return [Patch(path, hunks, partial=everywhere)] if path and hunks else []

    return read


def writes(content: str) -> PatchReader:
    """For a tool whose argument `content` holds a whole file."""

    def read(path: str, arguments: Any) -> list[Patch]:
        text = dig(arguments, content)
        return [whole_file(path, text, "write")] if path and isinstance(text, str) else []

    return read


def unrecorded(path: str, arguments: Any) -> list[Patch]:
    """For a tool that changes a file in a way that is no diff of its lines."""
    return [Patch(path, (), partial=True)]


def applies_envelope(path: str, arguments: Any) -> Iterator[Patch]:
    """For `apply_patch`, whose input runs from `*** Begin Patch` to `*** End Patch`."""
    parts = _ENVELOPE_FILE.split(envelope_in(arguments).partition("\n*** End Patch")[0])
    for verb, name, moved_to, diff in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
        hunks = hunks_in("@@\n" + diff.removeprefix("\n"))  # its first hunk may lack a header
        if verb == "Add":
            yield Patch(name, tuple(Hunk(hunk.lines, 0, 1) for hunk in hunks), "add")
        elif verb == "Delete":
            yield Patch(name, hunks, "delete", partial=not hunks)
        else:
            yield Patch(name, hunks, moved_to=moved_to or "")


def envelope_in(arguments: Any) -> str:
    """The input itself, or the argument or word of a command that holds the patch."""
    if isinstance(arguments, dict):
        arguments = arguments.get("command") or list(arguments.values())
    texts = map(string, arguments if isinstance(arguments, list) else [arguments])
    return next((text for text in texts if "*** Begin Patch" in text), "")


def whole_file(path: str, content: object, change: Change) -> Patch:
    """Without its text, a patch that says so."""
    if not isinstance(content, str):
        return Patch(path, (), change, partial=True)
    sign, old_start, new_start = ("-", 1, 0) if change == "delete" else ("+", 0, 1)
    lines = tuple(sign + line for line in lines_of(content))
    return Patch(path, (Hunk(lines, old_start, new_start),) if lines else (), change)


def numbered_hunks(diff: str) -> tuple[Hunk, ...]:
    """Of lines such as `-12|old` and `+12 new`. An added line bears its new number, any other its old one."""
    found: list[tuple[list[str], int, int]] = []
    growth, expected = 0, None
    for match in filter(None, map(_NUMBERED_LINE.match, lines_of(diff))):
        sign, number = match[1], int(match[2])
        old = number - growth if sign == "+" else number
        if old != expected:
            found.append(([], old, old + growth))
        found[-1][0].append(sign + match[3])
        growth += {"+": 1, "-": -1, " ": 0}[sign]
        expected = old if sign == "+" else old + 1
    return tuple(Hunk(tuple(lines), old_start, new_start) for lines, old_start, new_start in found)


def _compared(old: str, new: str) -> Hunk:
    from difflib import SequenceMatcher

    before, after = lines_of(old), lines_of(new)
    if len(before) + len(after) > MOST_COMPARED_LINES:
        return Hunk((*(f"-{line}" for line in before), *(f"+{line}" for line in after)))
    lines: list[str] = []
    for operation, old_from, old_to, new_from, new_to in SequenceMatcher(None, before, after).get_opcodes():
        if operation == "equal":
            lines += (f" {line}" for line in before[old_from:old_to])
        else:
            lines += (f"-{line}" for line in before[old_from:old_to])
            lines += (f"+{line}" for line in after[new_from:new_to])
    return Hunk(tuple(lines))
