"""Reads the hunks of a unified diff."""

import re

from deck.model.bodies import Hunk

_HUNK_HEADER = re.compile(r"@@(?: -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@)?")


def hunks_in(diff: str) -> tuple[Hunk, ...]:
    """Of one file's unified diff. Whatever precedes the first `@@` is its header."""
    found: list[tuple[re.Match[str], list[str]]] = []
    for line in lines_of(diff):
        if header := _HUNK_HEADER.match(line):
            found.append((header, []))
        elif found and line[:1] in " +-":
            found[-1][1].append(line or " ")
    return tuple(
        Hunk(tuple(lines), int(header[1]), int(header[2])) if header[1] else Hunk(tuple(lines))
        for header, lines in found
        if lines
    )


def lines_of(text: str) -> list[str]:
    """As git counts them: `splitlines` would also split at a form feed."""
    return text.removesuffix("\n").split("\n") if text else []
