"""Codex's screen. Only the terminal's title says which thread is in view."""

import os
import re
from contextlib import suppress

from deck.model.observations import Observation
from deck.sources.codex.live.prompts import ACTION_REQUIRED
from deck.sources.codex.sidecars import TITLES, Titles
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

_LONGEST_NAME = 48  # in the title
_TITLE = re.compile(r"(?:[\u2800-\u28ff] )?(?P<thread>.*) \| [^|]*")  # a spinner, the thread, the project


class CodexTerminal(EngineTerminal):
    folded_paste = re.compile(r"\[Pasted Content \d+ chars\]")

    def conversation(self, target: Target) -> str:
        living = self.living()
        check_open([seen for seen in living if seen.agent == target.agent])
        return self.name_of(target, living)

    def name_of(self, target: Target, living: list[Observation] | None = None) -> str:
        """What the title says while the target is in view. Raises Unproven if it names another too."""
        names = self._names()
        if not (name := names.get(target.native_id)):
            raise Unproven("it has no name yet to tell it by (use /rename)")
        for seen in self.living() if living is None else living:
            # A terminal can switch to any thread of the daemon, or of its own process.
            in_reach = not seen.terminal or seen.terminal.job or seen.terminal.pid == target.terminal.pid
            if in_reach and seen.agent != target.agent and names.get(seen.agent.partition(":")[2]) == name:
                raise Unproven("another open thread has the same name (use /rename)")
        return name

    def input_box(self, screen: Screen) -> InputBox:
        if ACTION_REQUIRED.match(screen.title):
            raise Unproven(AT_PROMPT)
        if not screen.cursor_visible:
            raise Unproven(NO_INPUT_BOX)
        return InputBox(typed_between_rules(screen, mark="›"), conversation_in(screen.title))

    def _names(self) -> dict[str, str]:
        """By thread, as the title would show them."""
        names: dict[str, str] = {}
        for root in self.source.roots:
            with suppress(FileNotFoundError):
                names |= Titles(os.path.join(root, TITLES)).names()
        return {thread: _as_in_title(name) for thread, name in names.items()}


def conversation_in(title: str) -> str:
    if ACTION_REQUIRED.match(title):
        title = ACTION_REQUIRED.sub("", title, count=1).lstrip()
    found = _TITLE.fullmatch(title)
    return found["thread"] if found else ""


def _as_in_title(name: str) -> str:
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 3]}..."
    return " ".join(name.split())
