"""Where a value ends, once a name or a flag has shown where it starts."""

import re

Extent = tuple[int, int]

# A quote that is never closed runs to the end. The first form is a string inside another string.
_QUOTED = r"""(?: \\"(?:[^\\]|\\(?!"))*(?:\\")? | "(?:[^"\\]|\\.)*"? | '(?:[^'\\]|\\.)*'? | `[^`]*+`? )"""
_BARE = rf"(?: \((?:{_QUOTED}|[^)])*\)? | [=\[$]{_QUOTED} | \\. | \S )"
_VALUE = re.compile(
    rf"[bfru]?{_QUOTED}+ (?: (?![,;)\]}}&|]) {_BARE}+ )? | \[[^\]]*+\]?\S*+ | {_BARE}+",
    re.VERBOSE | re.DOTALL,
)
# Up to the end of the line or of the enclosing quote, or, as labels have lost their lines, the next key.
_MORE_WORDS = re.compile(r"""(?:[ \t]++(?![\w.-]++:\s|[|&(])(?:[^\s"']|["'](?=\w))+)*""")
_QUOTES = "\"'`"


def value_at(text: str, start: int, *, several_words: bool = False) -> Extent:
    """Without the quotes around it. The span is empty if no value is there."""
    if not (found := _VALUE.match(text, start)):
        return start, start
    value, end = found[0], found.end()
    if several_words and value.rstrip(",;)]}")[-1:] not in _QUOTES and (more := _MORE_WORDS.match(text, end)):
        value, end = value + more[0], more.end()
    opening = 2 if value.startswith('\\"') else int(value[0] in _QUOTES)
    inner = value[opening:].rstrip(_QUOTES + "\\,;")
    return start + opening, start + opening + len(inner)
