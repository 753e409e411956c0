"""Lines of code: made safe to draw, coloured by their syntax, and folded to a width."""

import posixpath
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from rich.cells import cell_len, chop_cells

from deck.model.text import clean_verbatim
from deck.widgets.kit.line import Line, Span

if TYPE_CHECKING:
    from pygments.lexer import Lexer

LONGEST_COLOURED = 500  # characters in a line. A lexer's time can grow much faster than the line

# By Pygments' token type. The first that fits is taken.
TOKEN_LOOKS = {
    "Comment": "muted", "Keyword": "signal", "Operator.Word": "signal", "Literal.String": "model",
    "Literal.Number": "warning", "Name.Function": "accent", "Name.Class": "accent", "Name.Tag": "accent",
    "Name.Builtin": "accent", "Name.Decorator": "warning", "Name.Attribute": "warning",
    "Generic.Inserted": "good", "Generic.Deleted": "bad", "Generic.Heading": "bold",
    "Generic.Subheading": "accent", "Generic.Prompt": "muted",
}  # fmt: skip


def visible(line: str) -> str:
    """Whatever would not show gets a symbol, since in code it may be the very fault."""
    if not line.isprintable():
        line = clean_verbatim(line).expandtabs(4)
        line = "".join([c if c.isprintable() else "␣" if c.isspace() else "\ufffd" for c in line])
    return line.replace("\ufe0f", "")


@lru_cache(256)
def _lexer_for_name(name: str) -> "Lexer | None":
    from pygments.lexers import find_lexer_class_for_filename

    kind = find_lexer_class_for_filename(name)
    return kind(stripnl=False) if kind else None


def lexer_for_path(path: str) -> "Lexer | None":
    """The first use of a language imports it, so call this off the UI loop."""
    return _lexer_for_name(posixpath.basename(path))


@lru_cache(64)
def lexer_for_language(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False) if language else None
    except ClassNotFound:
        return None


@cache
def _look_of(token_type: tuple[str, ...]) -> str:
    name = ".".join(token_type)
    return next((look for prefix, look in TOKEN_LOOKS.items() if name.startswith(prefix)), "")


def highlight(lines: Sequence[str], lexer: "Lexer | None") -> list[Line]:
    """One result for each line, with exactly its text. The lines have been through `visible`."""
    coloured: list[Line] = [[]]
    source = "".join([f"{line}\n" if len(line) <= LONGEST_COLOURED else "\n" for line in lines])
    for token_type, text in lexer.get_tokens(source) if lexer else ():
        first, *others = text.split("\n")
        look = _look_of(token_type)
        coloured[-1].append(Span(first, look))
        coloured += [[Span(other, look)] for other in others]
    coloured += [[]] * (len(lines) - len(coloured))
    return [
        spans if text_of(spans) == line else [Span(line)]
        for line, spans in zip(lines, coloured, strict=False)
    ]


def text_of(line: Iterable[Span]) -> str:
    return "".join([span.text for span in line])


def marked(line: Line, ranges: Iterable[tuple[int, int]], look: str) -> Line:
    """Lays a look over ranges of characters, which are in order and do not overlap."""
    result, rest, done = [], line, 0
    for start, end in ranges:
        before, rest = _split(rest, start - done)
        inside, rest = _split(rest, end - start)
        result += [*before, *(Span(span.text, look, span.target) for span in inside)]
        done = end
    return [*result, *rest]


def folded(line: Line, width: int) -> list[Line]:
    """Broken after a space where one is near the edge. Unlike in prose, every space is kept."""
    text, width, start, breaks = text_of(line), max(width, 2), 0, []
    while len(text) - start > 2 * width or cell_len(text[start:]) > width:
        ahead = text[start : start + 2 * width]
        piece = chop_cells(ahead, width)[0] if cell_len(ahead) > width else ahead  # accents take no room
        start += piece.rfind(" ", len(piece) * 2 // 3) + 1 or len(piece)
        breaks.append(start)
    return _broken_at(line, breaks)


def _broken_at(line: Line, breaks: list[int]) -> list[Line]:
    rows: list[Line] = [[]]
    offset = 0
    for span in line:
        taken = 0
        while len(rows) <= len(breaks) and (end := breaks[len(rows) - 1] - offset) < len(span.text):
            rows[-1].append(Span(span.text[taken:end], span.look, span.target))
            rows.append([])
            taken = end
        rows[-1].append(Span(span.text[taken:], span.look, span.target))
        offset += len(span.text)
    return rows


def opening(line: Line, characters: int) -> Line:
    return _split(line, characters)[0]


def _split(line: Line, characters: int) -> tuple[Line, Line]:
    for number, span in enumerate(line):
        if characters < len(span.text):
            head = Span(span.text[:characters], span.look, span.target)
            tail = Span(span.text[characters:], span.look, span.target)
            return [*line[:number], head], [tail, *line[number + 1 :]]
        characters -= len(span.text)
    return line, []
