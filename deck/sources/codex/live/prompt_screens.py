"""Codex's dialogs, for what its daemon cannot answer: plans, trust, and a Codex that runs with no daemon."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from deck.model.prompts import Prompt, Question
from deck.sources.live.answers import (
    BEGUN,
    OTHER_PROMPT,
    UNKNOWN_SCREEN,
    shows_markdown,
    shows_text,
    without_spaces,
)
from deck.sources.live.menus import Menu, last_menu
from deck.sources.live.terminal import Screen, Unproven

YES, NO = r"Yes, proceed \(y\)", r"No, and tell Codex what to do differently \(esc\)"
ALWAYS = r"Yes, and don't ask again for (?P<rule>commands that start with `[^…]+`) \(p\)"
IMPLEMENT, KEEP_PLANNING = r"Yes, implement this plan .*", r"No, stay in Plan mode .*"
TRUST = "Trust and continue"

_RUN, _EDIT = "Would you like to run the following command?", "Would you like to make the following edits?"
_FOOTER = re.compile(r"esc (?:to cancel|back|to interrupt)")


class Dialog(NamedTuple):
    above: list[str]  # the rows of the screen above its menu
    menu: Menu
    rows: list[str]

    def below(self, heading: str) -> list[str]:
        """From the first such row, since what a command says after it could repeat the heading."""
        if f"  {heading}" not in self.above:
            raise Unproven(UNKNOWN_SCREEN)
        return self.above[self.above.index(f"  {heading}") + 1 :]


def dialog_on(screen: Screen) -> Dialog:
    """A visible cursor means that a text field has the keys."""
    menu = last_menu(screen.rows)
    footer = " ".join(" ".join(screen.rows[menu.end :]).split())
    if screen.cursor_visible or not _FOOTER.search(footer) or "──" in footer:
        raise Unproven(UNKNOWN_SCREEN)
    return Dialog(screen.rows[: menu.top], menu, screen.rows[max(menu.top - 8, 0) : menu.end])


def permission_on(prompt: Prompt, screen: Screen, *, of_subagent: bool) -> Dialog:
    dialog = dialog_on(screen)
    rows = dialog.below(_RUN if prompt.command else _EDIT)
    if prompt.command:
        start = next((number for number, row in enumerate(rows) if row.startswith("  $ ")), len(rows))
        fields, command = rows[:start], [row[4:] for row in rows[start : start + 1]] + rows[start + 1 :]
        fits = shows_text(command, prompt.command)
    else:
        paths = [path for patch in prompt.patches for path in (patch.path, patch.moved_to) if path]
        shown = re.findall(r"Destination:(.+?)(?=Destination:|$)", without_spaces("".join(rows)))
        wanted = {without_spaces(os.path.normpath(os.path.join(prompt.folder, path))) for path in paths}
        fields, fits = rows, bool(shown) and set(shown) == wanted
    if not fits or of_subagent != any(row.startswith("  Thread: ") for row in fields):
        raise Unproven(OTHER_PROMPT)
    return dialog._replace(rows=[*rows, *screen.rows[dialog.menu.top : dialog.menu.end]])


def question_on(questions: Sequence[Question], number: int, screen: Screen) -> Dialog:
    """The page of this question, if those before it are answered and no other is."""
    dialog, question = dialog_on(screen), questions[number]
    rows = dialog.below(f"Question {number + 1}/{len(questions)} ({len(questions) - number} unanswered)")
    shown = [without_spaces(item.label) for item in dialog.menu.items[: len(question.options)]]
    labels = [without_spaces(option.label + option.description) for option in question.options]
    if without_spaces("".join(rows)) != without_spaces(question.text) or shown != labels:
        raise Unproven(OTHER_PROMPT)
    return dialog


def plan_on(plan: str, screen: Screen) -> Dialog:
    dialog = dialog_on(screen)
    dialog.below("Implement this plan?")
    rows = [row for row in dialog.above if row and not row.startswith(("  Worked for ", "  Implement this"))]
    if rows and not shows_markdown(rows[-1:], plan):
        raise Unproven(OTHER_PROMPT)
    return dialog


def trust_on(folder: str, screen: Screen) -> Dialog:
    dialog = dialog_on(screen)
    if not without_spaces("".join(dialog.below("Folder access"))).startswith(
        without_spaces(f"{folder}Trust")
    ):
        raise Unproven(OTHER_PROMPT)
    if dialog.menu.selected != dialog.menu.item(TRUST):
        raise Unproven(BEGUN)
    return dialog
