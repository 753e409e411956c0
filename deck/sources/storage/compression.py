"""Opens transcripts that their engine may have packed, or deleted after deck kept a copy."""

import atexit
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader, FileIO
from typing import IO, cast

from deck.sources.source import SourceError
from deck.sources.storage.archive import find_copy

MOST_PAUSED = 32
_PACKED = (".zst", ".gz")

# A packed file cannot be entered midway, so one that is read in pieces stays open between them.
_paused: dict[tuple[object, ...], tuple[ExitStack, BufferedReader]] = {}


def is_compressed(path: str) -> bool:
    """Whether `open_content` unpacks it, as it does the kept copy of a file that is gone."""
    return is_packed(path) or not os.path.exists(path)


def is_packed(path: str) -> bool:
    return path.endswith(_PACKED)


def open_regular(path: str) -> tuple[FileIO, os.stat_result]:
    """The file itself, unbuffered. The caller closes it."""
    # Without O_NONBLOCK, a pipe that is named like a transcript would hang the collector.
    file = FileIO(path, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        file.close()
        raise SourceError("not a regular file")
    return file, status


@contextmanager
def open_content(path: str, *, in_pieces: bool = False) -> Iterator[tuple[IO[bytes], os.stat_result]]:
    """With `in_pieces` the caller seeks first, as the file may stand where the last piece ended."""
    with ExitStack() as opened:
        try:
            raw, status = open_regular(path)
        except FileNotFoundError:
            raw, status = open_regular(path := find_copy(path))
        file = opened.enter_context(BufferedReader(raw, 1 << 17))
        if not is_packed(path):
            yield file, status
            return
        import gzip
        import zlib

        from deck.model.packing.zstd import zstd

        identity = path, status.st_ino, status.st_size, status.st_mtime_ns
        if in_pieces and identity in _paused:
            earlier, unpacked = _paused.pop(identity)
            opened.close()
            opened.enter_context(earlier)
        else:
            unpack = gzip.open if path.endswith(".gz") else zstd.open
            unpacked = cast(BufferedReader, opened.enter_context(unpack(file, "rb")))
        try:
            yield unpacked, status
            if in_pieces and unpacked.peek(1):
                _close_paused(but=MOST_PAUSED - 1)
                _paused[identity] = opened.pop_all(), unpacked
        except (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError) as error:
            raise SourceError(f"cannot be unpacked: {error}") from None


def _close_paused(but: int = 0) -> None:
    while len(_paused) > but:
        _paused.pop(next(iter(_paused)))[0].close()


os.register_at_fork(before=_close_paused)  # parent and child would share each file's position
atexit.register(_close_paused)
