"""Redacts credentials. All text passes through it before it is shortened or leaves the machine."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from deck.model.text import brief, clean

MASK = "***"

_IDS = frozenset(("id", "native_id", "parent", "agent"))  # receivers match on them
_NAMES = frozenset(("cwd", "project", "branch", "repository", "checkout", "host", "model", "name", "engine"))
# A label was shortened when it was indexed, and half a credential has no shape to go by. The class is
# anything but spaces and East Asian scripts, in which a "word" would be the whole sentence.
_CUT_WORD = re.compile(r"(?<![^\s…\u2e80-\ud7ff])[^\s…\u2e80-\ud7ff]++…")
_HERE_DOCUMENT = re.compile(
    r"""(?<!<)(<<[-~]?[ \t]*+(?>\\?["'][^\s"']++["']?|\\?[A-Za-z_][\w-]*|(?<= <<)\d+))(?! …).+""", re.DOTALL
)


def redact(text: str) -> str:
    """Masks credentials, and leaves out here-documents and any word that shortening has cut in two."""
    from deck.present.credentials import commands, names, shapes  # compiling them would slow every start

    finders = (
        names.named_values, commands.flag_values, commands.piped_values,
        shapes.known_tokens, shapes.url_passwords, shapes.random_strings,
    )  # fmt: skip
    spans = [span for find in finders for span in find(text)]
    if "…" in text:
        spans += [(word.start(), word.end() - 1) for word in _CUT_WORD.finditer(text)]
    if document := _HERE_DOCUMENT.search(text):
        return _masked(text[: document.end(1)], spans) + " …"
    return _masked(text, spans)


@lru_cache(1024)
def redact_name(name: str) -> str:
    """For a folder, host, model or tool. Such a name may well look random, and scripts need it whole."""
    from deck.present.credentials import names, shapes

    return _masked(name, [*names.named_values(name), *shapes.known_tokens(name), *shapes.url_passwords(name)])


def redact_brief(text: str, limit: int) -> str:
    """As `brief`, but masked before it is cut."""
    return brief(redact(clean(text)), limit)


def redact_json(value: Any, field: str = "") -> Any:
    """A copy with every text masked but ids, so that a field that is added later is safe too."""
    if isinstance(value, dict):
        return {name: redact_json(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_json(item, field) for item in value]
    if not isinstance(value, str) or field in _IDS:
        return value
    return redact_name(value) if field in _NAMES else redact(value)


def _masked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    parts: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start < min(end, len(text)):
            if start > position or not parts:
                parts += [text[position:start], MASK]
            position = max(position, end)
    return "".join(parts) + text[position:]
