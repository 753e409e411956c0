"""Reads a pane's screen, with its title and cursor as they were at the same instant."""

import re

from rich.ansi import AnsiDecoder
from rich.style import Style
from rich.text import Text

from deck.control.tmux import CURSOR, HELD, OBSTACLES, Pane, run_script
from deck.hosts.transport import Transport
from deck.model.problems import UserError
from deck.sources.live.terminal import Screen

_HEADING = re.compile(r"(\d+) (\d+) ([01]) (\w*) (.*)")


async def capture(transport: Transport, pane: Pane) -> Screen:
    """Raises UserError if tmux would not pass keys to the pane."""
    describe = f"display -p -t '{pane.id}' '{CURSOR} {pane.obstacle} #{{pane_title}}'"
    said = await run_script(transport, pane.server, f"{describe} ; capture-pane -p -e -t '{pane.id}'")
    heading, _, picture = said.partition("\n")
    if not (found := _HEADING.fullmatch(heading)):
        raise UserError(OBSTACLES["gone"])
    x, y, visible, obstacle, title = found.groups()
    if obstacle and obstacle != HELD:
        raise UserError(OBSTACLES[obstacle])
    return screen_of(picture, title, int(x), int(y), cursor_visible=visible == "1")


def screen_of(picture: str, title: str, cursor_x: int, cursor_y: int, *, cursor_visible: bool) -> Screen:
    """`picture` is text with colour sequences."""
    decoder = AnsiDecoder()
    lines = [decoder.decode_line(line) for line in picture.split("\n")]
    rows = [line.plain.rstrip() for line in lines]
    return Screen(rows, [_solid(line) for line in lines], title, cursor_x, cursor_y, cursor_visible)


def _solid(line: Text) -> str:
    styles = [(span, span.style) for span in line.spans if isinstance(span.style, Style)]
    dim = {column for span, style in styles if style.dim for column in range(span.start, span.end)}
    # A program that draws its own cursor puts it, undimmed, on a placeholder's first letter.
    dim |= {
        span.start
        for span, style in styles
        if style.reverse and span.end == span.start + 1 and span.end in dim
    }
    return "".join(" " if column in dim else letter for column, letter in enumerate(line.plain)).rstrip()
