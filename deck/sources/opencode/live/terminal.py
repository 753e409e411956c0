"""OpenCode's screen. Only the terminal's title says which session is in view."""

import re
from collections.abc import Callable
from contextlib import closing
from functools import partial
from sqlite3 import Connection
from typing import ClassVar, TypeVar, cast

from deck.sources.live.terminal import (
    AT_PROMPT,
    NO_INPUT_BOX,
    EngineTerminal,
    InputBox,
    Screen,
    Target,
    Unproven,
    js_slice,
    typed_in,
)
from deck.sources.opencode.store_source import StoreSource
from deck.sources.storage.database import tables_in

T = TypeVar("T")

NO_TITLE = "it has no title yet to tell it by (use /rename)"

_LONGEST_NAME = 40  # in the title
_UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-\S+")
_BOX_BOTTOM = re.compile(r"( *)╹▀+")
_BOX_SIDE = "┃"


class OpenCodeTerminal(EngineTerminal):
    title_prefix: ClassVar[str] = "OC | "
    ellipsis: ClassVar[str] = "…"  # ends a title that was cut
    folded_paste = re.compile(r"\[Pasted ~\d+ lines?\]")

    def conversation(self, target: Target) -> str:
        arguments = " ".join(self.processes.arguments(target.terminal.pid))
        titles = self.by_session(partial(_titles_in_reach, session=target.native_id, arguments=arguments))
        if target.native_id not in titles:
            raise Unproven(f"its session is not in {self.source.engine}'s database")
        title = titles.pop(target.native_id)
        if is_untitled(title):
            return self.untitled_conversation(target)
        name = _as_in_title(title, self.ellipsis)
        if any(name == _as_in_title(other, self.ellipsis) for other in titles.values()):
            raise Unproven("another session has the same title (use /rename)")
        return name

    def untitled_conversation(self, target: Target) -> str:
        raise Unproven(NO_TITLE)

    def by_session(self, query: Callable[[Connection], dict[str, T]]) -> dict[str, T]:
        """The query's answers from every database."""
        found: dict[str, T] = {}
        for database in cast(StoreSource, self.source).databases():
            with closing(database):
                found |= database.read(query)
        return found

    def input_box(self, screen: Screen) -> InputBox:
        rows = screen.rows
        bottoms = [(number, found) for number, row in enumerate(rows) if (found := _BOX_BOTTOM.match(row))]
        if not bottoms or not screen.cursor_visible:
            asks = any(f"{_BOX_SIDE}  △ Permission required" in row for row in rows)
            raise Unproven(AT_PROMPT if asks else NO_INPUT_BOX)
        bottom, border = bottoms[-1]
        side = border[1] + _BOX_SIDE
        top = bottom
        while top and rows[top - 1].startswith(side):
            top -= 1
        # From the top: a blank row, the text, a blank row, and the agent's name or "Shell".
        if rows[bottom - 1][len(side) :].split()[:1] in ([], ["Shell"]):
            raise Unproven(NO_INPUT_BOX)
        text = typed_in(screen, range(top + 1, bottom - 2), left=len(side) + 2, right=border.end())
        named = screen.title.startswith(self.title_prefix)
        return InputBox(text, screen.title.removeprefix(self.title_prefix).strip() if named else "")


def is_untitled(title: str) -> bool:
    return not title or bool(_UNTITLED.fullmatch(title))


def _titles_in_reach(db: Connection, session: str, arguments: str) -> dict[str, str]:
    """Of the sessions that its terminal could show: its project's, and any on the command line."""
    titles: dict[str, str] = {}
    for table in sorted(tables_in(db) & {"session", "session_v2"}):  # so version 2 has the last word
        query = f"""SELECT id, CAST(ifnull(title, '') AS TEXT) FROM {table}
            WHERE project_id = (SELECT project_id FROM {table} WHERE id = ?) OR instr(?, id)"""
        titles.update(db.execute(query, [session, arguments]))
    return titles


def _as_in_title(title: str, ellipsis: str) -> str:
    if js_slice(title, _LONGEST_NAME) != title:
        title = js_slice(title, _LONGEST_NAME - 3) + ellipsis
    return title.strip()
