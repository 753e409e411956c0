"""Tells from a transcript's bytes, without parsing them, that it cannot hold any of some phrases."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache

from stringzilla import find, utf8_uncased_search

from deck.sources.parser import Parser

WINDOW = 1 << 20
_LONGEST_ESCAPE = 12

# Parsers join texts and take out marks, and JSON escapes much else, but both leave a word whole.
_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(rb"\\u(?:[dD][89abAB]..\\+u[dD]...|....)")


class RawScan:
    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = [{word.casefold() for word in _WORD.findall(phrase)} for phrase in phrases]
        self._words = {word: word.encode() for words in self._phrases for word in words}
        # A character may be three times as long as what it folds to.
        self._overlap = 3 * max(map(len, self._words.values()), default=0) + _LONGEST_ESCAPE
        self._buffer = memoryview(bytearray(WINDOW + self._overlap))

    def may_match(self, path: str, parser: type[Parser]) -> bool:
        """A true answer proves nothing, since keys and base64 match too."""
        missing = dict(self._words)
        try:
            for window in self._windows(path):
                escaped = _escaped_in(window)
                for word, encoded in list(missing.items()):
                    if not escaped.isdisjoint(word) or utf8_uncased_search(window, encoded) >= 0:
                        del missing[word]
                if any(words.isdisjoint(missing) for words in self._phrases):
                    return True
                if any(find(window, mark) >= 0 for mark in parser.verbatim_except):
                    return True
        except OSError:
            return True  # reading it then says why
        return False

    def _windows(self, path: str) -> Iterator[memoryview]:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            offset, size = 0, len(self._buffer)
            while size == len(self._buffer):
                size = os.preadv(descriptor, [self._buffer], offset)
                yield self._buffer[:size]
                offset += WINDOW
        finally:
            os.close(descriptor)


def _escaped_in(content: memoryview) -> set[str]:
    """The characters, case-folded, that are written as escapes."""
    if (first := find(content, b"\\u")) < 0:
        return set()
    return {one for escape in set(_ESCAPE.findall(content, first)) for one in _unescaped(escape)}


@cache
def _unescaped(escape: bytes) -> str:
    try:
        text: str = json.loads(b'"%b"' % re.sub(rb"\\+", rb"\\", escape))
    except ValueError:  # a backslash that was itself escaped, and a word that starts with u
        return ""
    return text.casefold()
