"""Kilo's screen is OpenCode's, under another title. Kilo gives a session no title until a turn has ended."""

import re
from functools import partial
from sqlite3 import Connection

from deck.sources.live.liveness import SLACK
from deck.sources.live.terminal import InputBox, Screen, Target, Unproven
from deck.sources.opencode.live.terminal import NO_TITLE, OpenCodeTerminal, is_untitled

_STATUS_ICONS = "◔⚠✓💭🔶✅ "  # one of which may come first, if `title_icon` is set
_BARE_TITLE = "Kilo CLI"  # of the home screen, and of every untitled session
_AT_WORK = re.compile(r"\besc (?:again to )?interrupt\b")  # in the row below the input box
_UNTITLED_AT_WORK = "\0untitled"  # stands in for its name. No terminal's title can hold it


class KiloTerminal(OpenCodeTerminal):
    title_prefix = f"{_BARE_TITLE} | "
    ellipsis = "..."

    def untitled_conversation(self, target: Target) -> str:
        """An untitled session that the screen shows at work is the target, if no other can be at work."""
        at_work = self.by_session(partial(_untitled_since, started=target.terminal.started - SLACK))
        if at_work != {target.native_id: True}:
            raise Unproven(NO_TITLE)
        return _UNTITLED_AT_WORK

    def input_box(self, screen: Screen) -> InputBox:
        title = screen.title.lstrip(_STATUS_ICONS)
        box = super().input_box(screen._replace(title=title))
        if title == _BARE_TITLE and any(map(_AT_WORK.search, _below_box(screen))):
            return box._replace(conversation=_UNTITLED_AT_WORK)
        return box


def _below_box(screen: Screen) -> list[str]:
    """The cursor is in the box, and what the user typed there proves nothing."""
    rows = screen.rows[screen.cursor_y :]
    return [row for row in rows if not row.lstrip().startswith("┃")]


def _untitled_since(db: Connection, started: float) -> dict[str, bool]:
    """The untitled sessions with a message since then, and whether the newest of each is unfinished."""
    query = """SELECT session.id, CAST(ifnull(title, '') AS TEXT),
            json_extract(CAST(message.data AS TEXT), '$.time.completed') ISNULL
        FROM session JOIN message ON message.id = (
            SELECT id FROM message WHERE session_id = session.id ORDER BY time_created DESC, id DESC LIMIT 1)
        WHERE message.time_created >= ?"""
    rows = db.execute(query, [started * 1000])
    return {session: bool(unfinished) for session, title, unfinished in rows if is_untitled(title)}
