"""Tells from a transcript's bytes, without parsing them, whether and where it may hold some phrases."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, pairwise

from stringzilla import count, find, utf8_uncased_search

from deck.sources.parser import Parser

WINDOW = 1 << 20
_LONGEST_ESCAPE = 16  # a surrogate pair, in JSON that is itself within a string
_STRETCH = 512

# Parsers join texts and take out marks, and JSON escapes much else, but both leave a word whole.
_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(rb"\\u(?i:d[89ab][0-9a-f]{2}\\+ud[c-f][0-9a-f]{2}|[0-9a-f]{4})")


class RawScan:
    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = [{word.casefold() for word in _WORD.findall(phrase)} for phrase in phrases]
        self._words = {word: word.encode() for words in self._phrases for word in words}
        # The longest word of a phrase is likely to be its rarest. One with no word may be in any line.
        self._rarest = {max(sorted(words), key=len, default="") for words in self._phrases}
        # A character may be three times as long as what it folds to.
        self._overlap = 3 * max(map(len, self._words.values()), default=0) + _LONGEST_ESCAPE
        self._buffer = memoryview(bytearray(WINDOW + self._overlap))

    def may_match(self, path: str, parser: type[Parser]) -> bool:
        """A true answer proves nothing, since keys and base64 match too."""
        missing = dict(self._words)
        try:
            for window in self._windows(path):
                escaped = {one for escape in _escapes_in(window) for one in _unescaped(escape)}
                for word, encoded in list(missing.items()):
                    if not escaped.isdisjoint(word) or utf8_uncased_search(window, encoded) >= 0:
                        del missing[word]
                if any(words.isdisjoint(missing) for words in self._phrases):
                    return True
                if any(find(window, mark) >= 0 for mark in parser.verbatim_except):
                    return True
        except OSError:
            return True  # reading it then says why, or finds the copy that deck has kept
        return False

    def lines_in(self, piece: bytes | memoryview) -> list[int]:
        """The numbers of the lines that may hold a phrase, in order. A newline ends the piece."""
        characters = set("".join(self._rarest))
        if "" in self._rarest:
            return list(range(count(piece, b"\n")))
        marks = {one for one in _escapes_in(piece) if not characters.isdisjoint(_unescaped(one))}
        ends = set()
        for mark in (*marks, *(self._words[word] for word in self._rarest)):
            end = 0
            while end < len(piece) and (found := utf8_uncased_search(piece, mark, end)) >= 0:
                ends.add(end := find(piece, b"\n", found) + 1)
        counts = (count(piece, b"\n", start, end) for start, end in pairwise([0, *sorted(ends)]))
        return [lines - 1 for lines in accumulate(counts)]

    def may_hold(self, text: str) -> bool:
        return any(not word or utf8_uncased_search(text, word) >= 0 for word in self._rarest)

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


def _escapes_in(content: bytes | memoryview) -> set[bytes]:
    """The pattern is far slower than `find`, so it runs only over a stretch from each escape on."""
    found, start = set[bytes](), 0
    while start < len(content) and (at := find(content, b"\\u", start)) >= 0:
        start = at + _STRETCH
        found.update(_ESCAPE.findall(content, at, start + _LONGEST_ESCAPE))
    return found


@cache
def _unescaped(escape: bytes) -> str:
    """Case-folded."""
    text: str = json.loads(b'"%b"' % re.sub(rb"\\+", rb"\\", escape))
    return text.casefold()
