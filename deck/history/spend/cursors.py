"""How far the ledger has read each long origin. A cursor may hold text, so it stays in the cache."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from deck.config.paths import cache_folder, machine_key, make_private, write_cache

KEPT_FOR = 30 * 86_400.0


def _folder() -> Path:
    return cache_folder() / f"spend-cursors-{machine_key()}"


def _path(engine: str, origin: str) -> Path:
    return _folder() / xxh3_128_hexdigest(f"{engine} {origin}".encode(errors="replace"))


def load(engine: str, origin: str, digest: int) -> bytes | None:
    """Only the cursor with this digest fits what the ledger holds."""
    with suppress(OSError):
        if _digest(saved := _path(engine, origin).read_bytes()) == digest:
            return saved
    return None


def save(engine: str, origin: str, cursor: bytes) -> int:
    """Returns its digest."""
    with suppress(OSError):  # then it is read from its start
        make_private(cache_folder())
        write_cache(_path(engine, origin), cursor)
    return _digest(cursor)


def _digest(cursor: bytes) -> int:
    return xxh3_64_intdigest(cursor) >> 1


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
