"""Lines of styled text, measured in terminal cells. Every span is sanitised on its way to the screen."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest
from operator import attrgetter

from msgspec import Struct
from rich.cells import cell_len, chop_cells, set_cell_size

from deck.model.text import clean, clean_block

BARS = " ▁▂▃▄▅▆▇█"
_JOINER, _AS_EMOJI = "\u200d", "\ufe0f"


# What a click does: the name of an action in the table, or the panel's own action and its arguments.
Target = str | tuple[str, *tuple[object, ...]]


class Span(Struct, frozen=True, gc=False):
    text: str
    look: str = ""  # names from the colour scheme, separated by spaces
    target: Target = ""


Line = list[Span]


_text_of = attrgetter("text")


def _drawable(span: Span) -> Span:
    """Terminals disagree on the width of an emoji sequence, and agree on that of its parts."""
    return Span(clean(span.text).replace(_JOINER, "").replace(_AS_EMOJI, ""), span.look, span.target)


@lru_cache(4096)
def _cells(text: str) -> int:
    """Or -1 if it cannot be drawn as it is. One frame measures the same few texts many times."""
    return cell_len(text) if text.isprintable() and _AS_EMOJI not in text else -1


def _measured(line: Iterable[Span]) -> tuple[Line, list[int]]:
    spans = list(line)
    if -1 in (sizes := list(map(_cells, map(_text_of, spans)))):
        spans = list(map(_drawable, spans))
        sizes = [cell_len(span.text) for span in spans]
    return spans, sizes


def width_of(line: Iterable[Span]) -> int:
    return sum(_measured(line)[1])


def cut(line: Iterable[Span], width: int) -> Line:
    """At most `width` cells, ending in an ellipsis if anything was lost."""
    spans, sizes = _measured(line)
    return spans if sum(sizes) <= width else _shortened(spans, sizes, width)


def _shortened(spans: Line, sizes: list[int], width: int) -> Line:
    kept, room = [], width - 1
    for span, size in zip(spans, sizes, strict=True) if width > 0 else ():
        if size > room:
            kept.append(Span(set_cell_size(span.text, room) + "…", span.look, span.target))
            break
        kept.append(span)
        room -= size
    return kept


def cut_start(text: str, width: int) -> str:
    """At most `width` cells, for a path, whose last part tells the most."""
    if cell_len(text) <= width:
        return text
    return "…" + set_cell_size(text[::-1], width - 1)[::-1] if width > 1 else ""


def fit(line: Iterable[Span], width: int, *, right: bool = False) -> Line:
    """Exactly `width` cells."""
    spans, sizes = _measured(line)
    padding = Span(" " * (width - sum(sizes)))
    if sum(sizes) > width:
        spans = _shortened(spans, sizes, width)
    return [padding, *spans] if right else [*spans, padding]


def spread(left: Line, right: Line, width: int) -> Line:
    """Both ends of a line. The left gives way."""
    right = cut(right, width)
    room = width - width_of(right)
    return [*fit(cut(left, room - 1 if right else room), room), *right]


def side_by_side(left: list[Line], right: list[Line], *, split_at: int, height: int) -> list[Line]:
    rows = zip_longest(left, right, range(height))
    return [[*fit(one or (), split_at), Span("│", "rule"), *(other or ())] for one, other, _ in rows]


def spaced(sections: Iterable[Iterable[Line]]) -> list[Line]:
    """With a blank line between those that are not empty."""
    return [line for section in map(list, sections) if section for line in ([], *section)][1:]


def first_that_fits(choices: Iterable[Line], width: int) -> Line:
    """From the fullest to the barest. The last is cut if need be."""
    line: Line = []
    for line in choices:
        if width_of(line) <= width:
            break
    return cut(line, width)


def first_parts(parts: list[Line], width: int) -> Line:
    """As many as fit."""
    return first_that_fits((joined(parts[:count], "  ") for count in range(len(parts), 0, -1)), width)


def joined(parts: Iterable[Line], gap: str = "   ") -> Line:
    return [span for part in parts if part for span in (Span(gap), *part)][1:]


def tinted(line: Iterable[Span], look: str) -> Line:
    return [Span(span.text, f"{span.look} {look}", span.target) for span in line]


def clickable(line: Iterable[Span], target: Target) -> Line:
    return [Span(span.text, span.look, span.target or target) for span in line]


def rule(width: int, title: Sequence[Span] = (), look: str = "rule") -> Line:
    head = cut([Span("─ ", look), *title, Span(" ")], width) if title else []
    return [*head, Span("─" * (width - width_of(head)), look)]


def wrap(text: str, width: int) -> list[str]:
    """Whole, broken at spaces where there are any."""
    width, rows = max(width, 2), []
    for paragraph in clean_block(text).replace(_JOINER, "").split("\n"):
        row, used = "", 0
        for number, word in enumerate(paragraph.split(" ")):
            size = cell_len(word)
            if number and used + 1 + size <= width:
                row, used = f"{row} {word}", used + 1 + size
                continue
            if row.strip():
                rows.append(row)
            *whole, row = chop_cells(word, width) if size > width else [word]
            rows += whole
            used = cell_len(row)
        rows.append(row)
    return rows


def paragraph(text: str, width: int, look: str = "", indent: str = " ") -> list[Line]:
    return [[Span(indent + row, look)] for row in wrap(text, width - len(indent) - 1)]


def clipped(text: str, width: int, most: int, look: str = "", indent: str = " ") -> list[Line]:
    """A paragraph of at most so many lines, ending in an ellipsis if anything was lost."""
    lines = paragraph(text, width, look, indent)
    if len(lines) > most > 0:
        runs_on = f"{lines[most - 1][0].text} {lines[most][0].text.strip()}…"
        lines[most - 1] = cut([Span(runs_on, look)], width - 1)
    return lines[:most]


def sentence(error: object) -> str:
    """Errors are written to follow a colon. This lets one stand alone."""
    text = str(error)
    return f"{text}." if text.startswith("deck") else f"{text[:1].upper()}{text[1:]}."


def bars(values: Sequence[float], most: float = 0) -> str:
    """Anything above nothing gets at least the lowest bar."""
    top = most or max(values, default=0) or 1
    return "".join(BARS[min(1 + int(value / top * 6.999), 7)] if value > 0 else " " for value in values)


def flowed(hints: Iterable[Line], width: int, gap: str = "") -> list[Line]:
    """On as many lines as they need."""
    gap, rows = gap or ("   " if width >= 60 else "  "), list[list[Line]]()
    for hint in hints:
        if rows and width_of(joined([*rows[-1], hint], gap)) < width:
            rows[-1].append(hint)
        else:
            rows.append([hint])
    return [[Span(" "), *joined(row, gap)] for row in rows]
