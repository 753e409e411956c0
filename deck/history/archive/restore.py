"""Puts a kept session back where its engine had it. It never replaces a file or a row."""

import gzip
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import IO

from deck.config.paths import atomic_file
from deck.history.archive import rows
from deck.model.packing.zstd import zstd
from deck.model.problems import UserError
from deck.sources.source import Source, SourceError
from deck.sources.storage.archive import find_copy, has_copies, is_only_kept
from deck.sources.storage.compression import open_content


def restorable(source: Source, origins: Collection[str]) -> list[str]:
    """Those of which only the copy is left."""
    return sorted(one.origin for one in source.scan([]) if is_only_kept(one) and one.origin in origins)


def is_deleted(source: Source, session: str) -> bool:
    """Whether the engine would not find the session, though the archive has it."""
    if not has_copies(source.engine):
        return False
    named = [one for one in source.scan([]) if session in source.name_of(one.origin)]
    own = [one for one in named if source.is_transcript(one.origin) or source.session_rows(one.origin)]
    return bool(own) and all(map(is_only_kept, own))


def restore(source: Source, origin: str) -> None:
    """A file gets the present time, or an engine that goes by age would delete it again at once."""
    try:
        if session := source.session_rows(origin):
            rows.put_back(origin, session)
            return
        with open_content(find_copy(origin)) as (content, _):
            for folder in reversed(Path(origin).parents):
                if not folder.is_dir():
                    folder.mkdir(mode=0o700)
            with atomic_file(Path(origin), overwrite=False, sync=True) as file:
                _pack_as_named(origin, content, file)
    except FileExistsError:
        raise UserError(f"{origin} exists, so it is left as it is") from None
    except (OSError, SourceError) as error:
        raise UserError(f"{origin} cannot be restored: {getattr(error, 'strerror', None) or error}") from None


def _pack_as_named(name: str, content: IO[bytes], file: IO[bytes]) -> None:
    if name.endswith((".gz", ".zst")):
        with gzip.open(file, "wb") if name.endswith(".gz") else zstd.open(file, "wb") as packed:
            shutil.copyfileobj(content, packed)
    else:
        shutil.copyfileobj(content, file)
