"""A terminal's screen as an SVG. Each character has its own place, so columns line up in any font."""

import io
from html import escape

from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from rich.text import Text

CELL_WIDTH, CELL_HEIGHT, BASELINE, MARGIN = 9, 18, 14, 12
PAPER, INK = (20, 23, 28), (213, 217, 224)
COLOURS = TerminalTheme(PAPER, INK, [PAPER, *[INK] * 7])
FONTS = "'DejaVu Sans Mono', Menlo, Consolas, monospace"


def svg_of(captured, size, title):
    """`captured` is from `tmux capture-pane -e`."""
    console, backgrounds, texts = Console(file=io.StringIO()), [], []
    for row, line in enumerate(Text.from_ansi(captured).split("\n")):
        x, y = MARGIN, MARGIN + row * CELL_HEIGHT
        for text, style, _ in line.render(console):
            style, width = style or Style(), cell_len(text) * CELL_WIDTH
            ink, paper = _colours(style)
            if paper != COLOURS.background_color.hex:
                backgrounds.append(_box(x, y, width, CELL_HEIGHT, paper))
            if style.underline:
                backgrounds.append(_box(x, y + BASELINE + 2, width, 1, ink))
            if text.strip():
                texts.append(_text(text, x, y + BASELINE, ink, style))
            x += width
    width, height = size[0] * CELL_WIDTH + 2 * MARGIN, size[1] * CELL_HEIGHT + 2 * MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="15">',
            f"<title>{escape(title)}</title>",
            f'<rect width="{width}" height="{height}" rx="8" fill="{COLOURS.background_color.hex}"/>',
            '<g shape-rendering="crispEdges">',
            *backgrounds,
            '</g><g style="font-variant-ligatures: none">',
            *texts,
            "</g></svg>\n",
        ]
    )


def _colours(style):
    ink = style.color.get_truecolor(COLOURS) if style.color else COLOURS.foreground_color
    paper = style.bgcolor.get_truecolor(COLOURS, False) if style.bgcolor else COLOURS.background_color
    return (paper.hex, ink.hex) if style.reverse else (ink.hex, paper.hex)


def _box(x, y, width, height, fill):
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{fill}"/>'


def _text(text, x, y, ink, style):
    places = []
    for character in text:
        places.append(str(x))
        x += cell_len(character) * CELL_WIDTH
    look = ' font-weight="bold"' * bool(style.bold) + ' font-style="italic"' * bool(style.italic)
    unbroken = escape(text.replace(" ", "\xa0"))  # or viewers would drop and merge spaces
    return f'<text x="{" ".join(places)}" y="{y}" fill="{ink}"{look}>{unbroken}</text>'
