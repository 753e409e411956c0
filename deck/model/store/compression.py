"""Makes packed events small. Zstandard is imported on first use, since most starts never need it."""

from functools import cache
from typing import Any


def shrink(content: bytes) -> bytes:
    compressor = _compressor()
    shrunk: bytes = compressor.compress(content, compressor.FLUSH_FRAME)
    return shrunk


def expand(shrunk: bytes) -> bytes:
    content: bytes = _zstd().ZstdDecompressor().decompress(shrunk)
    return content


@cache
def _zstd() -> Any:
    from deck.model.store.zstd import zstd

    return zstd


@cache
def _compressor() -> Any:
    return _zstd().ZstdCompressor(-1)  # higher levels save next to nothing more on events
