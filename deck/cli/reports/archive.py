"""What `deck doctor` says of the archive, and of the sessions that engines are about to delete."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from deck.config.file import Config
from deck.config.sections.history import Section
from deck.history.archive.expiry import expiring
from deck.model.problems import Problem
from deck.present.units import count, plural
from deck.sources.source import Source
from deck.sources.storage.archive import SUFFIX, archive_folder


class ArchiveReport:
    def __init__(self, config: Config, sources: Mapping[str, Source]) -> None:
        self._keeps, self._copies, self._bytes = config.get(Section).keep, 0, 0
        for path in archive_folder().glob("*/*.*"):
            with suppress(OSError):
                self._bytes += path.stat().st_size
                self._copies += path.suffix == SUFFIX
        deleting = [(engine, source) for engine, source in sources.items() if source.description.retention]
        listed = ((engine, listing) for engine, source in deleting for listing in source.scan([]))
        self._expiring = expiring(sources, listed, time.time())
        self.warnings = [
            Problem(one.root, one.message(sources[one.engine], keeps=self._keeps), minor=True)
            for one in self._expiring
        ]

    def summary(self) -> str:
        held = f"{plural(self._copies, 'transcript')}, {count(self._bytes)}B" if self._copies else "empty"
        return f"{archive_folder()}: {held}{'' if self._keeps else '. history.keep is off'}"

    def as_json(self) -> dict[str, Any]:
        return {
            "path": str(archive_folder()),
            "keep": self._keeps,
            "transcripts": self._copies,
            "bytes": self._bytes,
            "expiring": msgspec.to_builtins(self._expiring),
        }
