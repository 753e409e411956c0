"""Runs a command from the config. No shell is involved, and what it is given reaches it only as data."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from deck.model.problems import UserError
from deck.model.text import brief, clean_block

LONGEST_OUTPUT = 1 << 20
LONGEST_COMPLAINT = 600


def run_command(
    key: str,
    command: Sequence[str],
    stdin: bytes,
    *,
    timeout: float,
    variables: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> str:
    """Blocks, and returns what it printed. A UserError names `key`, which is its setting."""
    name, program = f"{key}: {command[0]}", os.path.expanduser(command[0])
    # With pipes, a process that it leaves running would keep deck waiting.
    with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        try:
            child = subprocess.Popen(
                [os.path.abspath(program) if os.sep in program else program, *command[1:]],
                stdin=given, stdout=output, stderr=errors, cwd=folder,
                env={**os.environ, **(variables or {})}, start_new_session=True,
            )  # fmt: skip
        except (OSError, ValueError) as error:
            raise UserError(f"{name} cannot be run: {getattr(error, 'strerror', error)}") from None
        try:
            child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise UserError(f"{name} was ended at its timeout of {timeout:g}s") from None
        finally:
            if child.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        output.seek(0)
        errors.seek(max(errors.seek(0, os.SEEK_END) - LONGEST_COMPLAINT, 0))
        text = clean_block(output.read(LONGEST_OUTPUT).decode(errors="replace")).strip()
        complaint = errors.read(LONGEST_COMPLAINT).decode(errors="replace").strip()
    if child.returncode:
        why = brief(complaint or text, LONGEST_COMPLAINT)
        raise UserError(f"{name} exited with {child.returncode}" + (f": {why}" if why else ""))
    return text
