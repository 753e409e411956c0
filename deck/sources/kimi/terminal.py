"""Kimi Code's screen. A marker says which session a process has open, and its title which one is in view."""

import os
import re

from deck.sources.kimi.records import SESSION_STATE, STATE
from deck.sources.live.terminal import (
    NO_INPUT_BOX,
    OTHER_CONVERSATION,
    EngineTerminal,
    InputBox,
    Screen,
    Target,
    Unproven,
    js_slice,
    typed_in,
)
from deck.sources.records import read_document

_LONGEST_NAME = 32  # in the title
_BOX_TOP = re.compile(r"( *)╭─.*╮")
_FIRST_ROW = "│ > "  # in shell mode it has a "!"


class KimiTerminal(EngineTerminal):
    folded_paste = re.compile(r"\[paste #\d+(?: \+\d+ lines| \d+ chars)?\]")

    def conversation(self, target: Target) -> str:
        held = self.in_process_of(target)
        if {seen.agent for seen in held} != {target.agent}:
            raise Unproven(OTHER_CONVERSATION)
        state = read_document(os.path.join(held[0].paths[0], STATE), SESSION_STATE)
        if not (state and state.title):
            raise Unproven("it has no title yet to tell it by (use /title)")
        return js_slice(state.title.strip(), _LONGEST_NAME).strip()

    def input_box(self, screen: Screen) -> InputBox:
        rows = screen.rows
        boxes = [(number, found) for number, row in enumerate(rows) if (found := _BOX_TOP.match(row))]
        if not boxes:
            raise Unproven(NO_INPUT_BOX)
        top, border = boxes[-1]
        indent, bottom = border[1], top + 1
        while bottom < len(rows) and rows[bottom].startswith(f"{indent}│"):
            bottom += 1
        # A side question's panel joins the box from above, and then takes what is typed.
        is_closed = top + 1 < bottom < len(rows) and rows[bottom].startswith(f"{indent}╰")
        if not (is_closed and rows[top + 1].startswith(indent + _FIRST_ROW)):
            raise Unproven(NO_INPUT_BOX)
        text = typed_in(screen, range(top + 1, bottom), left=len(indent + _FIRST_ROW), right=border.end() - 1)
        return InputBox(text, screen.title.strip())
