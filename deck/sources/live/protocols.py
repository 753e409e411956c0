"""What this package needs of a source. A source names its classes, so it cannot import `Source`."""

from collections.abc import Callable
from typing import Protocol

from deck.model.bodies import Body
from deck.model.events import Event
from deck.model.observations import Observation
from deck.sources.live.processes import ProcessTable
from deck.sources.program import Program


class LiveSource(Protocol):
    roots: list[str]
    wake: Callable[[], None] | None

    @property
    def engine(self) -> str: ...
    @property
    def description(self) -> Program: ...
    def real_roots(self) -> list[str]: ...
    def observe(self, processes: ProcessTable) -> list[Observation]: ...
    def bodies(self, origin: str, events: list[Event]) -> list[Body]: ...
    def read_to_end(self, origin: str, cursor: bytes | None) -> tuple[list[Event], bytes]: ...


class LiveFileSource(LiveSource, Protocol):
    def transcript_folders(self) -> list[str]: ...
    def parser_for(self, path: str) -> object: ...
