"""The private names of Textual's that deck uses, and why. Check them when Textual is upgraded."""

import traceback
from collections.abc import Iterable

from rich.text import Text
from textual import events
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.keys import _character_to_key

from deck.model.text import clean_block

# Textual's name for a character's key, such as "comma". Only the reverse is public.
key_name = _character_to_key


class BaseApp(App[None], inherit_bindings=False):
    def _fatal_error(self) -> None:
        """Textual would print every local variable, and those hold the text of transcripts."""
        self.panic(Text(clean_block(traceback.format_exc())))

    def write_to_terminal(self, sequence: str) -> None:
        """Textual has no public way to send an escape sequence in turn with its own output."""
        if self._driver:
            self._driver.write(sequence)


class _KeepingParser(XTermParser):
    def _sequence_to_key_events(self, sequence: str, alt: bool = False) -> Iterable[events.Key]:
        # An escape gets here only from a sequence that Textual does not know, where it becomes a caret.
        shown = "^" if sequence == "\x1b" else sequence
        typed = f"\x1b{sequence}" if alt else sequence
        for number, event in enumerate(super()._sequence_to_key_events(shown, alt)):
            if len(sequence) == 1 or sequence[1:2] not in "[O":
                vars(event)["as_typed"] = "" if number else typed
            yield event


def keep_keys_as_typed() -> None:
    """Give each key event the bytes that made it, as `as_typed`, for the program in the split.

    Textual gives some keys one name: alt+b is ctrl+left, and alt+enter is enter. Its driver has no hook for
    another parser.
    """
    from textual.drivers import linux_driver

    vars(linux_driver)["XTermParser"] = _KeepingParser
