"""The archive's format, and how a source reads a kept copy once its engine has deleted the original.

A copy is one Zstandard file, which `zstd -d` turns back into the engine's own file. It opens with a skippable
frame that names its origin, so the archive needs no catalogue that could be damaged or disagree with it.
"""

import os
import struct
from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from deck.config.paths import data_folder
from deck.model.problems import Problem
from deck.sources.records import names_in
from deck.sources.source import Listing, SourceError

VERSION = 1
SUFFIX = ".zst"
KEPT = "kept "  # begins the stamp of an origin of which only the copy is left

_FRAME = struct.Struct("<II")  # a magic number, and the length of what follows
_SKIPPABLE = 0x184D2A5D
_HEADER_LIMIT = 1 << 16


class NewerCopyError(SourceError):
    pass


class Header(Struct, frozen=True):
    version: int
    origin: str = ""
    stamp: str = ""  # the origin's, when it was copied
    modified: float = 0.0

    def frame(self) -> bytes:
        if len(content := msgspec.json.encode(self)) > _HEADER_LIMIT:
            raise SourceError(f"its name is longer than the limit of {_HEADER_LIMIT >> 10} KiB")
        return _FRAME.pack(_SKIPPABLE, len(content)) + content


def archive_folder() -> Path:
    return data_folder() / "archive"


def copy_name(origin: str) -> str:
    return xxh3_128_hexdigest(origin.encode(errors="surrogateescape")) + SUFFIX


def copy_path(engine: str, origin: str) -> Path:
    return archive_folder() / engine / copy_name(origin)


def find_copy(origin: str) -> str:
    """The path of its copy, for a caller that knows no engine. Raises FileNotFoundError."""
    folder = archive_folder()
    for engine in names_in(str(folder)):
        if os.path.isfile(path := f"{folder}/{engine}/{copy_name(origin)}"):
            header_of(path)
            return path
    raise FileNotFoundError(origin)


def header_of(path: str) -> Header:
    """Raises OSError, or SourceError if it is damaged or from a newer deck."""
    status = os.stat(path)
    return _read_header(path, status.st_ino, status.st_ctime_ns)


@lru_cache(maxsize=1 << 16)
def _read_header(path: str, inode: int, changed: int) -> Header:
    with open(path, "rb", buffering=1024) as file:
        try:
            magic, length = _FRAME.unpack(file.read(_FRAME.size))
            header = msgspec.json.decode(file.read(min(length, _HEADER_LIMIT)), type=Header)
        except (struct.error, ValueError, RecursionError):
            magic = 0
    if magic == _SKIPPABLE and header.version > VERSION:
        raise NewerCopyError("was kept by a newer deck. Upgrade deck to read it")
    if magic != _SKIPPABLE or copy_name(header.origin) != os.path.basename(path):
        raise SourceError("is a damaged copy in deck's archive. Restore it from a backup, or delete it")
    return header


def has_copies(engine: str) -> bool:
    return os.path.isdir(archive_folder() / engine)


def _only_kept(engine: str, listed: Container[str], problems: list[Problem]) -> Iterator[Listing]:
    """The origins that have a copy, and are not among those `listed`, which holds their `copy_name`s."""
    folder = str(archive_folder() / engine)
    for name in sorted(names_in(folder)):
        if name.endswith(SUFFIX) and name not in listed:
            try:
                header = header_of(path := f"{folder}/{name}")
            except FileNotFoundError:
                continue
            except (OSError, SourceError) as error:
                problems.append(Problem(path, getattr(error, "strerror", None) or str(error)))
                continue
            yield Listing(header.origin, header.modified, KEPT + header.stamp)


def with_copies(engine: str, listings: Iterator[Listing], problems: list[Problem]) -> Iterator[Listing]:
    """The listings, and then those of the origins that only the archive still has."""
    if not has_copies(engine):
        yield from listings
        return
    listed = set()
    for listing in listings:
        listed.add(copy_name(listing.origin))
        yield listing
    yield from (one for one in _only_kept(engine, listed, problems) if not os.path.exists(one.origin))


def is_only_kept(listing: Listing) -> bool:
    return listing.stamp.startswith(KEPT)
