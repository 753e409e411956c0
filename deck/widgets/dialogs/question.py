"""A question from a host that is being connected to: about its key, or for a secret."""

import asyncio
from typing import Any

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Label

from deck.hosts.questions import YES, Question, Wants

LONGEST = 4096


class QuestionBox(ModalScreen[None]):
    """It may open while the user is typing something else, so consent takes a whole word."""

    def __init__(self, question: Question, answer: "asyncio.Future[str | None]") -> None:
        super().__init__()
        self._question, self._answer = question, answer

    def compose(self) -> ComposeResult:
        host, text, wants = self._question
        field = Input(password=wants is Wants.SECRET, compact=True, max_length=LONGEST)
        field.cursor_blink = False
        hint = f"Type {YES}, then enter." if wants is Wants.CONSENT else "It is not stored."
        with Vertical():
            yield Label(f"Connecting to {host}", markup=False, classes="host")
            yield Label(text, markup=False)
            yield field
            yield Label(f"{hint} Escape declines.", classes="hint")

    def on_mount(self) -> None:
        self.query_one(Input).focus()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        typed, event.input.value = event.value, ""
        if self._question.wants is not Wants.CONSENT:
            self._give(typed)
        elif (word := typed.strip().lower()) in (YES, "no"):
            self._give(YES if word == YES else None)

    def on_key(self, event: events.Key) -> None:
        if event.key in ("escape", "ctrl+c"):
            event.stop()
            self._give(None)

    def on_screen_resume(self) -> None:
        if self._answer.done():  # it was withdrawn while another screen lay on top
            self.put_away()

    def put_away(self) -> None:
        if self.app.is_running and self.app.screen_stack[-1:] == [self]:
            self.app.pop_screen()

    def _give(self, answer: str | None) -> None:
        if not self._answer.done():
            self._answer.set_result(answer)


async def ask_on(app: App[Any], question: Question) -> str | None:
    """With its first argument bound, this is an `Ask`."""
    answer: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
    app.call_later(app.push_screen, box := QuestionBox(question, answer))
    try:
        return await answer
    finally:
        app.call_later(box.put_away)
