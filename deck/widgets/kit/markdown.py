"""Markdown as lines of spans, laid out by Rich. It is slow to import and to run: use it off the UI loop.

Nothing in the text is hidden: HTML stays as it was written, and a link is followed by its address.
"""

import io
from collections.abc import Iterator
from copy import copy
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.default_styles import DEFAULT_STYLES
from rich.markdown import CodeBlock, Heading, Markdown, TableElement
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from deck.model.text import clean_block
from deck.widgets.kit.code import folded, highlight, lexer_for_language, visible
from deck.widgets.kit.line import Line, Span, wrap

NARROWEST_COLUMN = 14  # cells. With less for each, a table that does not fit is listed row by row
DEEPEST = 16  # levels of nesting. The parser drops what lies much deeper
_LEVEL_WIDTH, _NARROWEST_TEXT = 2, 8  # cells that a level of nesting takes, and that must be left

# Rich knows styles, and deck looks. A look travels through Rich as the number of a colour.
_LOOKS = ("muted", "rule", "accent", "model", "signal", "warning", "good", "bad")
_ATTRIBUTES = ("bold", "italic", "underline", "strike")


def _style(look: str) -> Style:
    names = [f"color({_LOOKS.index(name)})" if name in _LOOKS else name for name in look.split()]
    return Style.parse(" ".join(names))


def _look(style: Style | None) -> str:
    if not style:
        return ""
    colour = [_LOOKS[style.color.number]] if style.color and style.color.number is not None else []
    return " ".join([*colour, *(name for name in _ATTRIBUTES if getattr(style, name))])


_ELEMENT_LOOKS = {
    "em": "italic", "strong": "bold", "s": "strike", "code": "model", "block_quote": "muted", "hr": "rule",
    "h1": "accent bold underline", "h2": "accent bold", "h3": "bold", "h4": "bold", "h5": "bold",
    "h6": "bold", "link": "accent", "link_url": "muted underline", "item.bullet": "muted",
    "item.number": "muted",
}  # fmt: skip
_THEME = Theme(
    {
        name: _style(_ELEMENT_LOOKS.get(name.removeprefix("markdown."), ""))
        for name in DEFAULT_STYLES
        if name.startswith("markdown.")
    }
)


def _parser(*extras: str) -> MarkdownIt:
    return (
        MarkdownIt(options_update={"html": False}).enable(extras).disable(["image", "reference", "autolink"])
    )


_PARSER, _WITHOUT_TABLES = _parser("strikethrough", "table"), _parser("strikethrough")


class _Heading(Heading):
    LEVEL_ALIGN = {}


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        source = [visible(line) for line in self.text.plain.rstrip().split("\n")]
        for line in highlight(source, lexer_for_language(self.lexer_name)):
            for number, row in enumerate(folded(line, options.max_width - 2)):
                yield Segment("┆ " if number else "│ ", _style("rule"))
                yield from (Segment(span.text, _style(span.look)) for span in row)
                yield Segment.line()


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        names = [cell.content for cell in self.header.row.cells] if self.header and self.header.row else []
        rows = [[cell.content for cell in row.cells] for row in (self.body.rows if self.body else ())]
        widths = [max(cell.cell_len for cell in column) for column in zip(names, *rows, strict=False)]
        if rows and sum(min(width, NARROWEST_COLUMN) + 2 for width in widths) - 2 > options.max_width:
            yield from _records(names, rows)
            return
        table = Table(
            box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False,
            border_style=_style("rule"),
        )  # fmt: skip
        for name in names:
            table.add_column(name, overflow="fold")
        for row in rows:
            table.add_row(*row)
        yield table


def _records(names: list[Text], rows: list[list[Text]]) -> Iterator[Text]:
    for number, row in enumerate(rows):
        if number:
            yield Text()
        for name, cell in zip(names, row, strict=False):
            yield Text.assemble((f"{name.plain}: " if name.plain else "", _style("muted")), cell)


class _Markdown(Markdown):
    elements = {
        **Markdown.elements,
        "heading_open": _Heading, "fence": _Code, "code_block": _Code, "table_open": _Table,
    }  # fmt: skip


_BLANK = _Markdown("", hyperlinks=False)  # it is copied, since each new one builds a parser of its own


def markdown_lines(text: str, width: int) -> list[Line]:
    """Any text may be given. No line is wider than `width`."""
    text = clean_block(text).replace("\u200d", "").replace("\ufe0f", "")
    tokens = _PARSER.parse(text)
    if _drops_cells(tokens, text.split("\n")):
        tokens = _WITHOUT_TABLES.parse(text)
    depth = max((token.level for token in tokens), default=0)
    if depth > DEEPEST or width - depth * _LEVEL_WIDTH < _NARROWEST_TEXT:
        return [[Span(row)] for row in wrap(text, width)]
    for token in tokens:
        _adjust_inline(token.children or [])
        if token.type == "fence" and len(token.info.split()) > 1:  # it says more than the language
            token.content = f"{token.info}\n{token.content}"
    console = Console(file=io.StringIO(), width=width, theme=_THEME, markup=False, emoji=False)
    document = copy(_BLANK)
    document.parsed = tokens
    lines = [_line(segments) for segments in console.render_lines(document, pad=False)]
    first = next((number for number, line in enumerate(lines) if line), 0)
    return lines[first:]


def _drops_cells(tokens: list[Token], lines: list[str]) -> bool:
    """A table leaves out what a row has beyond its header, as when a cell holds `a || b`."""
    columns = 0
    for token, following in pairwise(tokens):
        if token.type == "tr_open" and token.map:
            cells = len(escapedSplit(lines[token.map[0]].strip(" >").removeprefix("|").removesuffix("|")))
            if following.type == "th_open":
                columns = cells
            elif cells > columns:
                return True
    return False


def _adjust_inline(tokens: list[Token]) -> None:
    for token in tokens:
        if token.type == "link_open" and (title := token.attrs.get("title")):
            token.attrs["href"] = visible(f"{token.attrs['href']} {title}")
    for opening, label, closing in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_link = (opening.type, closing.type) == ("link_open", "link_close")
        if is_link and label.content == opening.attrs["href"]:  # it already shows where it leads
            opening.type = closing.type = "text"
    for token in tokens:
        if token.type == "softbreak":  # people and models mean the line breaks that they write
            token.type = "hardbreak"
        token.content = visible(token.content.replace("\xa0", " ").replace("\u202f", " "))


def _line(segments: list[Segment]) -> Line:
    line = [Span(segment.text, _look(segment.style)) for segment in segments]
    while line and not line[-1].text.strip():
        line.pop()
    return [*line[:-1], Span(line[-1].text.rstrip(), line[-1].look)] if line else line
