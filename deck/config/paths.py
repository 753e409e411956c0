"""deck's own folders. They follow XDG on every system, and are private like the transcripts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from platformdirs.unix import Unix

from deck.config.machine import machine_id

DRAFT_PREFIX = ".deck-"

_FOLDERS = Unix("deck")


def config_file() -> Path:
    return _FOLDERS.user_config_path / "config.toml"


def cache_folder() -> Path:
    return _FOLDERS.user_cache_path


def data_folder() -> Path:
    return _FOLDERS.user_data_path


def machine_name() -> str:
    """For people to read. It can change, so a file that must be found again takes `machine_key`."""
    return os.uname().nodename.replace("/", "_") or "local"


def machine_key() -> str:
    """Goes into file names, so that machines which share a home never share a file."""
    return machine_id(cache_folder()) or machine_name()


def machine_file(folder: Path, stem: str) -> Path:
    """This machine's own file. One that was stored under its hostname is taken over."""
    path, by_name = folder / f"{stem}-{machine_key()}", folder / f"{stem}-{machine_name()}"
    if not os.path.exists(path) and os.path.exists(by_name):
        try:
            by_name.rename(path)
        except FileNotFoundError:  # another deck has just done so
            return path
        except OSError:
            return by_name
    return path


def make_private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    return folder


@contextmanager
def atomic_file(
    path: Path, *, mode: int = 0o600, overwrite: bool = True, sync: bool = False
) -> Iterator[BinaryIO]:
    """The file appears whole or not at all. Without `overwrite`, an existing one raises FileExistsError."""
    draft = path.parent / f"{DRAFT_PREFIX}{os.urandom(8).hex()}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            yield file
            file.flush()
            if mode != 0o600:
                os.fchmod(file.fileno(), mode)
            if sync:
                os.fsync(file.fileno())
        if not overwrite:
            try:
                os.link(draft, path)
                return
            except OSError:  # the name is taken, or the file system has no hard links
                path.touch(0o600, exist_ok=False)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(
    path: Path, content: bytes, *, mode: int = 0o600, overwrite: bool = True, sync: bool = False
) -> None:
    with atomic_file(path, mode=mode, overwrite=overwrite, sync=sync) as file:
        file.write(content)


def write_cache(path: Path, content: bytes) -> None:
    """Also makes its folder, private to the user."""
    make_private(path.parent)
    write_atomically(path, content)
