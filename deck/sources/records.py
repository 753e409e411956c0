"""JSON records as engines really write them. The one place that repairs a broken record."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec.json import Decoder

from deck.model.events import TIMELESS
from deck.model.text import brief

T = TypeVar("T")

BROKEN = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
FUTURE_LIMIT = 86_400.0  # a time further ahead than this is a mistake, and would hold back all later ones

ANYTHING: "Decoder[Any]" = Decoder()

_WITH_NAMES = ContextVar("with_names", default=True)
_SURROGATE = re.compile("[\ud800-\udfff]")
_RECORD_START = re.compile(r'(?<![\s:,\[\\])\{"|(?<=\x00)\{"')
_from_iso = datetime.fromisoformat
_EARLIEST = 1e8  # seconds, in 1973. A smaller number is a count or a duration, and no time
_MOST_STARTS = 8
_MOST_VALUES = 1 << 20  # mending builds each of them, at some 70 bytes apiece
_TOLERANT = json.JSONDecoder(strict=False, parse_constant=lambda name: None)
_SUMMARY_ARGUMENTS = (
    "command", "cmd", "pattern", "query", "url", "file_path", "filePath", "notebook_path", "path",
    "question", "description", "summary", "subject", "skill", "prompt",
)  # fmt: skip


def mend(line: bytes) -> tuple[list[bytes], str]:
    """The whole records in a line that did not decode, as clean JSON, and what was wrong with it."""
    if line.count(b",") > _MOST_VALUES:
        return [], "damaged, and too large to mend, so skipped"
    text = line.decode("utf-8-sig", "replace").strip()
    try:
        records = list(_whole_records(text))
        mended = [_SURROGATE.sub("\ufffd", json.dumps(r, ensure_ascii=False)).encode() for r, _ in records]
    except RecursionError:
        return [], "nested too deeply, skipped"
    if not records:
        return [], "a run of NUL bytes, skipped" if not text.strip("\0") else "not a JSON record, skipped"
    if sum(length for _, length in records) < len(text.replace("\0", "")):
        return mended, "torn: the whole record was kept and the rest skipped"
    return mended, "damaged, and mended"


def _whole_records(text: str) -> Iterator[tuple[Any, int]]:
    """A crash leaves a cut record or NULs, and the next record is appended to that same line."""
    position = 0
    for _ in range(_MOST_STARTS):
        try:
            record, end = _TOLERANT.raw_decode(text, position)
        except ValueError:
            end = 0
        if end and isinstance(record, dict) and text[end : end + 1] in ("", "{", "\0"):
            yield record, end - position
            position = end
        elif following := _RECORD_START.search(text, position + 1) or _after_cut(text, position):
            position = following.start()
        else:
            return
        if position >= len(text):
            return


def _after_cut(text: str, position: int) -> re.Match[str] | None:
    """After a cut at a colon or comma, the next record is found by its first key, which all share."""
    opening = text[position : text.find(":", position) + 1]
    return re.compile(re.escape(opening)).search(text, position + 1) if 3 < len(opening) < 40 else None


def decode(content: bytes | msgspec.Raw, decoder: "Decoder[T]") -> T | None:
    """One value, mended if need be. None if it is beyond repair or of another shape."""
    try:
        return decoder.decode(content)
    except msgspec.ValidationError:
        return None
    except BROKEN:
        # Wrapped, so that a bare string or list can be mended too.
        for record in mend(b'{"value":%b}' % bytes(content).removeprefix(b"\xef\xbb\xbf"))[0][:1]:
            try:
                return decoder.decode(record[len(b'{"value": ') : -1])
            except BROKEN:
                break
        return None


def json_in(text: str) -> Any:
    """Arguments and outputs are often a JSON object inside a string."""
    return decode(text.encode(), ANYTHING) if text.startswith("{") else None


def dig(value: object, *names: str) -> Any:
    """A value from nested objects of no known shape, or None."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def letters_of(text: str) -> str:
    """For comparing text whose case and punctuation have been changed for display or quoting."""
    return "".join(filter(str.isalnum, text.casefold()))


def read_document(path: str, decoder: "Decoder[T]", limit: int = 16 << 20) -> T | None:
    """A small file that its engine rewrites at will, so it may be missing or half-written."""
    try:
        with open(path, "rb") as file:
            return decode(file.read(limit), decoder)
    except OSError:
        return None


def names_in(folder: str) -> list[str]:
    """Empty if it cannot be listed."""
    try:
        return os.listdir(folder)
    except OSError:
        return []


def modified_ns(path: str) -> int:
    """0 if it is gone."""
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def stamp_of(path: str) -> tuple[int, int, int] | None:
    """Changes when the file does, so it can key a cache. None if it is gone."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def parse_time(stamp: object) -> float | None:
    """Seconds since the epoch, from ISO 8601 text or a number. None if absent or absurd.

    A number may count seconds, milliseconds, microseconds or nanoseconds: its size tells which.
    """
    if isinstance(stamp, str):
        try:
            moment = _from_iso(stamp)
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (ValueError, OverflowError):
            return None
    elif isinstance(stamp, int | float) and _EARLIEST <= stamp < _EARLIEST * 1e12:
        seconds = float(stamp)
        while seconds >= _EARLIEST * 1000:
            seconds /= 1000
    else:
        return None
    return seconds if TIMELESS <= seconds < time.time() + FUTURE_LIMIT else None


def summarise_input(arguments: object) -> str:
    """What a tool call is about, in one line: its command, path, pattern or question."""
    while not isinstance(arguments, str):
        if isinstance(arguments, dict):
            preferred = next(filter(None, map(arguments.get, _SUMMARY_ARGUMENTS)), None)
            arguments = preferred or next(
                (v for v in arguments.values() if v and isinstance(v, str | list)), ""
            )
        elif isinstance(arguments, list):
            words = all(isinstance(word, str) for word in arguments)
            arguments = " ".join(arguments) if words else arguments[0]
        else:
            return ""
    return brief(arguments, 400)


def describe_input(arguments: object) -> str:
    """A tool call's whole input, for reading."""
    if not isinstance(arguments, dict):
        return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    texts = {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in arguments.items()}
    return "\n".join(
        f"{name}:\n{text}" if "\n" in text else f"{name}: {text}" for name, text in texts.items()
    )


@contextmanager
def inputs_without_names() -> Iterator[None]:
    """Within it, the body of a call holds only the values of its input. Search must not match their names."""
    token = _WITH_NAMES.set(False)
    try:
        yield
    finally:
        _WITH_NAMES.reset(token)


def input_body(arguments: object) -> str:
    if _WITH_NAMES.get():
        return describe_input(arguments)
    values, pending = [], [arguments]
    while pending:
        value = pending.pop()
        if isinstance(value, list) and all(type(word) is str for word in value):
            values.append(" ".join(value))  # often a command and its arguments
        elif isinstance(value, dict | list):
            pending += reversed(value.values() if isinstance(value, dict) else value)
        elif type(value) in (str, int):
            values.append(str(value))
    return "\n".join(values)
