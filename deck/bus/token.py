"""The bearer token: made on first use, and private to the user."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from deck.config.paths import data_folder, make_private
from deck.model.problems import UserError

SHORTEST = 16


def token_path() -> Path:
    return data_folder() / "token"


def load_token(*, renew: bool = False) -> str:
    path = token_path()
    try:
        if renew or not path.exists():
            _write(path, replace=renew)
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
        token = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise UserError(f"{path}: cannot be used: {error.strerror}") from None
    if len(token) < SHORTEST or not (token.isascii() and token.isprintable()):
        raise UserError(f"{path}: not a token of at least {SHORTEST} characters. Run `deck token --new`")
    return token


def _write(path: Path, *, replace: bool) -> None:
    """It appears whole, and of two first uses at once, both get the same one."""
    descriptor, draft = tempfile.mkstemp(dir=make_private(path.parent), prefix="token-")
    try:
        with open(descriptor, "w") as file:
            file.write(secrets.token_hex(32) + "\n")
        with suppress(FileExistsError):
            (os.replace if replace else os.link)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
