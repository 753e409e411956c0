"""Opens transcripts that their engine may have packed."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from deck.sources.source import SourceError


def is_compressed(path: str) -> bool:
    return path.endswith((".zst", ".gz"))


@contextmanager
def open_content(path: str) -> Iterator[tuple[IO[bytes], os.stat_result]]:
    # Without O_NONBLOCK, a pipe that is named like a transcript would hang the collector.
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=1 << 17) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise SourceError("not a regular file")
        if not is_compressed(path):
            yield file, status
            return
        import gzip
        import zlib

        from deck.sources.zstd import zstd

        try:
            with (gzip.open if path.endswith(".gz") else zstd.open)(file, "rb") as unpacked:
                yield cast(IO[bytes], unpacked), status
        except (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError) as error:
            raise SourceError(f"cannot be unpacked: {error}") from None
