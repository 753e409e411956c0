"""Reads only the lines of a transcript that can bear on its spend. The parser is the usual one."""

import os
from io import BytesIO

from stringzilla import Str

from deck.sources.parser import NeedsEveryLine, NeedsSkippedLines, Output, Parser
from deck.sources.source import Reading
from deck.sources.storage.compression import is_packed, open_regular
from deck.sources.storage.tail import (
    PIECE_SIZE,
    Cursor,
    decode_cursor,
    decode_line,
    encode_cursor,
    fingerprint,
    read_on,
    rewritten,
)

Lines = list[tuple[int, int]]  # where each starts and stops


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
        out, parser = Output(cursor.faults, spend_only=True), cursor.parser_of(kind, path)
        out.fresh, out.skips_lines, out.line = cursor.size < 0, True, cursor.line
        try:
            if start := _feed_opening(parser, piece, end, cursor.offset, out):
                cursor.fed = cursor.offset + start
            _feed_marked(parser, piece, _marked_lines(piece, start, end, parser), file.fileno(), cursor, out)
        except Exception:
            raise NeedsEveryLine from None
        if out.count_unknown() and parser.needs_next_line:
            raise NeedsEveryLine
        cursor.line = out.line
        cursor.offset, cursor.size, cursor.modified = cursor.offset + end, stat.st_size, stat.st_mtime_ns
        cursor.fingerprint = fingerprint(file, cursor.offset)
    return Reading(out.events, encode_cursor(cursor, parser), out.fresh, more, out.problems(path))


def _feed_opening(parser: Parser, piece: bytes, end: int, offset: int, out: Output) -> int:
    """Returns where it ends. Its lines are numbered, so damage in it is reported as ever."""
    start = 0
    while start < end and parser.needs_next_line:
        stop, out.line = piece.find(b"\n", start) + 1, out.line + 1
        for record in decode_line(piece[start:stop], type(parser), out):
            parser.feed(record, offset + start, out)
        start = stop
    return start


def _marked_lines(piece: bytes, start: int, end: int, parser: Parser) -> Lines:
    find, lines = Str(piece).find, dict[int, int]()
    for mark in parser.spend_marks:
        stop = start
        while (found := find(mark, stop, end)) >= 0:
            lines[piece.rfind(b"\n", 0, found) + 1] = stop = piece.find(b"\n", found) + 1
    return sorted(lines.items())


def _feed_marked(parser: Parser, piece: bytes, lines: Lines, file: int, cursor: Cursor, out: Output) -> None:
    decode, feed, view, offset = parser.decoder.decode, parser.feed, memoryview(piece), cursor.offset
    out.has_skipped = True
    for start, stop in lines:
        try:
            feed(decode(view[start:stop]), offset + start, out)
        except NeedsSkippedLines:
            _feed_all(parser, file, cursor.fed, offset + stop, out)
        cursor.fed = offset + stop


def _feed_all(parser: Parser, file: int, start: int, stop: int, out: Output) -> None:
    if stop - start > PIECE_SIZE:
        raise NeedsEveryLine
    out.has_skipped = False
    for line in BytesIO(os.pread(file, stop - start, start)):
        parser.feed(parser.decoder.decode(line), start, out)
        start += len(line)
    out.has_skipped = True
