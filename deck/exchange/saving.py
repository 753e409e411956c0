"""Saves a file whole or not at all, readable by the user alone."""

import contextlib
import os
import tempfile

from deck.model.problems import UserError


def check_free(path: str, *, force: bool) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise UserError(f"{path} is not a regular file. Name a file, or - for standard output")
    if os.path.lexists(path) and not force:
        raise UserError(f"{path} already exists. Name another file, or give --force to replace it")


def save(path: str, content: bytes, *, force: bool) -> None:
    check_free(path, force=force)
    draft = ""
    try:
        handle, draft = tempfile.mkstemp(prefix=".deck-", dir=os.path.dirname(path) or ".")
        with open(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
        if not force:  # claims the name, which another may have taken since the check
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        os.replace(draft, path)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}") from None
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)
