"""The shapes of Gemini CLI's records, and what the names of its files say."""

import os
import re
from glob import escape, glob
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

from deck.model.tokens import Count, Tokens
from deck.sources.content.genai import Content
from deck.sources.files import opening_lines
from deck.sources.records import decode, parse_time
from deck.sources.source import SourceError

_HEADER_FIELD = re.compile(rb'^  "(sessionId|startTime)": "([^"\\]+)"')


class Usage(Struct):
    input: Count = 0
    output: Count = 0
    cached: Count = 0
    thoughts: Count = 0
    tool: Count = 0  # the input that the vendor's own tools added

    def tokens(self) -> Tokens:
        return Tokens(max(self.input - self.cached, 0) + self.tool, self.output + self.thoughts, self.cached)


class Thought(Struct):
    subject: str = ""
    description: str = ""


class Call(Struct, rename="camel"):
    id: str = ""
    name: str = ""
    args: Any = None
    status: str = ""
    timestamp: str | None = None
    result: Content = None
    result_display: Any = None
    agent_id: str | None = None


class Message(Struct, rename="camel"):
    id: str = ""
    type: str = ""
    timestamp: str | None = None
    content: Content = None
    display_content: Content = None  # as typed, before the files that it names were added
    model: str | None = None
    tokens: Usage | None = None
    thoughts: list[Thought] | None = None
    tool_calls: list[Call] | None = None


class Update(Struct, rename="camel"):
    session_id: str | None = None
    summary: str | None = None


class Record(Message, rename="camel"):
    """A header, a message or an update. In older releases, one record is the whole session."""

    session_id: str = ""
    start_time: str | None = None
    kind: str = ""
    summary: str | None = None
    messages: list[Message] = field(default_factory=list)
    update: Update | None = field(default=None, name="$set")
    rewind_to: str | None = field(default=None, name="$rewindTo")
    patch: Struct | None = field(default=None, name="$patch")


RECORD = Decoder(Record)


def parent_in(path: str) -> str:
    """A subagent's file lies in a folder that is named after its parent."""
    above, folder = os.path.split(os.path.dirname(path))
    return folder if os.path.basename(above) == "chats" else ""


def project_root_of(path: str) -> str:
    try:
        with open(f"{path.rpartition('/chats/')[0]}/.project_root", errors="replace") as file:
            return file.read(4096).strip()
    except OSError:
        return ""


def header_of(path: str) -> tuple[str, float]:
    """The session's id and start, or nothing. It reads only the first lines, even of an older document."""
    try:
        lines = opening_lines(path, 5 if path.endswith(".json") else 1)
    except (OSError, SourceError):
        return "", 0.0
    if header := decode(lines[0], RECORD):
        return header.session_id, parse_time(header.start_time) or 0.0
    fields = {
        found[1]: found[2].decode(errors="replace") for found in map(_HEADER_FIELD.match, lines) if found
    }
    return fields.get(b"sessionId", ""), parse_time(fields.get(b"startTime")) or 0.0


def session_of_headerless(path: str) -> str:
    """A prompt that races a resume gets a file with no header. Its name ends as the session's own does."""
    name = os.path.basename(path).partition(".")[0]
    if not name.startswith("session-"):
        return name
    siblings = sorted(glob(f"{escape(os.path.dirname(path))}/session-*-{escape(name[-8:])}.json*"))
    return next(filter(None, (header_of(sibling)[0] for sibling in siblings)), name[-8:])
