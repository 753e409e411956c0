"""A root session's manifest: its folder, its title and how it ended."""

from typing import ClassVar

from msgspec.json import Decoder

from deck.model.events import Role
from deck.sources.cline.messages import without_wrapper
from deck.sources.cline.records import ENDINGS, MANIFEST, Manifest, cline_id, session_of
from deck.sources.parser import Output, Parser
from deck.sources.recorder import Recorder, recorder_for
from deck.sources.records import dig, parse_time, string


class ManifestFile(Parser):
    decoder: ClassVar["Decoder[Manifest]"] = MANIFEST
    whole_file: ClassVar[bool] = True

    def feed(self, record: Manifest, at: int, out: Output) -> None:
        recorder = recorder_for(cline_id(session_of(self.path)), out)
        recorder.advance(record.started_at)
        recorder.profile(role=Role.MAIN, cwd=record.cwd, model=record.model)
        title = string(dig(record.metadata, "title"))
        # Until a session is renamed, its title is only the start of its prompt.
        if not without_wrapper(record.prompt or "").startswith(title):
            recorder.label(title)
        record_ending(recorder, record.status, record.ended_at)


def record_ending(recorder: Recorder, status: str, ended_at: object) -> None:
    """A finished turn outranks it, since closing a session that is at rest also marks it as cancelled."""
    if status in ENDINGS and parse_time(ended_at):
        recorder.advance(ended_at)
        recorder.child_ended(recorder.agent, ENDINGS[status], f"Cline marked its session as {status}")
