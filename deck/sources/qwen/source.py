import re

from deck.sources.files import FileSource, opening_lines
from deck.sources.parser import Parser
from deck.sources.qwen.engine import QWEN
from deck.sources.qwen.records import RECORD
from deck.sources.qwen.transcript import MetaFile, Transcript
from deck.sources.records import decode

# A project's folder also holds memories and other logs.
_TRANSCRIPT = re.compile(r"/(?:agent-[^/]+|chats/(?:archive/)?[^/.]+|[0-9a-f-]{36})\.jsonl$")
_META = re.compile(r"/agent-[^/]+\.meta\.json$")


class QwenSource(FileSource):
    description = QWEN

    def watched(self) -> list[str]:
        return [f"{root}/{folder}" for root in self.roots for folder in ("projects", "sessions")]

    def parser_for(self, path: str) -> type[Parser] | None:
        return Transcript if _TRANSCRIPT.search(path) else MetaFile if _META.search(path) else None

    def recognises(self, path: str) -> bool:
        if self.parser_for(path) is not Transcript:
            return False
        records = (decode(line, RECORD) for line in opening_lines(path) if line.strip())
        return any(record and record.session_id and record.message.parts for record in records)
