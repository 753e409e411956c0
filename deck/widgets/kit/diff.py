"""Patches as lines of spans, with line numbers, syntax colour and the changed words marked."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, groupby
from typing import NamedTuple

from rich.cells import cell_len

from deck.model.bodies import Hunk, Patch
from deck.widgets.kit.code import (
    LONGEST_COLOURED,
    folded,
    highlight,
    lexer_for_path,
    marked,
    opening,
    visible,
)
from deck.widgets.kit.line import Line, Span, cut_start, fit, tinted, wrap

BLOCK = 200  # lines of a hunk that are coloured together
BOTH_NUMBERS_FROM = 90  # columns
MOST_FOLDS = 40  # lines that one long line is shown on
SIMILAR = 0.5  # the share of their words that two lines must have in common to count as one, changed
MOST_CANDIDATES = 4  # added lines that are tried for each removed one
MOST_WORDS = 160  # in a line whose words are compared, which takes quadratic time

_WORD = re.compile(r"\w+|\s+|.")
_SIGNS = {"+": ("good bold", "added"), "-": ("bad bold", "removed")}  # the looks of the sign and the line

Ranges = list[tuple[int, int]]


class Row(NamedTuple):
    """A line of a hunk. Without a hunk it is a note, or the gap between two hunks."""

    hunk: Hunk | None = None
    offset: int = 0  # in the hunk's lines
    old: int | None = None  # its number before the change, if it had one and that is recorded
    new: int | None = None
    note: str = ""

    @property
    def text(self) -> str:
        """With its sign."""
        return self.hunk.lines[self.offset] if self.hunk else ""


def rows_of(patches: Sequence[Patch]) -> list[Row]:
    """The patches are to one file, oldest first."""
    rows: list[Row] = []
    for number, patch in enumerate(patches, 1):
        notes = [f"edit {number} of {len(patches)}"] if len(patches) > 1 else []
        if notes := [*notes, *_notes(patch)]:
            rows.append(Row(note=", ".join(notes)))
        for index, hunk in enumerate(patch.hunks):
            rows += [Row()] if index else []
            rows += _hunk_rows(hunk)
    return rows


def _notes(patch: Patch) -> Iterator[str]:
    if patch.moved_to:
        yield f"moved from {patch.path}"
    if patch.change in ("add", "delete"):
        yield "new file" if patch.change == "add" else "deleted"
    if patch.change == "write":
        yield "written whole; what it replaced is not recorded"
    if patch.partial:
        yield "not all of this change is shown" if patch.hunks else "its lines are not available"
    elif not patch.hunks:
        yield "no lines changed"
    if any(hunk.new_start is None for hunk in patch.hunks):
        yield "line numbers not recorded"


def _hunk_rows(hunk: Hunk) -> Iterator[Row]:
    old, new = hunk.old_start, hunk.new_start
    for offset, line in enumerate(hunk.lines):
        in_old, in_new = not line.startswith("+"), not line.startswith("-")
        yield Row(hunk, offset, old if in_old else None, new if in_new else None)
        old = None if old is None else old + in_old
        new = None if new is None else new + in_new


def digits_of(patches: Sequence[Patch]) -> int:
    """The width of their line numbers, or 0 if they have none."""
    hunks = [hunk for patch in patches for hunk in patch.hunks if hunk.new_start is not None]
    last = max((max(one.old_start or 0, one.new_start or 0) + len(one.lines) for one in hunks), default=0)
    return max(len(str(last)), 3) if hunks else 0


def coloured_block(hunk: Hunk, block: int, path: str) -> list[Line]:
    """BLOCK lines of the hunk, without their signs. Call it off the UI loop."""
    lines = hunk.lines[block * BLOCK : (block + 1) * BLOCK]
    signs, texts = [line[:1] for line in lines], [visible(line[1:]) for line in lines]
    coloured: dict[int, Line] = {}
    # A lexer must see the old text and the new apart, or a changed quote would upset all that follows.
    for other_side in ("+", "-") if "-" in signs else ("-",):
        side = [number for number, sign in enumerate(signs) if sign != other_side]
        coloured.update(zip(side, highlight([texts[n] for n in side], lexer_for_path(path)), strict=True))
    for number, ranges in _changed_words(signs, texts):
        coloured[number] = marked(coloured[number], ranges, f"{_SIGNS[signs[number]][1]}_word")
    return [coloured[number] for number in range(len(lines))]


def _changed_words(signs: list[str], texts: list[str]) -> Iterator[tuple[int, Ranges]]:
    """Pairs each removed line with the next added one that is like it."""
    for changed, run in groupby(range(len(signs)), lambda number: signs[number] in _SIGNS):
        numbers = [number for number in run if changed and len(texts[number]) <= LONGEST_COLOURED]
        added = [number for number in numbers if signs[number] == "+"]
        for old in (number for number in numbers if signs[number] == "-"):
            for place, new in enumerate(added[:MOST_CANDIDATES]):
                if differences := _differences(texts[old], texts[new]):
                    yield from zip((old, new), differences, strict=True)
                    added = added[place + 1 :]
                    break


def _differences(old: str, new: str) -> tuple[Ranges, Ranges] | None:
    """None if the lines are not alike."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    if max(len(before), len(after)) > MOST_WORDS:
        return None
    edits = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    shared = sum(_letters(before[start:end]) for tag, start, end, _, _ in edits if tag == "equal")
    if not shared or 2 * shared < SIMILAR * (_letters(before) + _letters(after)):
        return None
    changes = [edit for edit in edits if edit[0] != "equal"]
    return (
        _in_characters(before, [(start, end) for _, start, end, _, _ in changes]),
        _in_characters(after, [(start, end) for _, _, _, start, end in changes]),
    )


def _in_characters(words: list[str], changed: Ranges) -> Ranges:
    """Changed words with only spaces between them are marked as one."""
    at, ranges, last = [0, *accumulate(map(len, words))], Ranges(), 0
    for start, end in changed:
        joins = ranges and not _letters(words[last:start])
        ranges.append((ranges.pop()[0] if joins else at[start], at[end]))
        last = end
    return ranges


def _letters(words: list[str]) -> int:
    return sum(len(word) for word in words if not word.isspace())


def row_lines(row: Row, code: Line | None, width: int, *, digits: int, most: int = MOST_FOLDS) -> list[Line]:
    """`code` is the row's line from `coloured_block`, if that is ready. A long one folds to `most` lines."""
    if row.hunk is None:
        # Dotted, since in ASCII a plain rule would start like a removed line.
        notes = [f" {note} " for note in wrap(row.note, width - 4)] if row.note else [""]
        return [
            [Span("┄", "rule"), Span(note, "muted"), Span("┄" * (width - 1 - cell_len(note)), "rule")]
            for note in notes
        ]
    sign = row.text[:1] if row.text[:1] in _SIGNS else " "
    sign_look, line_look = _SIGNS.get(sign, ("", ""))
    numbers = (row.old, row.new) if width >= BOTH_NUMBERS_FROM else (row.old if sign == "-" else row.new,)
    gutter = "".join(f"{'' if number is None else number:>{digits}} " for number in numbers) if digits else ""
    room = max(width - len(gutter) - 2, 2)
    enough = (most + 1) * 2 * room  # no fold holds more than twice its width in characters
    pieces = folded(opening(code, enough) if code else [Span(visible(row.text[1:enough]))], room)
    if len(pieces) > most:
        pieces[most - 1 :] = [[Span(f"… {len(row.text) - 1:,} characters in all", "muted")]]
    lines = []
    for number, piece in enumerate(pieces):
        head = [Span(" " * len(gutter) + "┆ ", "muted")] if number else [Span(gutter, "muted")]
        head += [] if number else [Span(f"{sign} ", sign_look)]
        # The line's look goes first, so that a word's own is laid over it.
        spans = [Span(span.text, f"{line_look} {span.look}") for span in fit(piece, room)]
        lines.append([*tinted(head, line_look), *spans])
    return lines


def diff_lines(
    patches: Sequence[Patch], width: int, *, most: int | None = None, folds: int = MOST_FOLDS
) -> list[Line]:
    """The patches to one file, or their first `most` rows, each on up to `folds` lines.

    Call it off the UI loop."""
    lines, block, digits = [], list[Line](), digits_of(patches)
    for row in rows_of(patches)[:most]:
        if row.hunk and row.offset % BLOCK == 0:
            block = coloured_block(row.hunk, row.offset // BLOCK, patches[-1].moved_to or patches[-1].path)
        code = block[row.offset % BLOCK] if row.hunk else None
        lines += row_lines(row, code, width, digits=digits, most=folds)
    return lines


def counts(added: int | None, removed: int | None) -> Line:
    """Such as `+31 −5`. An unknown count is `?`."""
    plus = Span(f"+{'?' if added is None else f'{added:,}'}", "good")
    minus = Span(f"−{'?' if removed is None else f'{removed:,}'}", "bad")
    if removed == 0:
        return [plus]
    return [minus] if added == 0 else [plus, Span(" "), minus]


def total_counts(added: Sequence[int | None], removed: Sequence[int | None]) -> Line:
    """A sum that lacks some counts ends in `+?`, as a cost does."""
    line = counts(sum(filter(None, added)), sum(filter(None, removed)))
    return [*line, Span(" +?", "muted")] if None in added or None in removed else line


def path_spans(path: str, width: int, look: str = "") -> Line:
    """The file's name stands out, and its folders give way from the left."""
    folder, slash, name = visible(path).rpartition("/")
    return [Span(cut_start(folder + slash, width - cell_len(name)), "muted"), Span(name, look)]
