"""The older store: a JSON file for each session, message and part, rewritten at every change."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from deck.model.events import key_of
from deck.sources.opencode.records import MESSAGE, PART, SESSION, Message, Part, Session
from deck.sources.opencode.store import WARM, Rows, Store, StoredSession
from deck.sources.records import modified_ns, read_document
from deck.sources.source import Listing, SourceError

T = TypeVar("T")

OPEN_MESSAGES = 4  # the newest few are the only ones that still change
RECORD_LIMIT = 64 << 20


class JsonStore(Store):
    """`superseded` tells which sessions a database has imported. Their files stay behind, and are ignored."""

    def __init__(self, path: str, superseded: Callable[[str], bool]) -> None:
        super().__init__(path)
        self._superseded = superseded
        self._files: dict[str, str] = {}

    def refresh(self, *, thorough: bool = False) -> None:
        if self.listed and not thorough:
            return
        folder = os.path.join(self.path, "session")
        self._files = {
            name: os.path.join(folder, project, f"{name}.json")
            for project in _listed(folder)
            for name in _records_in(os.path.join(folder, project))
            if not self._superseded(name)
        }
        self._drop(self.entries.keys() - self._files.keys())
        for name in list(self._files):
            self._look_at(name)
        self.listed = True

    def touch(self, path: str) -> None:
        """Look again at the session that a file or folder belongs to."""
        match os.path.relpath(path, self.path).removesuffix(".json").split(os.sep):
            case ["session", _, name] if path.endswith(".json") and not self._superseded(name):
                self._files[name] = path
            case ["message", name, *_]:
                pass
            case ["part", _, _] if part := read_document(path, PART, RECORD_LIMIT):
                name = part.session
            case ["session"] | ["session", _] | ["."]:
                return self.refresh(thorough=True)
            case _:
                return None
        return self._look_at(name, changed=True) if name in self._files else None

    def read(self, session: str, work: Callable[[Rows], T]) -> T:
        if session not in self._files:
            self.refresh()
        if session not in self._files:
            raise FileNotFoundError(session)
        return work(_SessionFiles(self.path, session, self._files[session]))

    def _look_at(self, name: str, *, changed: bool = False) -> None:
        file, folder = self._files[name], os.path.join(self.path, "message", name)
        known, outline = self.entries.get(name), [modified_ns(file), modified_ns(folder)]
        if not outline[0]:
            self._drop([name])
            return
        prefix = f"{outline[0]} {outline[1]} "
        cold = known and known.listing.modified < time.time() - WARM
        if known and cold and known.listing.stamp.startswith(prefix) and not changed:
            return
        times = outline.copy()
        with suppress(SourceError):  # reading the session reports it, and the others go on
            for message in _records_in(folder)[-OPEN_MESSAGES:]:
                parts = os.path.join(self.path, "part", message)
                times.append(modified_ns(os.path.join(folder, f"{message}.json")))
                times += [modified_ns(os.path.join(parts, part)) for part in _listed(parts)]
        listing = Listing(f"{file}#{name}", max(times) / 1e9, f"{prefix}{sum(times)}")
        if known is None or known.listing.stamp != listing.stamp:
            session = read_document(file, SESSION, RECORD_LIMIT) or Session()
            self._put(name, StoredSession(listing, session.parent or "", session.directory, 0.0))


class _SessionFiles(Rows):
    may_be_half_written = True

    def __init__(self, storage: str, session: str, file: str) -> None:
        self._storage, self._id, self._file = storage, session, file
        self._messages = os.path.join(storage, "message", session)

    def session(self) -> Session:
        os.stat(self._file)
        session = read_document(self._file, SESSION, RECORD_LIMIT)
        if session is None:
            raise SourceError("cannot be read as a session. deck will try again")
        session.id = self._id
        return session

    def message_ids(self, last: int = -1) -> list[str]:
        return _records_in(self._messages)[-last if last > 0 else 0 :]

    def message(self, name: str) -> Message | None:
        if message := read_document(os.path.join(self._messages, f"{name}.json"), MESSAGE, RECORD_LIMIT):
            message.id = name
        return message

    def parts(self, message: str) -> list[Part | None]:
        return [self._part(message, name) for name in self._part_ids(message)]

    def messages_holding(self, keys: set[int]) -> set[str]:
        return {name for name in self.message_ids() if not keys.isdisjoint(map(key_of, self._part_ids(name)))}

    def _part_ids(self, message: str) -> list[str]:
        return _records_in(os.path.join(self._storage, "part", message))

    def _part(self, message: str, name: str) -> Part | None:
        if part := read_document(
            os.path.join(self._storage, "part", message, f"{name}.json"), PART, RECORD_LIMIT
        ):
            part.id, part.message = name, message
        return part


def _listed(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise SourceError(
            f"its folder {os.path.basename(folder)!r} cannot be listed: {error.strerror}"
        ) from None


def _records_in(folder: str) -> list[str]:
    """Their ids, which sort by age."""
    return sorted(name[:-5] for name in _listed(folder) if name.endswith(".json") and name.isascii())
