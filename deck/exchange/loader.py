"""Opens files and folders, and tells their kinds by content."""

import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import msgspec

from deck.exchange import agentflow, tracer
from deck.exchange.recording import InvalidFile, Recording
from deck.model.problems import Problem, UserError

LARGEST_FILE = 256 << 20

_HEAD = 1 << 16
_LINES_SAMPLED = 20
_IN_FOLDERS = (".json", ".jsonl", ".ndjson")
_ENGINES_OWN = (".jsonl", ".zst", ".db")
_DOCUMENT = re.compile(r'\A\s*\[\s*\{|\A\s*[{\[] *\r?\n|"(?:messages|nodes)"\s*:\s*[\[{]\s*\n')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_BROKEN = object()


@dataclass
class OpenedFiles:
    recordings: list[Recording] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # the targets that are left for the engines' sources

    @property
    def mock(self) -> bool:
        return any(recording.mock for recording in self.recordings)

    @property
    def start(self) -> float | None:
        """When the first recording starts, if there is nothing but recordings."""
        starts = [recording.start for recording in self.recordings if recording.events]
        return min(starts) if starts and not self.others else None

    def clock(self, now: float) -> float:
        """A scene stands still at its end. A trace may be of a run that is still going."""
        closed = self.recordings and not self.others and all(each.closed for each in self.recordings)
        return max(each.end + each.lag for each in self.recordings) if closed else now


def open_targets(targets: Iterable[str]) -> OpenedFiles:
    """Open every absolute path among the targets. Raises UserError for a named file that is wrong."""
    opened, by_path = OpenedFiles(), dict[str, Recording]()
    for target in dict.fromkeys(targets):
        found, more = list[Recording](), False
        if os.path.isabs(target) and os.path.isdir(target):
            found, more = _open_folder(target)
        elif os.path.isabs(target) and (recording := open_file(target)):
            found = [recording]
        by_path.update((recording.path, recording) for recording in found)
        if more or not any(recording.events for recording in found):
            opened.others.append(target)
    taken = set[str]()
    for number, recording in enumerate(by_path.values(), 1):
        if recording.closed and len(by_path) > 1:
            agents = {event.agent for event in recording.events}
            recording = recording if taken.isdisjoint(agents) else recording.apart(f"~{number}")
            taken |= agents
        opened.recordings.append(recording)
    return opened


def open_file(path: str) -> Recording | None:
    """None for what may be an engine's own file. Raises UserError for one that is wrong."""
    try:
        return _read(path)
    except InvalidFile as error:
        raise UserError(f"{path}: {error}") from None


def _open_folder(folder: str) -> tuple[list[Recording], bool]:
    """Also says whether an engine's files may be there. A wrong file is a problem, and loses no other."""
    found, more = [], False
    for parent, folders, names in os.walk(folder):
        folders.sort()
        for name in sorted(names):
            path = f"{parent}/{name}"
            try:
                recording = _read(path) if name.lower().endswith(_IN_FOLDERS) else None
            except InvalidFile as error:
                recording = Recording(path, name, 0, 0, [], problems=[Problem(path, str(error))])
            if recording:
                found.append(recording)
            more = more or (recording is None and name.endswith(_ENGINES_OWN))
    return found, more


def _read(path: str) -> Recording | None:
    try:
        if not os.path.isfile(path):
            raise InvalidFile("it is not a regular file. Save it to one first")
        with open(path, "rb", buffering=0) as file:
            content = file.read(_HEAD)
            if len(content) == _HEAD:
                if _is_an_engines(content):
                    return None
                if os.fstat(file.fileno()).st_size > LARGEST_FILE:
                    if path.endswith(_ENGINES_OWN) and not any(map(tracer.is_message, _sample(content))):
                        return None
                    raise InvalidFile(f"it is larger than the limit of {LARGEST_FILE >> 20} MB")
                content += file.readall()
        return _parse(path, content)
    except OSError as error:
        raise InvalidFile(f"it cannot be read: {error.strerror}") from None
    except MemoryError:
        raise InvalidFile("there is not enough memory to read it") from None
    except RecursionError:
        raise InvalidFile("its JSON is nested too deeply") from None


def _is_an_engines(head: bytes) -> bool:
    """Spares reading a long transcript or a database, which may be past the limit."""
    if head.startswith((b"SQLite format", b"\x28\xb5\x2f\xfd")):
        return True
    records = _sample(head)
    first = records[0] if records else None
    return isinstance(first, dict) and "type" in first and not any(map(tracer.is_message, records))


def _sample(head: bytes) -> list[Any]:
    return [_record(line) for line in head.splitlines()[:_LINES_SAMPLED]]


def _parse(path: str, content: bytes) -> Recording | None:
    if b'"rootNodeId"' in content[:512]:
        try:
            return agentflow.read(path, content)
        except (msgspec.DecodeError, UnicodeDecodeError):
            pass  # the slower way finds the cause
    if _is_an_engines(content[:_HEAD]):
        return None
    try:
        text = content.decode(json.detect_encoding(content))
        document = json.loads(text)
    except UnicodeDecodeError as error:
        raise InvalidFile(f"byte {error.start:,}: it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        return _from_lines(path, text, error)
    except ValueError:
        raise InvalidFile("it holds a number with too many digits") from None
    return _from_document(path, document, text)


def _from_document(path: str, document: Any, text: str) -> Recording | None:
    if isinstance(document, list):
        return _from_messages(path, document, "", ())
    if not isinstance(document, dict):
        return None
    if _SURROGATE.search(text):  # half of a pair is no text, and JSON allows it
        text = json.dumps(document, ensure_ascii=False).encode(errors="replace").decode()
        document = json.loads(text)
    if "nodes" in document and document.keys() & {"rootNodeId", "rootId", "traceId"}:
        try:
            return agentflow.read(path, text)
        except msgspec.DecodeError as error:
            raise agentflow.fault_in(document, error) from None
    if len(document.keys() & {"agents", "events", "durationMs", "mock"}) > 1 and "messages" not in document:
        from deck.exchange.scene.reader import read  # pydantic is slow to import

        return read(path, document)
    if isinstance(messages := document.get("messages"), list):
        names = document.get("agents") or []
        if not isinstance(names, list):
            raise InvalidFile("agents: expected a list of names")
        if document.keys() <= {"agents", "messages"}:
            return tracer.read(path, _placed("messages", messages), names)
        return _from_messages(path, messages, "messages", names)
    return tracer.read(path, [("line 1", document)]) if tracer.is_message(document) else None


def _from_messages(path: str, messages: list[Any], name: str, names: Iterable[Any]) -> Recording | None:
    if not any(map(tracer.is_message, messages)):
        return None
    return tracer.read(path, _placed(name, messages), list(names))


def _placed(name: str, messages: list[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"{name}[{position}]", message) for position, message in enumerate(messages))


def _from_lines(path: str, text: str, error: json.JSONDecodeError) -> Recording | None:
    def records() -> Iterator[tuple[str, Any]]:
        lines = enumerate(io.StringIO(text, newline=None), 1)
        return ((f"line {number}", _record(line)) for number, line in lines if line.strip())

    # One line of a broken document may be a whole message, and is not to be taken for the log.
    opening = text.lstrip().partition("\n")[0].strip()
    is_document = _record(opening) is _BROKEN and bool(_DOCUMENT.search(text, 0, _HEAD))
    sample = [] if is_document else [record for _, record in islice(records(), _LINES_SAMPLED)]
    if any(map(tracer.is_message, sample)):
        return tracer.read(path, records())
    if not opening or any(isinstance(record, dict) for record in sample):
        return None
    raise InvalidFile(f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}")


def _record(line: str | bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return _BROKEN
