"""A block's distinct words, which are far quicker to scan than its text, and so rule most blocks out."""

from stringzilla import find, utf8_uncased_fold

_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))


def words_of(text: bytes) -> set[bytes]:
    return set(utf8_uncased_fold(text).translate(_SEPARATORS).split())


def vocabulary_of(text: bytes) -> bytes:
    return b" ".join(words_of(text))


def may_hold(vocabulary: bytes, words: set[bytes]) -> bool:
    """`words` are a phrase's, so each may be only a part of one in the text."""
    return all(find(vocabulary, word) >= 0 for word in words)
