"""What both kinds of store offer: a catalogue of sessions that is cheap to keep current, and their rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from math import inf
from typing import ClassVar, NamedTuple, TypeVar

from deck.sources.opencode.records import Message, Part, Session
from deck.sources.source import Listing

T = TypeVar("T")

WARM = 86_400.0  # a session with no log is checked for changes in place for this long after its last


class StoredSession(NamedTuple):
    listing: Listing
    parent: str
    directory: str
    updated: float
    version: int = 1  # of the OpenCode that last worked on it
    claimed: float = 0.0  # when version 2 began a turn that it has not marked as over


class Rows(ABC):
    """One session's records. None stands for one that cannot be decoded."""

    may_be_half_written: ClassVar[bool] = False

    @abstractmethod
    def session(self) -> Session:
        """Raises FileNotFoundError if it is gone."""

    @abstractmethod
    def message_ids(self, last: int = -1) -> list[str]:
        """Oldest first: all, or the last few."""

    @abstractmethod
    def message(self, name: str) -> Message | None: ...

    @abstractmethod
    def parts(self, message: str) -> list[Part | None]: ...

    @abstractmethod
    def messages_holding(self, keys: set[int]) -> set[str]:
        """Those with any of these parts, by `key_of` their ids, which is what an event's `at` holds."""

    def logged(self) -> bool:
        """Whether an event log tells its whole story."""
        return False

    def changes(self, first: int, limit: int) -> Iterator[tuple[int, str, str, bytes]]:
        """The log from a number on: number, id, type and content."""
        return iter(())


class Store(ABC):
    def __init__(self, path: str) -> None:
        self.path = path
        self.entries: dict[str, StoredSession] = {}
        self.listed = False
        self.has_v2 = False  # some session is in version 2's tables
        self.problem = ""  # what the last `refresh` could not list
        self.revision = 0  # rises with every change to `entries`
        self._news: dict[str, Listing] = {}
        self._recent: set[str] = set()
        self._recent_since = inf

    @abstractmethod
    def refresh(self, *, thorough: bool = False) -> None:
        """Bring `entries` up to date. Raises SourceError, and then keeps what it knew."""

    @abstractmethod
    def read(self, session: str, work: Callable[[Rows], T]) -> T: ...

    def rest(self) -> None:  # noqa: B027
        """Let go of whatever is held open."""

    def news(self) -> dict[str, Listing]:
        """The sessions that have changed or gone since this was last asked."""
        news, self._news = self._news, {}
        return news

    def active_since(self, t: float) -> set[str]:
        if t != self._recent_since:
            self._recent_since = t
            self._recent = {name for name, entry in self.entries.items() if entry.listing.modified >= t}
        return self._recent

    def mark_inactive(self, sessions: Iterable[str]) -> None:
        """Leave these out of `active_since` until they change again."""
        self._recent.difference_update(sessions)

    def root_of(self, session: str) -> str:
        visited = {session}
        while (entry := self.entries.get(session)) and entry.parent in self.entries:
            if entry.parent in visited:
                break
            visited.add(session := entry.parent)
        return session

    def _put(self, session: str, entry: StoredSession) -> None:
        known = self.entries.get(session)
        if known is None or known.listing.stamp != entry.listing.stamp:
            self.entries[session], self._news[session] = entry, entry.listing
            self.revision += 1
            if entry.listing.modified >= self._recent_since:
                self._recent.add(session)

    def _drop(self, sessions: Iterable[str]) -> None:
        for session in sessions:
            if entry := self.entries.pop(session, None):
                self._news[session] = Listing(entry.listing.origin, 0, "gone")
                self._recent.discard(session)
                self.revision += 1
