"""Installs the very deck that runs here on another host, so it need not be in any registry."""

import asyncio
import io
import re
import sys
import sysconfig
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import deck
from deck.hosts.install import installer
from deck.hosts.install.locate import PRIVATE_FOLDER
from deck.hosts.transport import Transport, run
from deck.model.problems import UserError

DISTRIBUTION = "darwin-deck"
COLLECTORS_NEEDS = {
    "aiohttp",
    "backports.zstd",
    "click",
    "msgspec",
    "platformdirs",
    "protobuf",
    "psutil",
    "pyyaml",
    "rich",
    "stringzilla",
    "watchfiles",
    "xxhash",
}
TIMEOUT = 900.0

_KIND = "import sys, sysconfig; print(sys.implementation.cache_tag, sysconfig.get_platform())"
# Prefers a Python like ours, as it can use our libraries and then needs no network.
_SURVEY = f"""
echo {PRIVATE_FOLDER}
for python in "$2" python3 python3.15 python3.14 python3.13 python3.12 python3.11 \\
    "$HOME"/.local/share/uv/python/*/bin/python3 "$HOME"/.pyenv/versions/*/bin/python3
do
    "$python" -I -c 'import sys; assert sys.version_info >= (3, 11); print(sys.executable); {_KIND}' && break
done 2>/dev/null
"""


class InstallSite(NamedTuple):
    """Where deck would go on a host."""

    folder: str
    python: str
    like_ours: bool


async def probe_site(transport: Transport) -> InstallSite:
    ours = "python{}.{}".format(*sys.version_info)
    done = await run(transport, ["/bin/sh", "-c", _SURVEY, "deck", deck.__version__, ours])
    folder, *python = done.output.decode(errors="replace").splitlines() or [""]
    if len(python) != 2:
        raise UserError("it has no Python 3.11 or later. Without root, `uv python install` can fetch one")
    return InstallSite(
        folder, python[0], python[1] == f"{sys.implementation.cache_tag} {sysconfig.get_platform()}"
    )


async def install(transport: Transport, site: InstallSite) -> None:
    archive = await asyncio.to_thread(_archive, with_libraries=site.like_ours)
    script = Path(installer.__file__).read_text()
    done = await run(transport, [site.python, "-I", "-c", script, site.folder, *_needs()], archive, TIMEOUT)
    if done.status:
        raise UserError(f"installing failed: {done.exit_message}")


async def uninstall(transport: Transport) -> None:
    """Removes the private installs of every version."""
    script = f'folder={PRIVATE_FOLDER}; rm -rf -- "${{folder%/*}}"'
    if (done := await run(transport, ["/bin/sh", "-c", script, "deck", deck.__version__])).status:
        raise UserError(f"uninstalling failed: {done.exit_message}")


def _name_in(requirement: str) -> str:
    """Normalised, since libraries spell each other's names in several ways."""
    return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement, maxsplit=1)[0].lower())


def _needs() -> list[str]:
    needs = set(map(_name_in, COLLECTORS_NEEDS))
    return [one for one in metadata.requires(DISTRIBUTION) or () if _name_in(one) in needs]


def _archive(*, with_libraries: bool) -> bytes:
    own, package, buffer = metadata.distribution(DISTRIBUTION), Path(deck.__file__).parent, io.BytesIO()
    with zipfile.ZipFile(
        buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for path in package.rglob("*.py"):
            archive.write(path, f"own/deck/{path.relative_to(package)}")
        about = f"own/darwin_deck-{deck.__version__}.dist-info"
        archive.writestr(f"{about}/METADATA", f"Name: {DISTRIBUTION}\nVersion: {deck.__version__}\n")
        archive.writestr(f"{about}/entry_points.txt", own.read_text("entry_points.txt") or "")
        for file in _library_files() if with_libraries else ():
            with suppress(FileNotFoundError):
                archive.write(str(file.locate()), f"borrowed/{file}")
    return buffer.getvalue()


def _library_files() -> Iterator[metadata.PackagePath]:
    names = list(map(_name_in, _needs()))
    for name in names:
        with suppress(metadata.PackageNotFoundError):  # not needed by this Python
            library = metadata.distribution(name)
            required = {
                _name_in(one) for one in library.requires or () if "extra" not in one.partition(";")[2]
            }
            names += sorted(required.difference(names))
            yield from (one for one in library.files or () if one.parts[0] != ".." and one.suffix != ".pyc")
