import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from deck.model.observations import Observation
from deck.model.problems import Problem
from deck.sources.copilot.engine import COPILOT
from deck.sources.copilot.log import EventLog
from deck.sources.copilot.sidecars import TODOS, WORKSPACE, read_sidecar
from deck.sources.copilot.usage import STORE, UsageStore, is_partial
from deck.sources.files import FileSource, opening_lines
from deck.sources.live.processes import ProcessTable
from deck.sources.parser import Parser
from deck.sources.source import Listing, Reading, SourceError
from deck.sources.storage.database import ByPath, main_file_of

# Older releases kept `ID.jsonl`, with no folder. Whatever lies deeper was written by an agent.
_IN_STATE = re.compile(
    r"(.*)/session-state/([^/]+)(?:\.jsonl|/events\.jsonl|/(workspace\.yaml|session\.db))$"
)


class CopilotSource(FileSource):
    """An origin is a session's log, a file beside that, or the session's rows in the table of requests."""

    description = COPILOT
    split_files = (STORE,)

    def watched(self) -> list[str]:
        return [*self.roots, *self.transcript_folders()]

    def watches_below(self, folder: str) -> bool:
        """A home also holds Copilot's logs and its own installation."""
        return folder not in self.roots

    def parser_for(self, path: str) -> type[Parser] | None:
        is_elsewhere = path.endswith("/events.jsonl") and "/session-state/" not in path
        return EventLog if is_elsewhere or _IN_STATE.match(path) else None

    def recognises(self, path: str) -> bool:
        return path.endswith(".jsonl") and b'"copilotVersion"' in opening_lines(path, 1)[0]

    def scan_others(self, problems: list[Problem]) -> Iterator[Listing]:
        for store in (self._stores[root] for root in self.real_roots()):
            try:
                yield from store.sessions()
            except SourceError as error:
                problems.append(Problem(store.path, str(error)))

    def touched(self, path: str) -> Iterator[Listing]:
        folder, name = os.path.split(path := main_file_of(path))
        if name == STORE:
            with suppress(SourceError):  # a scan reports it
                yield from self._stores[os.path.realpath(folder)].sessions(changed_only=True)
        elif "/session-state" in path or not any(path.startswith(f"{root}/") for root in self.roots):
            yield from super().touched(path)

    def is_transcript(self, origin: str) -> bool:
        return super().is_transcript(origin) and not origin.endswith(TODOS)

    def name_of(self, origin: str) -> str:
        return origin.rpartition("/session-state/")[2]

    def read(self, origin: str, cursor: bytes | None) -> Reading:
        return self._without_counted(origin, super().read(origin, cursor))

    def read_with_bodies(self, origin: str, cursor: bytes | None) -> Reading:
        return self._without_counted(origin, super().read_with_bodies(origin, cursor))

    def observe(self, processes: ProcessTable) -> list[Observation]:
        for store in self._stores.values():
            store.database.close()
        return super().observe(processes)

    def read_other(self, origin: str, cursor: bytes | None) -> Reading | None:
        if session := self.part_of(origin):
            return self._stores[os.path.dirname(self.path_of(origin))].read(session, cursor)
        return read_sidecar(origin) if origin.endswith((WORKSPACE, TODOS)) else None

    def _without_counted(self, origin: str, reading: Reading) -> Reading:
        """Some releases write both the table and partial counts in the log."""
        if (found := _IN_STATE.match(origin)) and any(map(is_partial, reading.events)):
            with suppress(FileNotFoundError):
                if (since := self._stores[found[1]].covers_from(found[2])) is not None:
                    reading.events = [
                        one for one in reading.events if not (is_partial(one) and one.t >= since)
                    ]
        return reading

    @cached_property
    def _stores(self) -> ByPath[UsageStore]:
        """By the real path of its root."""
        return ByPath(lambda root: UsageStore(os.path.join(root, STORE)))
