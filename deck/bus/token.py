"""The bearer token: made on first use, and private to the user."""

import secrets
from contextlib import suppress
from pathlib import Path

from deck.config.paths import data_folder, make_private, write_atomically
from deck.model.problems import UserError

SHORTEST = 16


def token_path() -> Path:
    return data_folder() / "token"


def load_token(*, renew: bool = False) -> str:
    path = token_path()
    try:
        if renew or not path.exists():
            make_private(path.parent)
            with suppress(FileExistsError):  # of two first uses at once, both get the same token
                write_atomically(path, f"{secrets.token_hex(32)}\n".encode(), overwrite=renew)
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
        token = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise UserError(f"{path}: cannot be used: {error.strerror}") from None
    if len(token) < SHORTEST or not (token.isascii() and token.isprintable()):
        raise UserError(f"{path}: not a token of at least {SHORTEST} characters. Run `deck token --new`")
    return token
