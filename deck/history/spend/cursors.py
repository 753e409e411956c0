"""How far the ledger has read each long, recent origin. A cursor may hold text, so it stays in the cache."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_digest, xxh3_128_hexdigest

from deck.config.paths import cache_folder, machine_key, make_private, write_cache

KEPT_FOR = 86_400.0


def _folder() -> Path:
    return cache_folder() / f"spend-cursors-{machine_key()}"


def _path(engine: str, origin: str) -> Path:
    return _folder() / xxh3_128_hexdigest(f"{engine} {origin}".encode(errors="replace"))


def load(engine: str, origin: str, entry: bytes) -> bytes | None:
    """The cursor at which this very entry ends."""
    with suppress(OSError):
        saved = _path(engine, origin).read_bytes()
        if saved[:8] == xxh3_64_digest(entry + saved[8:]):
            return saved[8:]
    return None


def save(engine: str, origin: str, entry: bytes, cursor: bytes) -> None:
    with suppress(OSError):  # then it is read from its start
        make_private(cache_folder())
        write_cache(_path(engine, origin), xxh3_64_digest(entry + cursor) + cursor)


def drop(engine: str, origin: str) -> None:
    with suppress(OSError):
        _path(engine, origin).unlink()


def drop_old() -> None:
    with suppress(OSError):
        for path in _folder().iterdir():
            if path.stat().st_mtime < time.time() - KEPT_FOR:
                path.unlink()


def drop_all() -> None:
    shutil.rmtree(_folder(), ignore_errors=True)
