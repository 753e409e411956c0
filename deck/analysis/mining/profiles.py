"""What is usual for a project, an engine and the fleet. The hook reads this, so it imports little."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, field

from deck.config.paths import cache_folder, machine_file

VERSION = 3
ENOUGH_RUNS = 20
ENOUGH_SAMPLES = 20
FEWEST_MOVES = 4  # a shorter run says too little to be scored
LEARN_EVERY = 3600.0


class RunProfile(Struct):
    """Of the runs that have ended."""

    scope: str  # in words
    runs: int
    failures: int
    p95: dict[str, float] = field(default_factory=dict)  # of each size of a run
    steps: dict[str, tuple[int, float, float]] = field(default_factory=dict)  # samples, p50 and p95 seconds
    moves: set[tuple[str, str]] = field(default_factory=set)  # made in more runs than one
    tool_moves: set[tuple[str, str]] = field(default_factory=set)  # likewise, by the engines' own names
    conformance: float = 0.0  # the p5 of its own runs' scores


class StoredProfiles(Struct):
    learned: float = 0.0  # when
    packed: dict[str, msgspec.Raw] = field(default_factory=dict)


def scope_keys(engine: str, project: str) -> list[str]:
    """From the narrowest. Engines work in different orders, so a project's profile is of one engine."""
    return [*([f"{engine}/{project}"] if project else []), engine, ""]


def profiles_file() -> Path:
    return machine_file(cache_folder(), f"profiles-{VERSION}")


class RunProfiles:
    def __init__(
        self, profiles: dict[str, RunProfile] | None = None, stored: StoredProfiles | None = None
    ) -> None:
        self._profiles, self._stored = profiles or {}, stored or StoredProfiles()
        self.learned = self._stored.learned

    @classmethod
    def load(cls) -> "RunProfiles":
        """Empty if the cache is absent or damaged."""
        try:
            return cls(stored=msgspec.msgpack.decode(profiles_file().read_bytes(), type=StoredProfiles))
        except (OSError, ValueError):
            return cls()

    def stale(self, now: float) -> bool:
        return not 0 <= now - self.learned < LEARN_EVERY

    def get(self, key: str) -> RunProfile | None:
        if key not in self._profiles and key in self._stored.packed:
            try:
                self._profiles[key] = msgspec.msgpack.decode(self._stored.packed[key], type=RunProfile)
            except ValueError:
                return None
        return self._profiles.get(key)

    def all(self) -> list[RunProfile]:
        return list(filter(None, map(self.get, sorted({*self._profiles, *self._stored.packed}))))

    def fill(self, others: dict[str, RunProfile]) -> None:
        """Take these for the scopes whose own history is too thin."""
        for key, other in others.items():
            if (own := self.get(key)) is None or own.runs < ENOUGH_RUNS <= other.runs:
                self._profiles[key] = other

    def chain(self, engine: str, project: str, *, fleet: bool = True) -> Iterator[RunProfile]:
        """Those with enough history: the project's, the engine's, the fleet's."""
        for key in scope_keys(engine, project):
            if (key or fleet) and (profile := self.get(key)) and profile.runs >= ENOUGH_RUNS:
                yield profile
