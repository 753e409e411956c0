"""Claude Code's screen. Its pid file names the session that a process has open."""

import re

from deck.sources.claude.live.sessions import session_of
from deck.sources.live.terminal import (
    AT_PROMPT,
    AT_SUBAGENT,
    NO_INPUT_BOX,
    EngineTerminal,
    InputBox,
    Screen,
    Target,
    Unproven,
    check_open,
    typed_between_rules,
)

# A prompt that opens over a draft leaves the box on screen, with this above it.
PROMPT_OVER_DRAFT = "Send or clear your message"
# In the list of agents below the box, the one in view has a filled circle.
_MAIN_OUT_OF_VIEW = re.compile(r"\W*◯ main\b")
_SUBAGENT_PLACEHOLDER = re.compile(r"❯\sMessage @")
_SESSION_LIST = "claude agents"  # ends the title of a view whose box starts a new session


class ClaudeTerminal(EngineTerminal):
    folded_paste = re.compile(r"\[Pasted text #\d+(?: \+\d+ lines?)?\]")

    def conversation(self, target: Target) -> str:
        check_open(self.living_in(target))
        session = session_of(self.source.roots, target.terminal.pid)
        if session and session.parked_job_id:
            raise Unproven("its session has moved to the background")
        return ""

    def input_box(self, screen: Screen) -> InputBox:
        if screen.title.endswith(_SESSION_LIST):
            raise Unproven(NO_INPUT_BOX)
        text = typed_between_rules(screen, mark="❯")
        if text and any(row.strip().startswith(PROMPT_OVER_DRAFT) for row in screen.rows):
            raise Unproven(AT_PROMPT)
        box_row, *below = screen.rows[screen.cursor_y :]
        if any(map(_MAIN_OUT_OF_VIEW.match, below)) or (not text and _SUBAGENT_PLACEHOLDER.match(box_row)):
            raise Unproven(AT_SUBAGENT)
        return InputBox(text)
