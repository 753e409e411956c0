"""Reads only the lines of a transcript that can bear on its spend. The parser is the usual one."""

import os
from collections.abc import Iterator

from stringzilla import Str

from deck.sources.parser import NeedsEveryLine, Output, Parser
from deck.sources.records import BROKEN
from deck.sources.source import Reading
from deck.sources.storage.compression import is_packed, open_regular
from deck.sources.storage.tail import (
    PIECE_SIZE,
    Cursor,
    decode_cursor,
    encode_cursor,
    fingerprint,
    read_on,
    rewritten,
)


def read_spend(path: str, kind: type[Parser], saved: bytes | None) -> Reading:
    """Anything unusual sends it back to read every line, so damage is mended and reported as ever."""
    cursor = decode_cursor(saved) if saved else Cursor(skimmed=True)
    if not cursor.skimmed or is_packed(path):
        return read_on(path, kind, saved, spend_only=True)
    try:
        return _skim(path, kind, cursor)
    except (NeedsEveryLine, FileNotFoundError):  # deck may have kept a copy of one that is gone
        return read_on(path, kind, None, spend_only=True)


def _skim(path: str, kind: type[Parser], cursor: Cursor) -> Reading:
    file, stat = open_regular(path)
    with file:
        if cursor.size >= 0 and rewritten(file, stat, cursor):
            cursor = Cursor(skimmed=True)
        piece = os.pread(file.fileno(), min(PIECE_SIZE, stat.st_size - cursor.offset), cursor.offset)
        end, more = piece.rfind(b"\n") + 1, cursor.offset + len(piece) < stat.st_size
        if (more and not end) or (not more and piece[end:].rstrip().endswith(b"}")):
            raise NeedsEveryLine  # a huge line, or a last one that may lack only its newline
        out, parser = Output({}, spend_only=True), cursor.parser_of(kind, path)
        out.fresh, out.skips_lines = cursor.size < 0, True
        decode, view = kind.decoder.decode, memoryview(piece)
        for start, stop in _wanted_lines(piece, end, parser):
            try:
                record = decode(view[start:stop])
            except BROKEN:
                raise NeedsEveryLine from None
            try:
                parser.feed(record, cursor.offset + start, out)
            except Exception:
                raise NeedsEveryLine from None
        is_unknown = out.count_unknown() and parser.needs_next_line
        if is_unknown or not all(fault.minor for fault in out.faults.values()):
            raise NeedsEveryLine
        cursor.offset, cursor.size, cursor.modified = cursor.offset + end, stat.st_size, stat.st_mtime_ns
        cursor.fingerprint = fingerprint(file, cursor.offset)
    return Reading(out.events, encode_cursor(cursor, parser), out.fresh, more)


def _wanted_lines(piece: bytes, end: int, parser: Parser) -> Iterator[tuple[int, int]]:
    """Where each starts and stops. The parser is fed between one and the next."""
    position = 0
    while position < end and parser.needs_next_line:
        yield position, (position := piece.find(b"\n", position) + 1)
    text, lines = Str(piece), dict[int, int]()
    for mark in parser.spend_marks:
        stop = position
        while (found := text.find(mark, stop, end)) >= 0:
            lines[piece.rfind(b"\n", 0, found) + 1] = stop = piece.find(b"\n", found) + 1
    yield from sorted(lines.items())
