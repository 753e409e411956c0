import os
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.json import Decoder

from deck.model.events import BUS
from deck.model.problems import Problem
from deck.sources.files import FileSource, opening_lines
from deck.sources.parser import Parser
from deck.sources.records import decode
from deck.sources.source import Listing
from deck.sources.spool.parser import SpoolFile
from deck.sources.spool.schema import BusEvent
from deck.sources.spool.store import due_by, spool_folder


class SpoolSource(FileSource):
    engine = BUS
    one_log = True

    def default_roots(self) -> list[str]:
        return [os.fspath(spool_folder())]

    def scan(self, problems: list[Problem]) -> Iterator[Listing]:
        """A weekly job's file is as recent as its next run is due, or nobody would see it miss that run."""
        an_hour_ago = time.time() - 3600
        for listing in super().scan(problems):
            due = min(due_by(Path(listing.origin)), an_hour_ago)
            yield listing._replace(modified=max(listing.modified, due))

    def parser_for(self, path: str) -> type[Parser] | None:
        return SpoolFile if path.endswith(".jsonl") else None

    def recognises(self, path: str) -> bool:
        decoder = Decoder(BusEvent)
        return path.endswith(".jsonl") and any(decode(line, decoder) for line in opening_lines(path) if line)
