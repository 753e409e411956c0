"""One line of typing, in the footer's place."""

from collections.abc import Callable, Mapping

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input, Label

from deck.model.text import clean

LONGEST = 10_000
_EDITING = ("ctrl+u", "ctrl+d")  # elsewhere they page, but here they delete


class LineInput(Input):
    FOCUS_ON_CLICK = False  # a click can still reach it just after the prompt has closed

    def on_paste(self, event: events.Paste) -> None:
        """Textual would keep only the first line."""
        event.stop()
        event.prevent_default()
        self.replace(clean(event.text), *self.selection)


class Prompt(Horizontal, can_focus=True):
    BINDINGS = [Binding("escape,ctrl+c", "cancel", priority=True)]
    FOCUS_ON_CLICK = False

    def __init__(
        self,
        label: str,
        *,
        text: str,
        selected: bool,
        placeholder: str,
        done: Callable[[str | None], None],
        edited: Callable[[str], None] | None,
        keys: Mapping[str, Callable[[str], None]],
        hint: str,
    ) -> None:
        """`done` gets the text, or None if the user thought better of it. Each of `keys` gets it too."""
        super().__init__()
        self._keys, self._hint, self._selected = keys, hint, selected
        self._label, self._done, self._edited, self._text = label, done, edited, text
        self._input = LineInput(text, placeholder, compact=True, select_on_focus=False, max_length=LONGEST)
        self._input.cursor_blink = False

    def compose(self) -> ComposeResult:
        yield Label(clean(self._label), markup=False)
        yield self._input
        if self._hint:
            yield Label(self._hint, markup=False, classes="hint")

    def on_resize(self, event: events.Resize) -> None:
        """The typing has first call on the room."""
        self.query(".hint").set(display=event.size.width >= 2 * len(self._hint))

    def on_key(self, event: events.Key) -> None:
        if event.key in self._keys and not event.is_printable and event.key not in _EDITING:
            event.stop()
            self._keys[event.key](self._input.value)

    def on_mount(self) -> None:
        self._input.cursor_position = len(self._input.value)
        if self._selected:  # so that typing replaces it
            self._input.select_all()

    def on_focus(self) -> None:
        """The prompt can take the focus as soon as it is made, before its input exists."""
        if self.screen.focused is self:
            self.screen.set_focus(self._input, scroll_visible=False)

    def check_consume_key(self, key: str, character: str | None) -> bool:
        """No key acts on the screen behind it."""
        return True

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._edited and event.value != self._text:
            self._text = event.value
            self._edited(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._done(event.value)

    def action_cancel(self) -> None:
        self._done(None)
