"""Reads a transcript for one search: the lines that may hold its words, and what the parser needs besides."""

from collections.abc import Iterator
from typing import IO

from stringzilla import Str

from deck.history.search.raw_scan import RawScan
from deck.sources.parser import NeedsEveryLine, Output, Parser
from deck.sources.source import Reading
from deck.sources.storage.compression import open_content
from deck.sources.storage.tail import LINE_LIMIT

PIECE_SIZE = 1 << 18
SMALLEST_FILE = 1 << 16  # bytes
MOST_WANTED = 0.25  # of the lines in the first piece


def read_excerpt(path: str, kind: type[Parser], scan: RawScan) -> Iterator[Reading]:
    """Raises NeedsEveryLine for anything unusual, or if it saves little, as only a whole text is cached."""
    parser = kind(path)
    with open_content(path) as (file, stat):
        if stat.st_size < SMALLEST_FILE:
            raise NeedsEveryLine
        for at, piece in _pieces(file):
            count, wanted = Str(piece).count(b"\n"), scan.lines_in(piece)
            if at == 0 and len(wanted) > max(1, count * MOST_WANTED):
                raise NeedsEveryLine
            out = Output({}, bodies=True)
            try:
                _feed(parser, piece, count=count, wanted=wanted, at=at, out=out)
            except Exception:  # a whole reading mends or skips the line
                raise NeedsEveryLine from None
            if out.count_unknown() and parser.needs_next_line:
                raise NeedsEveryLine  # its format may be a newer one, which a whole reading reports
            yield Reading(out.events, b"", out.fresh, more=True, bodies=out.bodies or [])


def _pieces(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Whole lines, with the offset of the first."""
    at = 0
    while piece := file.read(PIECE_SIZE):
        piece += file.readline(LINE_LIMIT - PIECE_SIZE)
        if not piece.endswith(b"\n"):
            raise NeedsEveryLine  # half-written, or too long
        yield at, piece
        at += len(piece)


def _feed(parser: Parser, piece: bytes, *, count: int, wanted: list[int], at: int, out: Output) -> None:
    """Its events all point at the piece, since nobody fetches their bodies later."""
    records, start = parser.decoder.decode_lines(piece), 0
    if len(records) != count:
        raise NeedsEveryLine
    for line in wanted:
        parser.pass_over(records[start:line], at, out)
        parser.feed(records[line], at, out)
        start = line + 1
    parser.pass_over(records[start:], at, out)
