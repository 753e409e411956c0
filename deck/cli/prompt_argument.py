"""A prompt that is given on the command line, where `-` stands for stdin."""

import os
import sys
from collections.abc import Sequence

from deck.model.problems import UserError


def read_prompt(words: Sequence[str], limit: int) -> str:
    """`limit` is in bytes. It keeps an endless pipe from filling the memory."""
    if list(words) != ["-"]:
        return " ".join(words).strip()
    content = sys.stdin.buffer.read(limit + 1) if sys.stdin else b""
    if len(content) > limit:
        raise UserError(f"stdin holds over {limit:,} bytes. Put it in a file, and name that")
    return os.fsdecode(content).strip()
