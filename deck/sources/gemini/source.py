import os
import re
from collections.abc import Iterator

from deck.model.problems import Problem
from deck.sources.files import FileSource, opening_lines
from deck.sources.gemini.engine import GEMINI
from deck.sources.gemini.transcript import Document, Transcript
from deck.sources.parser import Parser
from deck.sources.source import Listing, Reading

_TRANSCRIPT = re.compile(r"(?:/session-[^/]+|/chats/[^/]+/[^/]+)\.json(l?)$")


class GeminiSource(FileSource):
    description = GEMINI

    def watched(self) -> list[str]:
        return self.transcript_folders()

    def parser_for(self, path: str) -> type[Parser] | None:
        # A project's folder also holds checkpoints, plans and tools' output.
        if not (found := _TRANSCRIPT.search(path)) or ("/.gemini/tmp/" in path and "/chats/" not in path):
            return None
        return Transcript if found[1] else Document

    def recognises(self, path: str) -> bool:
        return bool(self.parser_for(path)) and b'"projectHash"' in b"".join(opening_lines(path, 4))

    def scan(self, problems: list[Problem]) -> Iterator[Listing]:
        for listing in super().scan(problems):
            mark = " superseded" if _is_superseded(listing.origin) else ""
            yield listing._replace(stamp=listing.stamp + mark)

    def read_other(self, origin: str, cursor: bytes | None) -> Reading | None:
        return Reading([], b"", fresh=True) if _is_superseded(origin) else None


def _is_superseded(path: str) -> bool:
    """Resuming an older release's document copies it to a file of lines beside it."""
    return path.endswith(".json") and os.path.exists(f"{path}l")
