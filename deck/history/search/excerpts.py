"""Reads a transcript for one search: the lines that may hold its words, and what the parser needs besides."""

import os
from collections.abc import Iterator
from io import FileIO

from stringzilla import count

from deck.history.search.raw_scan import RawScan
from deck.sources.parser import NeedsEveryLine, Output, Parser
from deck.sources.source import Reading
from deck.sources.storage.compression import open_regular

PIECE_SIZE = 100_000  # bytes. The C library would get a larger buffer from the kernel each time
LONGEST_LINE = 1 << 23
SMALLEST_FILE = 1 << 16
MOST_WANTED = 0.25  # of the lines so far, with a few to spare
SPARE_LINES = 4
EVENTS_AT_ONCE = 2000


def read_excerpt(path: str, kind: type[Parser], scan: RawScan) -> Iterator[Reading]:
    """Raises NeedsEveryLine for anything unusual, or if it saves little, as only a whole text is cached."""
    parser, out, all_lines, all_wanted = kind(path), Output({}, bodies=True), 0, 0
    file, stat = open_regular(path)
    with file:
        if stat.st_size < SMALLEST_FILE:
            raise NeedsEveryLine
        for at, piece in _pieces(file):
            lines, wanted = count(piece, b"\n"), scan.lines_in(piece)
            all_lines, all_wanted = all_lines + lines, all_wanted + len(wanted)
            if all_wanted > all_lines * MOST_WANTED + SPARE_LINES:
                raise NeedsEveryLine
            try:
                _feed(parser, piece, lines=lines, wanted=wanted, at=at, out=out)
            except Exception:  # a whole reading mends or skips the line
                raise NeedsEveryLine from None
            if parser.needs_next_line and out.count_unknown():
                raise NeedsEveryLine  # its format may be a newer one, which a whole reading reports
            if len(out.events) >= EVENTS_AT_ONCE:
                yield Reading(out.events, b"", out.fresh, more=True, bodies=out.bodies or [])
                out = Output({}, bodies=True)
    yield Reading(out.events, b"", out.fresh, bodies=out.bodies or [])


def _pieces(file: FileIO) -> Iterator[tuple[int, memoryview]]:
    """Whole lines, with the offset of the first."""
    at, size = 0, PIECE_SIZE
    while content := os.pread(file.fileno(), size, at):
        if end := content.rfind(b"\n") + 1:
            yield at, memoryview(content)[:end]
            at, size = at + end, PIECE_SIZE
        elif len(content) == size < LONGEST_LINE:
            size *= 2
        else:
            raise NeedsEveryLine  # half-written, or huge


def _feed(parser: Parser, piece: memoryview, *, lines: int, wanted: list[int], at: int, out: Output) -> None:
    """Its events all point at the piece, since nobody fetches their bodies later."""
    records, start = parser.decoder.decode_lines(piece), 0
    if len(records) != lines:
        raise NeedsEveryLine
    for line in wanted:
        parser.pass_over(records[start:line], at, out)
        parser.feed(records[line], at, out)
        start = line + 1
    parser.pass_over(records[start:], at, out)
