import os
from collections.abc import Iterator

from deck.sources.files import FileSource, opening_lines
from deck.sources.kimi.engine import KIMI
from deck.sources.kimi.records import RECORD, STATE, WIRE_PATH
from deck.sources.kimi.state_file import StateFile
from deck.sources.kimi.wire import Wire
from deck.sources.parser import Parser
from deck.sources.records import decode
from deck.sources.source import Listing


class KimiSource(FileSource):
    """It stays within `sessions`, since the rest of the engine's home holds keys."""

    description = KIMI

    def watched(self) -> list[str]:
        return self.transcript_folders()

    def parser_for(self, path: str) -> type[Parser] | None:
        folder, name = os.path.split(path)
        if name == STATE:  # the folders within a session have files of that name too
            return StateFile if os.path.basename(folder).startswith("session_") else None
        return Wire if name == "wire.jsonl" and WIRE_PATH.fullmatch(path) else None

    def name_of(self, origin: str) -> str:
        folder = WIRE_PATH.sub(r"\g<folder>", origin).removesuffix(f"/{STATE}")
        return os.path.relpath(origin, os.path.dirname(folder))

    def touched(self, path: str) -> Iterator[Listing]:
        self.liveness.written(path)
        return super().touched(path)

    def recognises(self, path: str) -> bool:
        if self.parser_for(path) is StateFile:
            path = os.path.join(os.path.dirname(path), "agents", "main", "wire.jsonl")
        first = decode(opening_lines(path, 1)[0], RECORD) if self.parser_for(path) else None
        return first is not None and first.type == "metadata" and bool(first.protocol)
