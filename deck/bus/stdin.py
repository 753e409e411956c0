"""Reads the events on `deck emit`'s stdin, each as soon as it is whole."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from io import BufferedReader

from msgspec import Raw

from deck.sources.spool import schema

Events = Sequence[bytes | Raw]


def read_events(stream: BufferedReader) -> Iterator[Events]:
    """JSON lines, after an opening array or object that may take several. A line of junk is a bad event."""
    rest, opening = b"", True
    while data := stream.read1(1 << 20):
        whole, newline, rest = (rest + data).rpartition(b"\n")
        if opening:
            whole = whole.removeprefix(BOM_UTF8).lstrip()
        if opening and (not whole or schema.is_unfinished(whole)):
            rest = whole + newline + rest
        else:
            yield from _events_in(whole)
            opening = False
        if len(rest) > schema.BODY_LIMIT:
            raise schema.TooLarge(
                f"a line or array is larger than the limit of {schema.BODY_LIMIT >> 20} MiB"
            )
    yield from _events_in(rest.removeprefix(BOM_UTF8))


def _events_in(text: bytes) -> Iterator[Events]:
    lines: list[bytes] = []
    for part in [text] if schema.is_json(text) else text.split(b"\n"):
        if (part.lstrip().startswith(b"[") or b'"events"' in part) and schema.is_json(part):
            yield lines
            yield schema.split(part)
            lines = []
        elif part.strip():
            lines.append(part)
    yield lines
