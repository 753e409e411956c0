"""Keeps a bug in one widget from taking the screen down."""

import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from deck.model.text import clean_block


class Faults:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self.tracebacks: dict[str, str] = {}  # the first of each part, to print on leaving

    @contextmanager
    def contained(self, part: str) -> Iterator[None]:
        """With DECK_STRICT set, as it is in tests, the exception goes on and ends the app."""
        try:
            yield
        except Exception as error:
            if os.environ.get("DECK_STRICT"):
                raise
            if part not in self.tracebacks:
                self.tracebacks[part] = clean_block(traceback.format_exc())
                self._tell(f"A bug in deck: {type(error).__name__} in {part}. Quitting prints the details.")
