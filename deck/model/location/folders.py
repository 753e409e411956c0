"""What the text of a path or of a remote's address says. It may be another system's, so no file is opened."""

import re

from deck.model.text import brief

_WINDOWS = re.compile(r"[A-Za-z]:(?:[\\/]|$)|\\\\")
_HOME = re.compile(r"(?:[A-Z]:|/var)?(?:/root|/(?:home|Users)(?:/[^/]+)?)?/?")
_ADDRESS = re.compile(
    r"(?:[\w+.-]+://)?(?:[^/]*@)?(?P<host>[\w.-]{2,})(?::\d+(?=/))?[:/]+(?P<path>[^?#@]++)(?!@)"
)


def normal_path(path: str) -> str:
    """With forward slashes, and none at the end. Elsewhere than on Windows, a backslash is part of a name."""
    if _WINDOWS.match(path):
        path = path.removeprefix("\\\\?\\").replace("\\", "/")
        path = path[:1].upper() + path[1:]
    return path.rstrip("/") or path[:1]


def folder_name(path: str) -> str:
    return normal_path(path).rpartition("/")[2] or path


def is_home(path: str) -> bool:
    """A home folder, or one that holds them."""
    return bool(_HOME.fullmatch(path))


def upwards(path: str) -> list[str]:
    """A normal path, and the folders above it that may be its repository.

    A home is left out: many keep their dotfiles in a repository there, which is not their projects'.
    """
    found = [path]
    while (path := path.rpartition("/")[0]) and not is_home(path):
        found.append(path)
    return found


def remote_of(address: str) -> str:
    """`host/owner/name` whatever the protocol, and without any password. Empty for a local path."""
    found = None if address.startswith((".", "file:")) else _ADDRESS.match(brief(address, 1000))
    return f"{found['host'].lower()}/{found['path'].strip('/').removesuffix('.git')}" if found else ""
