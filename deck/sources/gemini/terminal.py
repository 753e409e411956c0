"""Gemini CLI's screen. It does not name its session, so the process must have had only one."""

import re

from deck.model.observations import Observation
from deck.sources.gemini.liveness import ASKING
from deck.sources.live.terminal import (
    AT_PROMPT,
    NO_INPUT_BOX,
    OTHER_CONVERSATION,
    EngineTerminal,
    InputBox,
    Screen,
    Target,
    Unproven,
    check_open,
    typed_in,
)

_MARKS = (" > ", " * ")  # the second is YOLO mode's. Shell mode has `!`
_PLACEHOLDER = "Type your message or @path/to/file"


class GeminiTerminal(EngineTerminal):
    """Knows the default input box, which lies between two rows of half blocks."""

    folded_paste = re.compile(r"\[Pasted Text: \d+ (?:lines|chars)(?: #\d+)?\]")

    def conversation(self, target: Target) -> str:
        check_open(self.check_only_session(target))
        return ""

    def check_only_session(self, target: Target) -> list[Observation]:
        if not (found := self.living_in(target)):
            raise Unproven(OTHER_CONVERSATION)
        if not all(seen.certain for seen in found):
            raise Unproven("several sessions have been used in its folder, and its screen does not name one")
        return found

    def input_box(self, screen: Screen) -> InputBox:
        if screen.title.startswith(ASKING):
            raise Unproven(AT_PROMPT)
        rows, left = screen.rows, len(_MARKS[0])
        # Earlier prompts are drawn in the same way, but the cursor is never in one.
        top = max((number for number, row in enumerate(rows) if row.startswith("▄▄")), default=len(rows))
        bottom = next((number for number in range(top, len(rows)) if rows[number].startswith("▀▀")), None)
        if bottom is None or not f"{rows[top + 1]} ".startswith(_MARKS):
            raise Unproven(NO_INPUT_BOX)
        text = typed_in(screen, range(top + 1, bottom), left)
        return InputBox("" if text == _PLACEHOLDER and screen.cursor_x == left else text)
