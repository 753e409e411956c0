"""One line of typing, in the footer's place."""

from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input, Label

from deck.model.text import clean

LONGEST = 10_000

_EDITS = {binding.key: binding.action for binding in Binding.make_bindings(Input.BINDINGS)}


class Prompt(Horizontal):
    """The app hands it each key in turn. Through the focus, keys typed ahead would be lost or reordered."""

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
        self._input.cursor_position = len(self._input.value)
        self._input.focus()

    async def take(self, event: events.Key | events.Paste) -> None:
        await self._mounted_event.wait()
        before = self._input.value
        if isinstance(event, events.Paste):
            self._input.insert_text_at_cursor(clean(event.text))
        elif event.key in ("enter", "escape", "ctrl+c"):
            self._done(before if event.key == "enter" else None)
        elif event.is_printable and event.character:
            self._input.insert_text_at_cursor(event.character)
        elif event.key in _EDITS:
            await self.app.run_action(_EDITS[event.key], self._input)
        if self._input.value != before:
            self._edited(self._input.value)
