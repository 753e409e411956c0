import os
from contextlib import suppress
from functools import cached_property
from typing import ClassVar

from deck.model.events import Event, StatusChange, agent_id
from deck.model.status import Status
from deck.model.text import brief
from deck.sources.files import FileSource, opening_lines
from deck.sources.footprint import expanded
from deck.sources.parser import Parser
from deck.sources.pi import AGENT_FOLDER, SESSION_FOLDER
from deck.sources.pi.engine import OMP_ENGINE, PI_ENGINE
from deck.sources.pi.paths import OMP, PI, SUFFIXES, TOMBSTONE, agent_path, is_subagent_run, stores_in
from deck.sources.pi.records import ENTRY, Entry
from deck.sources.pi.transcript import OmpTranscript, PiTranscript, is_copy
from deck.sources.records import decode
from deck.sources.source import Reading
from deck.sources.storage.compression import open_content

_SIGNS_OF_A_HOME = ("agent", "sessions", "profiles", "archive")


class _Source(FileSource):
    """A root is the engine's home, an agent folder, or a folder of sessions."""

    transcript: ClassVar[type[Parser]]

    def transcript_folders(self) -> list[str]:
        folders = self.description.transcript_folders_in(stores_in(self.roots))
        # Only these are never themselves a folder of sessions.
        homes = self.description.roots_in(self.home, {**self.environment, SESSION_FOLDER: ""})
        chosen = set(self.roots) - set(map(os.path.abspath, homes))
        bare = (r for r in chosen if not any(os.path.isdir(f"{r}/{name}") for name in _SIGNS_OF_A_HOME))
        return [*folders, *sorted(bare)]

    def watched(self) -> list[str]:
        return self.transcript_folders()

    def parser_for(self, path: str) -> type[Parser] | None:
        return self.transcript if path.endswith(SUFFIXES) else None

    def recognises(self, path: str) -> bool:
        return _engine_of(_transcript_beside(path)) == self.engine

    def read_other(self, origin: str, cursor: bytes | None) -> Reading | None:
        if not cursor and origin.startswith(self._shared_folders) and not self.recognises(origin):
            return Reading([], b"", fresh=True)  # it is the other engine's
        return _read_tombstone(origin) if origin.endswith(TOMBSTONE) else None

    @property
    def _shared_folders(self) -> tuple[str, ...]:
        """Either engine may write where a variable points, be it deck's or a living engine's."""
        return (*self._named_folders, *(root + os.sep for root in self.roots[len(self.given_roots) :]))

    @cached_property
    def _named_folders(self) -> list[str]:
        paths = filter(None, map(self.environment.get, (AGENT_FOLDER, SESSION_FOLDER)))
        return [os.path.realpath(expanded(path, self.home)) + os.sep for path in paths]


class PiSource(_Source):
    description, transcript = PI_ENGINE, PiTranscript

    def parser_for(self, path: str) -> type[Parser] | None:
        """pi-subagents also keeps a digest of each child's transcript."""
        return None if "/subagent-artifacts/" in path else super().parser_for(path)


class OmpSource(_Source):
    description, transcript = OMP_ENGINE, OmpTranscript

    def parser_for(self, path: str) -> type[Parser] | None:
        if not path.endswith((*SUFFIXES, TOMBSTONE)):
            return None
        # `local` in a session's folder holds whatever files its agents wrote.
        is_scratch = "/local/" in path and path.startswith(f"{agent_path(path).root}/local/")
        return None if is_scratch else self.transcript


def _opening(path: str) -> list[Entry]:
    return [entry for line in opening_lines(path, 2) if line.strip() and (entry := decode(line, ENTRY))]


def _engine_of(path: str) -> str | None:
    """Only omp has named subagents, or a title before the header. Its older files go by their folder."""
    entries = _opening(path) if path.endswith(SUFFIXES) else []
    if not any(entry.type == "session" and entry.id and entry.cwd is not None for entry in entries):
        return None
    is_omp_child = agent_path(path).parent and not is_subagent_run(path)
    return OMP if entries[0].type == "title" or "/.omp/" in path or is_omp_child else PI


def _transcript_beside(path: str) -> str:
    return path.removesuffix(".tombstone")


def _read_tombstone(path: str) -> Reading:
    """An empty file, written once, so its own time is that of the cancelling."""
    with open_content(path) as (_, status):
        cancelled, events = status.st_mtime, list[Event]()
    with suppress(FileNotFoundError):
        for header in _opening(_transcript_beside(path)):
            if header.type == "session" and not is_copy(agent_path(path), header):
                agent = agent_id(OMP, brief(header.id))
                events.append(
                    StatusChange(cancelled, agent, Status.STOPPED, "it was cancelled", hearsay=True)
                )
    return Reading(events, b"", fresh=True)
