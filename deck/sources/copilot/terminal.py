"""Copilot's screen. Unless a process holds just one session, its pane's title names the one in view."""

import re

from deck.sources.copilot.sidecars import WORKSPACE, name_in
from deck.sources.live.terminal import (
    NO_INPUT_BOX,
    EngineTerminal,
    InputBox,
    Screen,
    Target,
    Unproven,
    check_open,
    typed_between_rules,
)


class CopilotTerminal(EngineTerminal):
    folded_paste = re.compile(r"\[Paste #\d+ - [^\]]+\]")

    _goes_by_title = False

    def conversation(self, target: Target) -> str:
        check_open(self.living_in(target))
        held = self.in_process_of(target)
        self._goes_by_title = len(held) > 1 or not all(seen.certain for seen in held)
        if not self._goes_by_title:
            return ""
        names = {seen.agent: name_in(f"{seen.paths[0]}/{WORKSPACE}")[0] for seen in held}
        if not (name := names.pop(target.agent, "")) or name in names.values():
            raise Unproven("it has no name that tells it from its process's other sessions")
        return name

    def input_box(self, screen: Screen) -> InputBox:
        if not screen.cursor_visible:
            raise Unproven(NO_INPUT_BOX)
        return InputBox(typed_between_rules(screen, mark="❯"), self.name_on(screen))

    def name_on(self, screen: Screen) -> str:
        return screen.title.rpartition(" - GitHub Copilot")[0] if self._goes_by_title else ""
