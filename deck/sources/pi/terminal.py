"""omp's screen. omp notes which session each terminal has open."""

import re
from typing import cast

from deck.sources.files import FileSource
from deck.sources.live.terminal import (
    AT_PROMPT,
    AT_SUBAGENT,
    NO_INPUT_BOX,
    OTHER_CONVERSATION,
    EngineTerminal,
    InputBox,
    Screen,
    Target,
    Unproven,
    typed_in,
)
from deck.sources.pi.liveness import OmpLiveness

_WANTS_ATTENTION = "π !"  # how the title starts
_GUTTER = "╰─ "
_SUBAGENT_ICONS = ("👻", "\U000f02a0", "@")  # one for each set of symbols


class OmpTerminal(EngineTerminal):
    """Knows the default input box: a status band, and the text on the rows below it."""

    shell_prefixes = ("!", "$")
    folded_paste = re.compile(r"\S+ #\d+")

    def conversation(self, target: Target) -> str:
        session = OmpLiveness(cast(FileSource, self.source)).noted_on(target.terminal)
        if not session:
            raise Unproven("omp has not noted which session its terminal has open")
        if session.native_id != target.native_id:
            raise Unproven(OTHER_CONVERSATION)
        return ""

    def input_box(self, screen: Screen) -> InputBox:
        if screen.title.startswith(_WANTS_ATTENTION):
            raise Unproven(AT_PROMPT)
        rows, top, end = screen.rows, screen.cursor_y, screen.cursor_y + 1
        indent = " " * len(_GUTTER)
        while top and (not rows[top] or rows[top].startswith(indent)):
            top -= 1
        while end < len(rows) and rows[end].startswith(indent):
            end += 1
        has_gutter = f"{rows[top]} ".startswith(_GUTTER) and not rows[top].endswith("╯")
        band = rows[top - 1] if top else ""
        first_word = re.search(r"\w", band)
        if not (screen.cursor_visible and has_gutter and first_word) or band.startswith(("│", "╭")):
            raise Unproven(NO_INPUT_BOX)
        # While a subagent is in view the band is dim, and most layouts start it with an icon.
        is_dim = not screen.solid_rows[top - 1][first_word.start() : first_word.end()].strip()
        if is_dim or band.lstrip().startswith(_SUBAGENT_ICONS):
            raise Unproven(AT_SUBAGENT)
        return InputBox(typed_in(screen, range(top, end), left=len(_GUTTER)))
