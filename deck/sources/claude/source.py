import os
from functools import cached_property
from glob import escape, glob

from deck.model.limits import LimitReading
from deck.model.problems import UserError
from deck.sources.claude import COWORK, status_line
from deck.sources.claude.engine import CLAUDE
from deck.sources.claude.limits import saved_limits
from deck.sources.claude.records import META, RECORD
from deck.sources.files import FileSource, opening_lines
from deck.sources.footprint import expanded
from deck.sources.parser import Parser
from deck.sources.records import decode
from deck.sources.source import StatusLine

# A workflow's journal and a job's timeline say nothing that the transcripts do not, and bear no times.
_NOT_TRANSCRIPTS = ("/journal.jsonl", "/timeline.jsonl", "/history.jsonl")
_DEPTHS = ("*/*/*", "*/*/*/*")  # of a Cowork session: organisation, account, perhaps a kind, and itself


class ClaudeSource(FileSource):
    description = CLAUDE

    def watched(self) -> list[str]:
        own = [os.path.join(root, folder) for root in self.roots for folder in ("projects", "sessions")]
        return [*own, *self._cowork]

    def transcript_folders(self) -> list[str]:
        patterns = [f"{escape(top)}/{depth}/.claude/projects" for top in self._cowork for depth in _DEPTHS]
        return [*super().transcript_folders(), *(found for one in patterns for found in sorted(glob(one)))]

    @cached_property
    def _cowork(self) -> list[str]:
        return [expanded(folder, self.home) for folder in COWORK]

    def has_parser(self, path: str) -> bool:
        if "/local-agent-mode-sessions/" in path and "/.claude/projects/" not in path:
            return False  # Cowork's audit log repeats the transcript, and the rest is the session's output
        return path.endswith((".jsonl", META)) and not path.endswith(_NOT_TRANSCRIPTS)

    def parser_for(self, path: str) -> type[Parser] | None:
        # A command that finds everything in a cache lists the files, and parses none.
        from deck.sources.claude.sidecars import MetaFile
        from deck.sources.claude.transcript import Transcript

        if not self.has_parser(path):
            return None
        return MetaFile if path.endswith(META) else Transcript

    def excerpt_parser(self, origin: str) -> type[Parser] | None:
        from deck.sources.claude.excerpt import Excerpt

        return Excerpt if self.verbatim_parser(origin) and not origin.endswith(META) else None

    def recognises(self, path: str) -> bool:
        if path.endswith(META):
            return os.path.basename(path).startswith("agent-")
        records = (decode(line, RECORD) for line in opening_lines(path, 100) if line.strip())
        return path.endswith(".jsonl") and any(
            record and record.type and record.session_id for record in records
        )

    def saved_limits(self) -> list[LimitReading]:
        return saved_limits(self.roots, self.home)

    def status_line(self) -> StatusLine:
        path = os.path.join(self.roots[0], "settings.json")
        try:
            return StatusLine(path, status_line.settings(path))
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(f"{path} is not a settings file that deck understands: {error}") from None
