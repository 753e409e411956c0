"""Lists what there is to search, and parses what the cache lacks."""

import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from deck.history.search.cache import Cached, TextCache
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


class Current(NamedTuple):
    updated: float
    id: int


class Origins:
    """Every origin at one moment: those whose text is in the cache, and the rest. Both are newest first."""

    def __init__(
        self, sources: Mapping[str, Source], cache: TextCache, is_abandoned: Callable[[], bool]
    ) -> None:
        self._cache, self._is_abandoned = cache, is_abandoned
        self.problems: list[Problem] = []
        self.current: list[Current] = []
        self.stale: list[Stale] = []
        self._sources, self._cached = sources, cache.origins()

    def list_all(self, is_wanted: Callable[[str], bool]) -> None:
        """Of the engines that are wanted. The cache forgets what the user has deleted."""
        gone = {key: one for key, one in self._cached.items() if is_wanted(key[0])}
        for engine, source in self._sources.items():
            if is_wanted(engine):
                reader = code_digest("sources", "history/search") ^ plugin_digest(source)
                for listing in self._listings(source):
                    cached = self._cached.get((engine, listing.origin))
                    if cached and cached.reader == reader:
                        del gone[engine, listing.origin]
                    else:
                        cached = None
                    self._sort(source, listing, reader, cached)
        self._cache.delete(one.id for one in gone.values())
        self._cache.commit()
        self.current.sort(reverse=True)
        self.stale.sort(key=lambda one: -one.listing.modified)

    def _listings(self, source: Source) -> list[Listing]:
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
        return list(listings.values())

    def _sort(self, source: Source, listing: Listing, reader: int, cached: Cached | None) -> None:
        if cached and cached.stamp == listing.stamp:
            self.current.append(Current(cached.updated, cached.id))
            if cached.problem:
                self.problems.append(Problem(listing.origin, cached.problem))
        else:
            self.stale.append(Stale(source, listing, reader, cached and self._cache.cursor_of(cached.id)))

    def parse(
        self, stale: Sequence[Stale], scan: RawScan | None = None, *, in_excerpts: bool = False
    ) -> Generator[tuple[int, list[Current]]]:
        """Yields how many are done, and those that can now be searched. It skips what `scan` rules out."""
        if not stale:
            return
        paths = {path for _, path in self._cached}.union(one.listing.origin for one in self.stale)
        names = Counter(path.rpartition(os.sep)[2] for path in paths)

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

    def _store(self, outcome: Outcome) -> list[Current]:
        self.problems += outcome.problems
        self.problems += [Problem(one.key[1], one.problem) for one in outcome.parsed if one.problem]
        # Nothing of a group is cached without the rest, or a later search would find a title and no more.
        store = self._cache.hold if outcome.is_excerpt else self._cache.store
        return [Current(one.updated, store(one)) for one in outcome.parsed]
