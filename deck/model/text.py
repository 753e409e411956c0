"""The one sanitiser. Text from outside passes through it before any screen or report."""

import re

LABEL_LIMIT = 160
SIGNAL_LIMIT = 500
PATH_LIMIT = 4096
REASON_LIMIT = 20_000

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;:]{0,40}m")
_BIDI = "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_ACTIVE = re.compile(f"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufff9-\ufffb{_BIDI}]")
_LINE_BREAK = re.compile("\r\n|[\r\x85\u2028\u2029]")


def _visible(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def clean_block(text: str) -> str:
    """Keep the lines, drop colour codes, and turn whatever else a terminal would obey into a symbol."""
    if text.isprintable():
        return text
    text = _LINE_BREAK.sub("\n", _COLOUR_CODE.sub("", text))
    return _ACTIVE.sub(_visible, text).expandtabs(4)


def clean_verbatim(line: str) -> str:
    """For a line of a file: tabs stay, and all that a terminal would obey becomes a symbol."""
    return line if line.isprintable() else _ACTIVE.sub(_visible, line).replace("\n", "\u240a")


def clean(text: str) -> str:
    """As `clean_block`, on one line."""
    if text.isprintable():
        return text
    spaced = text.replace("\n", " ").replace("\t", " ")  # mostly all that was wrong, and cheap to mend
    if not spaced.isprintable():
        return " ".join(clean_block(text).split())
    while "  " in spaced:  # several times faster than splitting it into words
        spaced = spaced.replace("  ", " ")
    return spaced.strip()


def brief(text: str, limit: int = LABEL_LIMIT) -> str:
    """One clean line of at most `limit` characters, at a cost that does not grow with the text."""
    if len(text) <= limit and text.isprintable():
        return text.strip()
    line = clean(text[: limit * 2]).strip()
    return line[: limit - 1] + "…" if len(line) > limit or len(text) > limit * 2 else line


def reason(text: str) -> str:
    """A refusal's or failure's reason: whole, with its lines, up to a limit that no prose reaches."""
    return clean_block(text[:REASON_LIMIT]).strip() + ("…" if len(text) > REASON_LIMIT else "")
