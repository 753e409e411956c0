import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from deck.model.problems import Problem
from deck.sources.antigravity.engine import ANTIGRAVITY
from deck.sources.antigravity.names import FULL_LOG, HISTORY, LOG, conversation_of_log, conversation_of_store
from deck.sources.antigravity.steps import StepLog
from deck.sources.antigravity.workspaces import read_workspace, workspace_listings
from deck.sources.files import FileSource
from deck.sources.parser import Parser
from deck.sources.records import modified_ns, names_in
from deck.sources.session_rows import RowSet, SessionRows
from deck.sources.source import Listing, Reading
from deck.sources.storage.archive import find_copy
from deck.sources.storage.database import SETTLING, main_file_of

_EVERY_ROW = "?1 NOTNULL"  # a database holds one conversation
_SESSION_ROWS = (RowSet("steps", _EVERY_ROW), RowSet("gen_metadata", _EVERY_ROW))


class AntigravitySource(FileSource):
    """An origin is a conversation's log, its database, or its workspace as `history.jsonl#ID`."""

    description = ANTIGRAVITY
    split_files = (HISTORY,)

    def parser_for(self, path: str) -> type[Parser] | None:
        return StepLog if conversation_of_log(path) else None

    def name_of(self, origin: str) -> str:
        return os.path.join(conversation_of_log(origin), os.path.basename(origin))

    def recognises(self, path: str) -> bool:
        return bool(conversation_of_log(path))

    def scan(self, problems: list[Problem]) -> Iterator[Listing]:
        return _marking_replaced(super().scan(problems))

    def scan_others(self, problems: list[Problem]) -> Iterator[Listing]:
        for root in self.real_roots():
            yield from _beside_logs(root)

    def touched(self, path: str) -> Iterator[Listing]:
        if conversation_of_store(store := main_file_of(path)):
            yield from _store_listing(store)
        elif os.path.basename(path) == HISTORY:
            yield from workspace_listings(os.path.realpath(path))
        else:
            yield from _marking_replaced(super().touched(path))
            if path.endswith(FULL_LOG):
                yield from _marking_replaced(super().touched(path.removesuffix(FULL_LOG) + LOG))
            elif os.path.isdir(path):
                yield from _beside_logs(os.path.realpath(path))

    def session_rows(self, origin: str) -> SessionRows | None:
        conversation = conversation_of_store(origin)
        return SessionRows(origin, conversation, _SESSION_ROWS) if conversation else None

    def read_other(self, origin: str, cursor: bytes | None) -> Reading | None:
        if conversation_of_store(origin):
            from deck.sources.antigravity.usage import read_usage  # protobuf is slow to import

            return read_usage(origin)
        if conversation := self.part_of(origin):
            return read_workspace(self.path_of(origin), conversation)
        return Reading([], b"", fresh=True) if _is_replaced(origin) else None


def _is_replaced(log: str) -> bool:
    """A log has its long fields cut short, so it is read only where there is no full one."""
    if not log.endswith(f"/{LOG}"):
        return False
    full = log.removesuffix(LOG) + FULL_LOG
    with suppress(FileNotFoundError):
        return os.path.exists(full) or bool(not os.path.exists(log) and find_copy(full))
    return False


def _marking_replaced(listings: Iterable[Listing]) -> Iterator[Listing]:
    """So that a log is read again, and taken back, when a full one appears."""
    return (
        one._replace(stamp=f"{one.stamp} replaced") if _is_replaced(one.origin) else one for one in listings
    )


def _beside_logs(root: str) -> Iterator[Listing]:
    for name in sorted(names_in(folder := os.path.join(root, "conversations"))):
        if name.endswith(".db") and name.isascii():
            yield from _store_listing(os.path.join(folder, name))
    yield from workspace_listings(os.path.join(root, HISTORY))


def _store_listing(path: str) -> Iterator[Listing]:
    if written := modified_ns(path):
        logged = modified_ns(f"{path}-wal")
        modified = max(written, logged) / 1e9
        settling = " settling" if abs(time.time() - modified) < SETTLING else ""  # so that it is read again
        yield Listing(path, modified, f"{written} {logged}{settling}")
