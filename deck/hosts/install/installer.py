"""Runs on the other host, alone, with an archive on its stdin. It imports only the standard library.

The archive holds deck itself under `own/`, and under `borrowed/` the libraries that its collector needs, as
they are installed on the first machine. Those serve if they work here; otherwise pip or uv fetches them.
"""

import io
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

# It names the compiled libraries that are imported late, since a borrowed one may not load here.
_TRIAL = "import deck.cli.main, deck.cli.commands.connect.collect, aiohttp, stringzilla, watchfiles, yaml"


def install(folder: Path, requirements: list[str], archive: bytes) -> None:
    os.umask(0o077)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=folder.parent) as scratch:
        work = Path(scratch)
        zipfile.ZipFile(io.BytesIO(archive)).extractall(work)
        new = work / "new"
        new.mkdir()
        (work / "own").rename(new / "own")
        if (work / "borrowed").exists():
            (work / "borrowed").rename(new / "libraries")
        if _trial(new):
            _fetch(new, requirements, work)
        (new / "deck").write_text(f'#!/bin/sh\nexec {shlex.join(_python(folder))} -m deck "$@"\n')
        (new / "deck").chmod(0o700)
        if folder.exists():
            folder.rename(work / "old")
        new.rename(folder)


def _python(folder: Path) -> list[str]:
    # -S leaves out this machine's own packages, which may be of other versions.
    path = f"PYTHONPATH={folder / 'own'}:{folder / 'libraries'}"
    return ["env", path, sys.executable, "-S", "-P"]


def _failure(command: list[str]) -> str:
    """Empty if it went well."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    last_line = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
    return (last_line or f"status {done.returncode}") if done.returncode else ""


def _trial(folder: Path) -> str:
    return _failure([*_python(folder), "-c", _TRIAL])


def _fetchers(work: Path) -> Iterator[list[str]]:
    if not _failure([sys.executable, "-m", "pip", "--version"]):
        yield [sys.executable, "-m", "pip", "install"]
    elif not _failure([sys.executable, "-m", "venv", str(work / "venv")]):
        yield [str(work / "venv/bin/python"), "-m", "pip", "install"]
    if uv := shutil.which("uv"):
        yield [uv, "pip", "install", "--python", sys.executable]


def _fetch(folder: Path, requirements: list[str], work: Path) -> None:
    failure = "there is neither pip, venv nor uv"
    for fetcher in _fetchers(work):
        shutil.rmtree(folder / "libraries", ignore_errors=True)
        command = [*fetcher, "--quiet", "--target", str(folder / "libraries"), *requirements]
        if not (failure := _failure(command) or _trial(folder)):
            return
    sys.exit(f"deck's libraries could not be fetched: {failure}")


if __name__ == "__main__":
    try:
        install(Path(sys.argv[1]), sys.argv[2:], sys.stdin.buffer.read())
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
