"""Reads a file of JSON lines from where the last reading stopped."""

import os
import time
from collections.abc import Sequence
from typing import IO, Any

import msgspec
from msgspec import Struct, field
from xxhash import xxh3_64_intdigest

from deck.model.events import Delivery, Reply, Response, ToolCall
from deck.model.problems import Problem
from deck.sources.parser import Fault, Output, Parser
from deck.sources.records import BROKEN, mend
from deck.sources.source import NEWER_FORMAT, Reading
from deck.sources.storage.compression import is_compressed, open_content

LINE_LIMIT = 128 << 20
PIECE_SIZE = 8 << 20
REWRITE_TIME = 5.0  # seconds for which a broken document is taken to be half-written, and keeps its events
_FINGERPRINT_SIZE = 1024
_SPOKEN = (Delivery, Reply, Response, ToolCall)


class Cursor(Struct, array_like=True):
    parser: bytes = b""
    offset: int = 0
    line: int = 0
    mid_line: bool = False  # the last record was whole, but its newline had not arrived
    fingerprint: int = 0
    size: int = -1
    modified: int = 0
    faults: dict[str, Fault] = field(default_factory=dict)
    has_conversation: bool = False
    skimmed: bool = False  # see `skim.py`
    fed: int = 0  # where the last line ends that skimming did not skip

    def parser_of(self, kind: type[Parser], path: str) -> Parser:
        return msgspec.msgpack.decode(self.parser, type=kind) if self.parser else kind(path)


decode_cursor = msgspec.msgpack.Decoder(Cursor).decode
_encode = msgspec.msgpack.Encoder().encode


def encode_cursor(cursor: Cursor, parser: Parser) -> bytes:
    cursor.parser = _encode(parser)
    return _encode(cursor)


def read_on(
    path: str, kind: type[Parser], saved: bytes | None, *, bodies: bool = False, spend_only: bool = False
) -> Reading:
    appended_to = not (kind.whole_file or is_compressed(path))
    with open_content(path, in_pieces=not kind.whole_file) as (file, stat):
        cursor = decode_cursor(saved) if saved else Cursor()
        changed = kind.whole_file or (stat.st_size, stat.st_mtime_ns) != (cursor.size, cursor.modified)
        if saved and (rewritten(file, stat, cursor) if appended_to else changed):
            cursor = Cursor()
        out = Output(cursor.faults, bodies=bodies, spend_only=spend_only)
        out.fresh, out.line = cursor.size < 0, cursor.line
        parser = cursor.parser_of(kind, path)
        unfinished = more = False
        if kind.whole_file:
            out.line, content = 1, file.read(LINE_LIMIT)
            # An empty document is one that its engine is about to write.
            records = decode_line(content, kind, out) if content else []
            if saved and not records and abs(time.time() - stat.st_mtime) < REWRITE_TIME:
                return Reading([], saved, problems=out.problems(path))
            for record in records:
                parser.feed(record, 0, out)
        else:
            file.seek(cursor.offset)
            unfinished, more = _read_lines(file, parser, cursor, out, cursor.offset + PIECE_SIZE)
        cursor.line = out.line
        cursor.has_conversation = cursor.has_conversation or any(type(one) in _SPOKEN for one in out.events)
        cursor.size, cursor.modified = stat.st_size, stat.st_mtime_ns
        cursor.fingerprint = fingerprint(file, cursor.offset) if appended_to else 0
    problems = out.problems(path)
    if not cursor.has_conversation and out.count_unknown() >= max(2, out.line / 2):
        problems.append(Problem(path, NEWER_FORMAT))
    if unfinished:
        problems.append(Problem(path, f"line {out.line + 1}: half-written, so not read yet", minor=True))
    return Reading(
        out.events,
        encode_cursor(cursor, parser),
        out.fresh,
        more,
        problems,
        out.bodies or [],
        limits=out.limits,
    )


def rewritten(file: IO[bytes], stat: os.stat_result, cursor: Cursor) -> bool:
    """An append always grows a file, and leaves its start and what was last read alone."""
    if stat.st_size == cursor.size and stat.st_mtime_ns != cursor.modified:
        return True
    return stat.st_size < cursor.offset or fingerprint(file, cursor.offset) != cursor.fingerprint


def fingerprint(file: IO[bytes], offset: int) -> int:
    size = min(offset, _FINGERPRINT_SIZE)
    return xxh3_64_intdigest(os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, offset - size))


def _read_lines(file: IO[bytes], parser: Parser, cursor: Cursor, out: Output, stop: int) -> tuple[bool, bool]:
    """Returns whether a half-written line remains, and whether it stopped early."""
    readline, decode, feed = file.readline, parser.decoder.decode, parser.feed
    offset = cursor.offset
    out.line -= cursor.mid_line and bool(file.read(1))
    file.seek(offset)
    ended = not cursor.mid_line
    while offset < stop and (line := readline(LINE_LIMIT)):
        length = len(line)
        if line[-1] == 10:
            ended = True
        else:
            length, has_end = _skip_line(file, length) if length == LINE_LIMIT else (length, False)
            if not has_end and not (length == len(line) and _is_whole(line, parser)):
                cursor.offset, cursor.mid_line = offset, not ended
                return True, False
            ended = has_end
            if length > len(line):
                offset, out.line = offset + length, out.line + 1
                out.fault(f"longer than the limit of {LINE_LIMIT >> 20} MiB, skipped")
                continue
        out.line += 1
        try:
            records: Sequence[Any] = (decode(line),)
        except BROKEN:
            records = decode_line(line, type(parser), out)
        for record in records:
            try:
                feed(record, offset, out)
            except Exception as error:  # one odd record must not cost the rest of the file
                out.fault(f"not understood ({type(error).__name__}), skipped")
        offset += length
    cursor.offset, cursor.mid_line = offset, not ended
    return False, offset >= stop


def _is_whole(line: bytes, parser: Parser) -> bool:
    """A file may lack its last newline."""
    try:
        return line.rstrip().endswith(b"}") and parser.decoder.decode(line) is not None
    except BROKEN:
        return False


def _skip_line(file: IO[bytes], length: int) -> tuple[int, bool]:
    while rest := file.readline(1 << 20):
        length += len(rest)
        if rest.endswith(b"\n"):
            return length, True
    return length, False


def decode_line(line: bytes, kind: type[Parser], out: Output) -> list[Any]:
    try:
        return [kind.decoder.decode(line)]
    except BROKEN:
        if not line.strip():
            return []
    mended, fault = mend(line)
    records = []
    for record in mended:
        try:
            records.append(kind.decoder.decode(record))
        except BROKEN:
            fault = "a record of an unexpected shape, skipped"
    out.fault(fault, minor=fault.endswith("mended"))
    return records
