import os
from pathlib import Path

import msgspec

from deck.config.paths import make_private


def store(path: Path, value: object) -> None:
    """Write a private cache file, whole or not at all."""
    draft = make_private(path.parent) / f".{path.name}.{os.getpid()}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(msgspec.msgpack.encode(value))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
