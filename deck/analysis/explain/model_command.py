"""Pipes a prompt to the user's model command, and keeps the answer."""

import time
from contextlib import suppress

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from deck.analysis.user_command import run_command
from deck.config.paths import cache_folder, make_private, write_cache
from deck.config.sections.explain import Section
from deck.model.problems import UserError
from deck.model.text import clean_block

MOST_KEPT = 200
PROJECT = "deck-explain"  # the folder that the command runs in, and so the project of any run that it leaves


class Opinion(Struct):
    text: str
    asked: float
    cached: bool = False


def ask(section: Section, prompt: str, *, again: bool = False) -> Opinion:
    """The same command is never asked the same thing twice, unless `again`."""
    folder = cache_folder() / "explanations"
    path = folder / xxh3_128_hexdigest(msgspec.json.encode([section.command, prompt]))
    with suppress(OSError, ValueError):
        if not again:
            kept = msgspec.msgpack.decode(path.read_bytes(), type=Opinion)
            return Opinion(clean_block(kept.text), kept.asked, cached=True)
    opinion = Opinion(_run(section, prompt), time.time())
    with suppress(OSError):  # then it is asked again next time
        write_cache(path, msgspec.msgpack.encode(opinion))
        for old in sorted(folder.iterdir(), key=lambda kept: kept.stat().st_mtime)[:-MOST_KEPT]:
            old.unlink()
    return opinion


def _run(section: Section, prompt: str) -> str:
    """In an empty folder: the command may be an agent itself, and the prompt quotes others' text."""
    try:
        folder = make_private(make_private(cache_folder()) / PROJECT)
    except OSError as error:
        raise UserError(f"{error.filename}: cannot be made: {error.strerror}") from None
    key, command = "explain.command", section.command
    if not (text := run_command(key, command, prompt.encode(), timeout=section.timeout, folder=folder)):
        raise UserError(f"{key}: {command[0]} printed nothing")
    return text
