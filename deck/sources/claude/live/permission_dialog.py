"""Claude Code's dialog for a command, an edit or another tool, and whether it is about a given call."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from deck.sources.claude.live.calls import Call
from deck.sources.claude.live.edits import EDITS, rewrite_of
from deck.sources.claude.live.terminal import PROMPT_OVER_DRAFT
from deck.sources.claude.records import SHELLS
from deck.sources.live.answers import BEGUN, OTHER_PROMPT, UNKNOWN_SCREEN, Channel, shows_text, without_spaces
from deck.sources.live.menus import Menu, last_menu
from deck.sources.live.terminal import Screen, Unproven
from deck.sources.records import letters_of, string

PAGE_UP, CONTROL_END = b"\x1b[5~", b"\x1b[1;5F"

_HIDDEN = re.compile(r"↑ (\d+) more lines?")
_POSITION = re.compile(r" {2,}\d+ of \d+$")


class Dialog(NamedTuple):
    rows: list[str]  # all of it that is on screen
    heading: list[str] | None  # its title, and the rows below that. None if they have scrolled away
    body: list[str]
    question: str
    menu: Menu
    footer: str

    @property
    def hidden(self) -> int:
        return int(found[1]) if (found := _HIDDEN.search(self.footer)) else 0


def menu_on(screen: Screen, *, typing: bool = False) -> tuple[Menu, str]:
    """The menu that has the keyboard, and the footer below it. With `typing`, a text field of it may have."""
    if any(row.strip().startswith(PROMPT_OVER_DRAFT) for row in screen.rows):
        raise Unproven("its input box holds a draft")
    menu = last_menu(screen.rows)
    below = screen.rows[menu.end :]
    footer = " ".join(" ".join(below).split())
    if "esc to cancel" not in footer or any(row.startswith("─") for row in below):
        raise Unproven(UNKNOWN_SCREEN)
    if not typing and (screen.cursor_y != menu.selected.row or screen.cursor_x >= menu.column):
        raise Unproven(BEGUN)
    return menu, footer


def dialog_on(screen: Screen, *, typing: bool = False, above: Sequence[str] = ()) -> Dialog:
    """`above` is what has scrolled off the top. A call's own text is indented, so it cannot fake a rule."""
    menu, footer = menu_on(screen, typing=typing)
    rows = [*above, *screen.rows[: menu.top]]
    top = max((number for number, row in enumerate(rows) if row.startswith("─")), default=-1)
    rows = rows[top + 1 :]
    rules = [number for number, row in enumerate(rows) if row.startswith("╌")]
    if not rules or len(rules) > 2 or (top >= 0 and len(rules) < 2):
        raise Unproven(UNKNOWN_SCREEN)
    body = rows[rules[0] + 1 if len(rules) == 2 else 0 : rules[-1]]
    question = " ".join(" ".join(rows[rules[-1] + 1 :]).split())
    heading = [row.strip() for row in rows[: rules[0]] if row] if top >= 0 else None
    dialog = Dialog(screen.rows[max(top - len(above), 0) : menu.end], heading, body, question, menu, footer)
    if "Do you want to " not in question or not (heading or dialog.hidden):
        raise Unproven(UNKNOWN_SCREEN)
    return dialog


def is_about(dialog: Dialog, call: Call, *, of_subagent: bool) -> bool:
    """Where its top has scrolled away, whether the rest of it fits the call."""
    heading, only_end = dialog.heading, dialog.heading is None
    title = _POSITION.sub("", heading[0]) if heading else ""
    if heading and of_subagent != (" · from " in title):
        return False
    if call.name in SHELLS:
        barred = all(row.startswith(" │") for row in dialog.body if row)
        rows = [row.removeprefix(" │") for row in dialog.body] if barred else dialog.body
        command = string(call.arguments.get("command"))
        titled = only_end or title.startswith(f"{call.name} command")
        return titled and any(rows) and shows_text(rows, command, only_end=only_end)
    if call.name in EDITS:
        rewrite = rewrite_of(call)
        if not rewrite or not without_spaces(dialog.question).endswith(
            without_spaces(f"{os.path.basename(rewrite.path)}?")
        ):
            return False
        named = not heading or _is_path("".join(heading[1:]), rewrite.path, call.cwd)
        return named and rewrite.is_shown(dialog.body, only_end=only_end)
    return not only_end and _shows_input(dialog, call)


def _is_path(shown: str, path: str, cwd: str) -> bool:
    return os.path.normpath(os.path.join(cwd, os.path.expanduser(shown))) == os.path.normpath(path)


def _shows_input(dialog: Dialog, call: Call) -> bool:
    """It names the server and the tool, and shows the call's input and nothing else."""
    names = [name for name in call.name.removeprefix("mcp__").removeprefix("Web").split("__") if name]
    rest = without_spaces("".join(dialog.body)).replace("│", "")
    # The dialog for `mcp__shop__add_item` is headed "shop — Add Item Tool".
    everything = letters_of("".join(dialog.heading or ()) + rest)
    if not names or not all(letters_of(name) in everything for name in names):
        return False
    for value in sorted(map(without_spaces, _values_in(call.arguments)), key=len, reverse=True):
        if value not in rest:
            return False
        rest = rest.replace(value, " ", 1)
    known = {
        word.casefold() for name in (*names, *call.arguments, "MCP") for word in re.findall(r"\w+", name)
    }
    return bool(call.arguments) and set(re.findall(r"\w+", rest.casefold())) <= known


def _values_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values_in(inner)
    else:
        yield value if isinstance(value, str) else str(value).lower()


def scrolled_through(channel: Channel, dialog: Dialog) -> Dialog:
    """Pages up through a dialog that is taller than its pane, and comes back. Returns the whole of it."""
    above: list[str] = []
    rows = dialog.rows
    try:
        while len(above) < dialog.hidden:
            channel.press(PAGE_UP, rows, answers=False)
            rows, new = channel.wait_for(partial(_page_above, [*above, *dialog.rows]))
            above = new + above
    finally:
        if rows is not dialog.rows:
            channel.press(CONTROL_END, (), answers=False)
    whole = channel.wait_for(partial(dialog_on, above=above[-dialog.hidden :]))
    if whole.rows != dialog.rows or whole.heading is None:
        raise Unproven(OTHER_PROMPT)
    return whole


def _page_above(known: list[str], screen: Screen) -> tuple[list[str], list[str]]:
    """The rows that the page shares with what is known, and those above them."""
    page = "\n".join(screen.rows).rstrip().split("\n")[1:-1]  # its first and last rows are drawn over
    if page != known[1 : len(page) + 1]:
        for shift in range(1, len(page) - 1):
            if page[shift:] == known[: len(page) - shift]:
                return page[shift:], page[:shift]
    raise Unproven("its prompt is taller than its pane, and deck could not scroll through it")
