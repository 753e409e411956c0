"""Writes and removes the archive's files. Each appears whole or not at all."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from deck.config.paths import DRAFT_PREFIX, atomic_file, data_folder, make_private
from deck.model.packing.zstd import zstd
from deck.sources.source import Listing, SourceError
from deck.sources.storage.archive import VERSION, Header, archive_folder, copy_path

LEFT_FREE = 100 << 20  # bytes of the disk, so that engines can go on writing
PIECE = 1 << 20
SHRUNK = 0.9  # of its copy's size. An origin that is smaller than this has lost something

_OPTIONS: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}


@contextmanager
def locked() -> Iterator[None]:
    """Held for one change at a time, so that no deck waits long for another."""
    make_private(data_folder())
    with open(os.open(make_private(archive_folder()) / "lock", os.O_CREAT | os.O_RDWR, 0o600), "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def write_copy(engine: str, listing: Listing, content: IO[bytes]) -> int:
    """Needs the lock. Returns the copy's size. If it fails, the earlier copy stays."""
    path = copy_path(engine, listing.origin)
    with atomic_file(make_private(path.parent) / path.name, sync=True) as file:
        file.write(Header(VERSION, listing.origin, listing.stamp, listing.modified).frame())
        packer = zstd.ZstdCompressor(options=_OPTIONS)
        while piece := _read(content):
            if shutil.disk_usage(path.parent).free < LEFT_FREE:
                raise OSError(errno.ENOSPC, f"under {LEFT_FREE >> 20} MB of the disk is free")
            file.write(packer.compress(piece))
        file.write(packer.flush())
        file.flush()
        os.utime(file.fileno(), (listing.modified, listing.modified))
        _set_aside_if_larger(path, size := file.tell())
    return size


def _read(content: IO[bytes]) -> bytes:
    """A fault of the transcript's is no OSError, which would say that the archive cannot be written."""
    try:
        return content.read(PIECE)
    except OSError as error:
        raise SourceError(error.strerror or str(error)) from None


def _set_aside_if_larger(path: Path, size: int) -> None:
    """An engine that cuts a transcript short, or begins it anew, must not take the copy with it."""
    with suppress(FileNotFoundError, FileExistsError):
        if (earlier := path.stat()).st_size * SHRUNK > size:
            aside = path.with_suffix(f".{earlier.st_mtime_ns}.earlier")
            with open(path, "rb") as copy, atomic_file(aside, overwrite=False, sync=True) as file:
                shutil.copyfileobj(copy, file)


def remove_drafts() -> None:
    """Needs the lock, under which any draft is of a deck that was killed."""
    for draft in archive_folder().glob(f"*/{DRAFT_PREFIX}*"):
        draft.unlink(missing_ok=True)


def is_forgotten(engine: str, origin: str) -> bool:
    return os.path.exists(_forgotten_mark(copy_path(engine, origin)))


def forget(origins: Iterable[tuple[str, str]]) -> int:
    """Removes their copies, and marks them so that they are not kept again. Returns how many had one."""
    paths, removed = [copy_path(engine, origin) for engine, origin in origins], 0
    with locked():
        remove_drafts()
        stems = {path.stem for path in paths}
        for earlier in archive_folder().glob("*/*.earlier"):
            if earlier.name.partition(".")[0] in stems:
                earlier.unlink()
        for path in paths:
            with suppress(FileNotFoundError):
                path.unlink()
                removed += 1
        for mark in map(_forgotten_mark, paths):  # last, since on a full disk only the removals make room
            (make_private(mark.parent) / mark.name).touch(0o600)
    return removed


def _forgotten_mark(copy: Path) -> Path:
    """An empty file, whose name is only a digest."""
    return archive_folder() / ".forgotten" / copy.stem
