"""Lists what there is to search, and parses what the cache lacks."""

import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing

from deck.history.search.cache import Cached, OriginKey, TextCache
from deck.history.search.parse import GroupParser, Outcome, Stale, in_groups
from deck.history.search.raw_scan import RawScan
from deck.history.workers import on_all_cores
from deck.model.problems import Problem
from deck.sources.source import Listing, Source
from deck.sources.storage.code_digest import code_digest, plugin_digest

COMMIT_EVERY = 0.25  # seconds
WORTH_A_LOOK = 256  # listings between looks at whether the search is still wanted


class Abandoned(Exception):
    """Nobody wants the answer any more."""


class Origins:
    """Every origin at one moment: those whose text is in the cache, and the rest."""

    def __init__(
        self, sources: Mapping[str, Source], cache: TextCache, is_abandoned: Callable[[], bool]
    ) -> None:
        self._sources, self._cache, self._is_abandoned = sources, cache, is_abandoned
        self.problems: list[Problem] = []
        self.current: dict[int, float] = {}  # when each was last active, by its id
        self.stale: list[Stale] = []  # the newest first
        self._paths: list[str] = []

    def list_all(self, is_wanted: Callable[[str], bool]) -> None:
        """Of the engines that are wanted. The cache forgets what the user has deleted."""
        unlisted = self._cache.origins()
        for engine, source in self._sources.items():
            if is_wanted(engine):
                self._compare(engine, source, unlisted)
        self._cache.delete(one.id for (engine, _), one in unlisted.items() if is_wanted(engine))
        self._cache.commit()
        self.stale.sort(key=lambda one: -one.listing.modified)

    def _compare(self, engine: str, source: Source, unlisted: dict[OriginKey, Cached]) -> None:
        """Takes from `unlisted` those that are still there, and that this code has parsed."""
        reader = code_digest("sources", "history/search") ^ plugin_digest(source)
        listings = self._listings(source)
        self._paths += listings
        for origin, listing in listings.items():
            cached = unlisted.get(key := (engine, origin))
            if cached is None or cached.reader != reader:
                self.stale.append(Stale(source, listing, reader))
                continue
            del unlisted[key]
            if cached.stamp != listing.stamp:
                self.stale.append(Stale(source, listing, reader, self._cache.cursor_of(cached.id)))
                continue
            self.current[cached.id] = cached.updated
            if cached.problem:
                self.problems.append(Problem(origin, cached.problem))

    def _listings(self, source: Source) -> dict[str, Listing]:
        listings: dict[str, Listing] = {}
        try:
            for listing in source.scan(self.problems):
                listings[listing.origin] = listing
                if len(listings) % WORTH_A_LOOK == 0 and self._is_abandoned():
                    raise Abandoned
        except Abandoned:
            raise
        except Exception as error:  # one engine's fault must not cost the others
            self.problems.append(Problem(source.engine, f"cannot be listed ({type(error).__name__})"))
        return listings

    def newest_first(self, *, since: float) -> list[int]:
        """The ids of those that are current."""
        recent = [origin for origin, updated in self.current.items() if updated >= since]
        return sorted(recent, key=self.current.__getitem__, reverse=True)

    def parse(
        self, stale: Sequence[Stale], scan: RawScan | None = None, *, in_excerpts: bool = False
    ) -> Generator[tuple[int, list[int]]]:
        """Yields how many are done, and the ids that are now current. It skips what `scan` rules out."""
        if not stale:
            return
        names = Counter(path.rpartition(os.sep)[2] for path in self._paths if in_excerpts)

        def needs_whole(path: str) -> bool:
            """Two files' copies of a hit are known by its time, which an excerpt may put microseconds off."""
            return not in_excerpts or names[os.path.basename(path)] > 1

        parser = GroupParser(scan, needs_whole=needs_whole, is_abandoned=self._is_abandoned)
        groups, done, due = in_groups(stale), 0, time.monotonic() + COMMIT_EVERY
        try:
            with closing(on_all_cores(parser.parse, groups)) as outcomes:
                for group, outcome in zip(groups, outcomes, strict=True):
                    done += len(group)
                    stored = self._store(outcome) if outcome else []
                    if time.monotonic() > due:
                        self._cache.commit()
                        due = time.monotonic() + COMMIT_EVERY
                    yield done, stored
        finally:
            self._cache.commit()

    def _store(self, outcome: Outcome) -> list[int]:
        self.problems += outcome.problems
        self.problems += [Problem(one.key[1], one.problem) for one in outcome.parsed if one.problem]
        # Nothing of a group is cached without the rest, or a later search would find a title and no more.
        store = self._cache.hold if outcome.is_excerpt else self._cache.store
        stored = {store(one): one.updated for one in outcome.parsed}
        self.current |= stored
        return list(stored)
