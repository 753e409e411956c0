"""One line of typing, in the footer's place."""

from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input, Label

from deck.model.text import clean

LONGEST = 10_000


class Prompt(Horizontal):
    DEFAULT_CSS = """
    Prompt { height: 1; background: $surface; }
    Prompt Label { color: $primary; text-style: bold; padding: 0 1; max-width: 60%; }
    Prompt Input { width: 1fr; }
    """

    def __init__(
        self,
        label: str,
        text: str,
        hint: str,
        done: Callable[[str | None], None],
        edited: Callable[[str], None],
    ) -> None:
        """`done` gets the text, or None if the user thought better of it."""
        super().__init__()
        self._label, self._done, self._edited = Label(clean(label), markup=False), done, edited
        self._input = Input(text, hint, compact=True, select_on_focus=False, max_length=LONGEST)
        self._input.cursor_blink = False

    def compose(self) -> ComposeResult:
        yield self._label
        yield self._input

    def on_mount(self) -> None:
        self._input.focus()

    def on_input_changed(self, event: Input.Changed) -> None:
        self._edited(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._done(event.value)

    def on_key(self, event: events.Key) -> None:
        if event.key in ("escape", "ctrl+c"):
            event.stop()
            self._done(None)
