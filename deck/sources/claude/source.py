import os

from deck.sources.claude.engine import CLAUDE
from deck.sources.claude.records import META, RECORD
from deck.sources.claude.sidecars import MetaFile
from deck.sources.claude.transcript import Transcript
from deck.sources.files import FileSource, opening_lines
from deck.sources.parser import Parser
from deck.sources.records import decode

# A workflow's journal and a job's timeline say nothing that the transcripts do not, and bear no times.
_NOT_TRANSCRIPTS = ("/journal.jsonl", "/timeline.jsonl", "/history.jsonl")


class ClaudeSource(FileSource):
    description = CLAUDE

    def watched(self) -> list[str]:
        return [os.path.join(root, folder) for root in self.roots for folder in ("projects", "sessions")]

    def parser_for(self, path: str) -> type[Parser] | None:
        if path.endswith(".jsonl"):
            return None if path.endswith(_NOT_TRANSCRIPTS) else Transcript
        return MetaFile if path.endswith(META) else None

    def recognises(self, path: str) -> bool:
        if path.endswith(META):
            return os.path.basename(path).startswith("agent-")
        records = (decode(line, RECORD) for line in opening_lines(path, 100) if line.strip())
        return path.endswith(".jsonl") and any(
            record and record.type and record.session_id for record in records
        )
