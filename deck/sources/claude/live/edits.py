"""Works out what an edit would do to its file, and whether a dialog's diff is that very change."""

import os
import re
from collections.abc import Sequence
from difflib import unified_diff
from typing import NamedTuple

from deck.model.bodies import Patch
from deck.model.hunks import hunks_in, lines_of
from deck.sources.claude.live.calls import Call
from deck.sources.content.patches import whole_file
from deck.sources.live.answers import read_text, without_spaces
from deck.sources.records import dig, string

EDITS = ("Edit", "MultiEdit", "Write")

_GAPS = ("...", "…", "⋮")


class Rewrite(NamedTuple):
    path: str
    before: str | None  # None for a new file
    after: str

    @property
    def patch(self) -> Patch:
        if self.before is None:
            return whole_file(self.path, self.after, "add")
        diff = unified_diff(lines_of(self.before), lines_of(self.after), lineterm="")
        return Patch(self.path, hunks_in("\n".join(diff)))

    def is_shown(self, rows: Sequence[str], *, only_end: bool) -> bool:
        """Each row must be the line that its number names, and no change may be missing."""
        before, after = ([*map(without_spaces, lines_of(text or ""))] for text in (self.before, self.after))
        shown = _numbered(rows, signed=self.before is not None)
        sides = {"-": before, "+": after}
        for sign, number, text in shown:
            if sign in sides and sides[sign][number - 1 : number] != [text]:
                return False
        if only_end:
            return bool(shown)
        changed = {(sign, number) for sign, number, _ in shown}
        old, new = (
            [line for number, line in enumerate(lines, 1) if (sign, number) not in changed]
            for sign, lines in sides.items()
        )
        return old == new


def rewrite_of(call: Call) -> Rewrite | None:
    """None if the call is no edit, or does not fit the file as it is now."""
    path = string(call.arguments.get("file_path"))
    if call.name not in EDITS or not path:
        return None
    path = os.path.join(call.cwd, path)
    if (before := read_text(path)) is None and os.path.lexists(path):
        return None
    if call.name == "Write":
        return Rewrite(path, before, string(call.arguments.get("content")))
    edits, after = call.arguments.get("edits"), before or ""
    for edit in edits if isinstance(edits, list) else [call.arguments]:
        old, new = string(dig(edit, "old_string")), string(dig(edit, "new_string"))
        everywhere = dig(edit, "replace_all") is True
        if not new and not old.endswith("\n") and f"{old}\n" in after:
            old += "\n"  # Claude Code deletes the line's end with it
        if not after.count(old) or (after.count(old) > 1 and not (everywhere and old)):
            return None
        after = after.replace(old, new)
    return Rewrite(path, before, after)


def _numbered(rows: Sequence[str], *, signed: bool) -> list[tuple[str, int, str]]:
    """Each line's sign, number and text. A row with no number goes on from the one above."""
    numbers = [found.end() for row in rows if (found := re.match(r" *\d+(?= |$)", row))]
    gutter = min(numbers, default=0)  # a wrapped row may start with digits too, but further right
    lines: list[tuple[str, int, str]] = []
    for row in rows:
        number, rest = row[:gutter].strip(), row[gutter + 1 :]
        sign, text = (rest[:1], rest[1:]) if signed else ("+", rest)
        if number.isdecimal():
            lines.append((sign, int(number), without_spaces(text)))
        elif lines and row.strip() not in _GAPS:
            lines[-1] = (*lines[-1][:2], lines[-1][2] + without_spaces(text))
    return lines
