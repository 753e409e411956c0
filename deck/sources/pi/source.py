import os
from contextlib import suppress
from functools import cached_property
from typing import ClassVar

from deck.model.events import Event, StatusChange, agent_id
from deck.model.observations import Observation, Terminal
from deck.model.status import Status
from deck.model.text import brief
from deck.sources.files import FileSource, opening_lines
from deck.sources.parser import Parser
from deck.sources.pi.liveness import Liveness, OmpLiveness, PiLiveness
from deck.sources.pi.places import OMP, PI, SUFFIXES, TOMBSTONE, place_of
from deck.sources.pi.records import ENTRY, Entry
from deck.sources.pi.terminal import OmpTerminal, PiTerminal
from deck.sources.pi.transcript import OmpTranscript, PiTranscript, is_copy
from deck.sources.processes import ProcessTable
from deck.sources.records import decode
from deck.sources.source import Reading

_SHARED_VARIABLES = ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")  # both engines obey them
_SIGNS_OF_A_HOME = ("agent", "sessions", "profiles", "archive")


class _Source(FileSource):
    """A root is the engine's home, an agent folder, or a folder of sessions."""

    transcript: ClassVar[type[Parser]]
    liveness: ClassVar[type[Liveness]]

    def transcript_folders(self) -> list[str]:
        folders = [f"{store}/{name}" for store in self._stores() for name in ("sessions", "archive/sessions")]
        chosen = set(self.roots) - set(map(os.path.abspath, self._homes))
        bare = (r for r in chosen if not any(os.path.isdir(f"{r}/{name}") for name in _SIGNS_OF_A_HOME))
        return [*folders, *sorted(bare)]

    def watched(self) -> list[str]:
        return self.transcript_folders()

    def parser_for(self, path: str) -> type[Parser] | None:
        return self.transcript if path.endswith(SUFFIXES) else None

    def recognises(self, path: str) -> bool:
        return _engine_of(_transcript_beside(path)) == self.engine

    def read(self, origin: str, cursor: bytes | None) -> Reading:
        if not cursor and origin.startswith(self._shared_folders) and not self.recognises(origin):
            return Reading([], b"", fresh=True)
        self._liveness.written(origin)
        return _read_tombstone(origin) if origin.endswith(TOMBSTONE) else super().read(origin, cursor)

    def observe(self, processes: ProcessTable) -> list[Observation]:
        return self._liveness.observe(processes) if any(map(os.path.isdir, self.roots)) else []

    def _stores(self) -> list[str]:
        """The folders that may hold `sessions`. Profiles come and go while deck runs."""
        homes = list(filter(os.path.isdir, self.roots))
        for root in list(homes):
            with suppress(OSError):
                homes += [f"{root}/profiles/{name}" for name in sorted(os.listdir(f"{root}/profiles"))]
        return [store for home in homes for store in (home, f"{home}/agent")]

    def _paths_in(self, *variables: str) -> list[str]:
        paths = filter(None, map(self.environment.get, variables))
        return [self.home + path[1:] if path[:2] in ("~", "~/") else path for path in paths]

    @property
    def _homes(self) -> list[str]:
        """The roots that are never themselves a folder of sessions."""
        return [os.path.join(self.home, f".{self.engine}"), *self._paths_in(_SHARED_VARIABLES[0])]

    def default_roots(self) -> list[str]:
        return [*self._homes, *self._paths_in(_SHARED_VARIABLES[1])]

    @cached_property
    def _shared_folders(self) -> tuple[str, ...]:
        return tuple(os.path.realpath(path) + os.sep for path in self._paths_in(*_SHARED_VARIABLES))

    @cached_property
    def _liveness(self) -> Liveness:
        return self.liveness(self._stores)


class PiSource(_Source):
    engine, transcript, liveness = PI, PiTranscript, PiLiveness
    terminal = PiTerminal


class OmpSource(_Source):
    engine, transcript, liveness = OMP, OmpTranscript, OmpLiveness
    terminal = OmpTerminal

    def session_on(self, terminal: Terminal) -> str:
        """The session that omp has noted as open on this terminal, if any."""
        place = OmpLiveness(self._stores).named_by_terminal(terminal)
        return place.session if place else ""

    @property
    def _homes(self) -> list[str]:
        renamed = self.environment.get("PI_CONFIG_DIR")  # a name below HOME, even with a leading slash
        data = self.environment.get("XDG_DATA_HOME") or f"{self.home}/.local/share"
        state = self._paths_in("XDG_STATE_HOME")  # where its terminals' notes go
        moved = [f"{self.home}/{renamed}"] if renamed else []
        return [*super()._homes, *moved, *(f"{folder}/omp" for folder in (data, *state))]

    def parser_for(self, path: str) -> type[Parser] | None:
        if not path.endswith((*SUFFIXES, TOMBSTONE)):
            return None
        # `local` in a session's folder holds whatever files its agents wrote.
        is_scratch = "/local/" in path and path.startswith(f"{place_of(path).root}/local/")
        return None if is_scratch else self.transcript


def _opening(path: str) -> list[Entry]:
    return [entry for line in opening_lines(path, 2) if line.strip() and (entry := decode(line, ENTRY))]


def _engine_of(path: str) -> str | None:
    """Only omp has subagents, or a title before the header. Its older files are told by where they are."""
    entries = _opening(path) if path.endswith(SUFFIXES) else []
    if not any(entry.type == "session" and entry.id and entry.cwd is not None for entry in entries):
        return None
    return OMP if entries[0].type == "title" or "/.omp/" in path or place_of(path).parent else PI


def _transcript_beside(path: str) -> str:
    return path.removesuffix(".tombstone")


def _read_tombstone(path: str) -> Reading:
    """An empty file, written once, so its own time is that of the cancelling."""
    cancelled, events = os.stat(path).st_mtime, list[Event]()
    with suppress(FileNotFoundError):
        for header in _opening(_transcript_beside(path)):
            if header.type == "session" and not is_copy(place_of(path), header):
                agent = agent_id(OMP, brief(header.id))
                events.append(
                    StatusChange(cancelled, agent, Status.STOPPED, "it was cancelled", hearsay=True)
                )
    return Reading(events, b"", fresh=True)
