"""Pipes a prompt to the user's model command, and keeps the answer."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from deck.config.paths import cache_folder, make_private, write_cache
from deck.config.sections.explain import Section
from deck.model.problems import UserError
from deck.model.text import brief, clean_block

LONGEST_ANSWER = 1 << 20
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
    name, program = f"explain.command: {section.command[0]}", os.path.expanduser(section.command[0])
    with tempfile.TemporaryFile() as said:
        try:
            folder = make_private(make_private(cache_folder()) / PROJECT)
            child = subprocess.Popen(
                [os.path.abspath(program) if os.sep in program else program, *section.command[1:]],
                stdin=subprocess.PIPE, stdout=said, stderr=subprocess.PIPE, cwd=folder,
                start_new_session=True,
            )  # fmt: skip
        except (OSError, ValueError) as error:
            raise UserError(f"{name} cannot be run: {getattr(error, 'strerror', error)}") from None
        with child:
            try:
                _, complaint = child.communicate(prompt.encode(), section.timeout)
            except BaseException as error:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                if isinstance(error, subprocess.TimeoutExpired):
                    raise UserError(
                        f"{name} gave no answer in {section.timeout:g}s: see explain.timeout"
                    ) from None
                raise
        said.seek(0)
        text = clean_block(said.read(LONGEST_ANSWER).decode(errors="replace")).strip()
    if child.returncode or not text:
        why = brief(complaint[-600:].decode(errors="replace").strip() or text, 600)
        outcome = f"exited with {child.returncode}" if child.returncode else "printed nothing"
        raise UserError(f"{name} {outcome}: {why}" if why else f"{name} {outcome}")
    return text
