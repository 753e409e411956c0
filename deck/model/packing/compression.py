"""Compresses packed events. Zstandard is imported on first use, since most starts never need it."""

from functools import cache
from typing import Any


def compress(content: bytes) -> bytes:
    compressor = _compressor()
    compressed: bytes = compressor.compress(content, compressor.FLUSH_FRAME)
    return compressed


def decompress(compressed: bytes, *, most: int = -1) -> bytes:
    """Gives no more than `most` bytes, if that is set."""
    try:
        content: bytes = _zstd().ZstdDecompressor().decompress(compressed, most)
    except _zstd().ZstdError as error:
        raise ValueError(str(error)) from error
    return content


@cache
def _zstd() -> Any:
    from deck.model.packing.zstd import zstd

    return zstd


@cache
def _compressor() -> Any:
    return _zstd().ZstdCompressor(-1)  # higher levels save next to nothing more on events
