"""Digests of deck's own code, by which a store knows what another release has put in it."""

import os
import sys
from collections.abc import Iterator
from functools import cache

from xxhash import xxh3_64, xxh3_64_intdigest

import deck
from deck.sources.source import Source


@cache
def code_digest(*folders: str) -> int:
    """Of the modules in these folders of the package."""
    code = xxh3_64()
    for folder in folders:
        for path in sorted(_modules_in(os.path.join(os.path.dirname(deck.__file__), folder))):
            with open(path, "rb", buffering=0) as file:
                code.update(file.read())
    return code.intdigest() >> 1


def plugin_digest(source: Source) -> int:
    """Of the package that provides a source, or 0 if that is deck."""
    name = type(source).__module__.partition(".")[0]
    if name == "deck":
        return 0
    module = sys.modules[name]
    folders = getattr(module, "__path__", ())
    paths = [path for folder in folders for path in _modules_in(folder)] if folders else [module.__file__]
    # An upgrade writes every file anew, even one whose text is the same.
    stats = [
        (path, (stat := os.stat(path)).st_size, stat.st_mtime_ns) for path in sorted(filter(None, paths))
    ]
    return xxh3_64_intdigest(ascii(stats).encode()) >> 1


def _modules_in(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (os.path.join(parent, name) for name in names if name.endswith(".py"))
