"""Qwen Code's screen. Its pid file names the session that a process has open."""

import re

from deck.sources.live.terminal import (
    AT_PROMPT,
    NO_INPUT_BOX,
    EngineTerminal,
    InputBox,
    Screen,
    Target,
    Unproven,
    check_open,
    typed_between_rules,
)
from deck.sources.qwen.liveness import ASKING

_PLACEHOLDER = "Type your message or @path/to/file"
_AFTER_CURSOR = " \u200b"


class QwenTerminal(EngineTerminal):
    folded_paste = re.compile(r"\[Pasted Content \d+ chars\](?: #\d+)?")

    def conversation(self, target: Target) -> str:
        check_open(self.living_in(target))
        return ""

    def input_box(self, screen: Screen) -> InputBox:
        if screen.title.startswith(ASKING):
            raise Unproven(AT_PROMPT)
        if not screen.cursor_visible:
            raise Unproven(NO_INPUT_BOX)
        text = typed_between_rules(screen, mark=(">", "*")).rstrip(_AFTER_CURSOR)  # `*` is YOLO mode's
        return InputBox("" if text == _PLACEHOLDER and screen.cursor_x == len("> ") else text)
