"""A block's distinct words, which are far quicker to scan than its text, and so rule most blocks out."""

from collections.abc import Iterable

from stringzilla import find, utf8_uncased_fold

_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))


def vocabulary_of(text: bytes) -> bytes:
    return b" ".join(_words_of(text))


def _words_of(text: bytes) -> set[bytes]:
    return set(utf8_uncased_fold(text).translate(_SEPARATORS).split())


class VocabularyTest:
    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = [_words_of(phrase.encode()) for phrase in phrases]

    def may_match(self, vocabulary: bytes | None) -> bool:
        """Whether a block may hold any of the phrases. Their words may be only parts of its words."""
        if vocabulary is None:
            return True
        for words in self._phrases:  # as loops, since generators would take longer than the scan
            for word in words:
                if find(vocabulary, word) < 0:
                    break
            else:
                return True
        return False
