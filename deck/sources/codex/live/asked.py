"""What a call in a rollout asks for. A script could compute anything, so only a literal call is read."""

import re
from typing import Any, NamedTuple

from deck.model.bodies import Patch
from deck.sources.codex import records as r
from deck.sources.codex.tools import LITERAL, input_of, unquoted
from deck.sources.content.patches import applies_envelope
from deck.sources.live.answers import lines_from
from deck.sources.records import decode, dig, parse_time, string

# One call of one tool, perhaps with its input in a constant and its result printed.
_PLAIN_SCRIPT = re.compile(
    rf"""\s*(?:const\ (?P<constant>\w+)\ =\ (?P<value>{LITERAL});\s*)?
    (?:text\(|const\ \w+\ =\ )?
    await\ tools\.(?P<tool>\w+)\((?P<input>(?:{LITERAL}|[\w\s{{}}\[\]:,.])*)\)\)?;?
    \s*(?:text\([\w.]+\);?)?\s*""",
    re.VERBOSE | re.DOTALL,
)
_FIELD = re.compile(rf"""(?:^\{{|,)\s*["']?(\w+)["']?\s*:\s*{LITERAL}(?=\s*[,}}])""", re.DOTALL)
_PLAIN_LITERAL = re.compile(r"""(?:[^\\]|\\[ntr"'`\\/$]|\\u[0-9a-fA-F]{4})*+""", re.DOTALL)


class AskedCall(NamedTuple):
    id: str
    t: float
    tool: str
    arguments: Any  # None if the script is not plain
    text: str  # its input as recorded

    @property
    def command(self) -> str:
        return string(dig(self.arguments, "cmd") or dig(self.arguments, "command"))

    @property
    def patches(self) -> tuple[Patch, ...]:
        return tuple(applies_envelope("", self.arguments)) if self.tool == "apply_patch" else ()


def asked_at(path: str, position: int) -> AskedCall | None:
    record = decode(next(lines_from(path, position), b""), r.RECORD)
    item = decode(record.payload, r.ITEM) if record else None
    if record is None or item is None:
        return None
    tool, arguments = item.name or "", input_of(item)
    text = arguments if isinstance(arguments, str) else ""
    if tool == "exec":
        tool, arguments = _in_script(text)
    return AskedCall(item.call_id or "", parse_time(record.timestamp) or 0.0, tool, arguments, text)


def _in_script(script: str) -> tuple[str, Any]:
    if (found := _PLAIN_SCRIPT.fullmatch(script)) is None:
        return "exec", None
    given = found["value"] if found["input"].strip() == found["constant"] else found["input"].strip()
    if re.fullmatch(LITERAL, given, re.DOTALL):
        return found["tool"], _value_of(given)
    return found["tool"], {name: _value_of(literal) for name, literal in _FIELD.findall(given)}


def _value_of(literal: str) -> str | None:
    computed = literal.startswith("`") and "${" in literal
    return unquoted(literal) if _PLAIN_LITERAL.fullmatch(literal) and not computed else None
