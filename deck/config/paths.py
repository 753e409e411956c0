"""deck's own folders. They follow XDG on every system, and are private like the transcripts."""

import os
from pathlib import Path

from platformdirs.unix import Unix

_FOLDERS = Unix("deck")


def config_file() -> Path:
    return _FOLDERS.user_config_path / "config.toml"


def cache_folder() -> Path:
    return _FOLDERS.user_cache_path


def data_folder() -> Path:
    return _FOLDERS.user_data_path


def machine_name() -> str:
    """Goes into file names, so that machines which share a home never share a file."""
    return os.uname().nodename.replace("/", "_") or "local"


def make_private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    return folder
