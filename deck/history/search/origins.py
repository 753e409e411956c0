"""Lists what there is to search, and parses what the cache lacks."""

import os
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple, cast

from msgspec import msgpack

from deck.history.search.blocks import pack_blocks
from deck.history.search.cache import Cached, OriginKey, Parsed, TextCache
from deck.history.search.facts import facts_in
from deck.history.search.raw_scan import RawScan
from deck.history.search.texts import flattened, texts_in
from deck.history.workers import on_all_cores
from deck.model.events import TIMELESS
from deck.model.problems import Problem
from deck.sources.records import FUTURE_LIMIT, inputs_without_names
from deck.sources.source import NEWER_FORMAT, Listing, Source, why_unreadable
from deck.sources.storage.code_digest import code_digest, plugin_digest

COMMIT_EVERY = 0.25  # seconds
WORTH_A_LOOK = 256  # listings between looks at whether the search is still wanted


class Abandoned(Exception):
    """Nobody wants the answer any more."""


class Stale(NamedTuple):
    source: Source
    listing: Listing
    reader: int
    cursor: bytes | None = None  # None if it is not in the cache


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
        self, stale: Sequence[Stale], scan: RawScan | None = None
    ) -> Generator[tuple[int, list[Current]]]:
        """Yields how many are done, and those that are now cached. It skips what `scan` rules out."""
        groups, done, due = _in_groups(stale), 0, time.monotonic() + COMMIT_EVERY
        results = on_all_cores(lambda group: _parse_group(group, scan, self._is_abandoned), groups)
        try:
            with closing(cast(Generator[list[Parsed | Problem]], results)):
                for group, outcomes in zip(groups, results, strict=True):
                    done += len(group)
                    stored = list(self._store(outcomes))
                    if time.monotonic() > due:
                        self._cache.commit()
                        due = time.monotonic() + COMMIT_EVERY
                    yield done, stored
        finally:
            self._cache.commit()

    def _store(self, outcomes: Sequence[Parsed | Problem]) -> Iterator[Current]:
        for outcome in outcomes:
            if isinstance(outcome, Problem):
                self.problems.append(outcome)
                continue
            if outcome.problem:
                self.problems.append(Problem(outcome.key[1], outcome.problem))
            yield Current(outcome.updated, self._cache.store(outcome))


def _in_groups(stale: Sequence[Stale]) -> list[list[Stale]]:
    """A transcript goes with the files that are named like it, since they may give its title."""
    groups: dict[OriginKey, list[Stale]] = {}
    for one in stale:
        folder, _, name = (origin := one.listing.origin).rpartition(os.sep)
        key = (folder, name.partition(".")[0]) if one.source.verbatim_parser(origin) else ("", origin)
        groups.setdefault(key, []).append(one)
    return list(groups.values())


def _parse_group(
    group: list[Stale], scan: RawScan | None, is_abandoned: Callable[[], bool]
) -> list[Parsed | Problem]:
    def is_needed(one: Stale) -> bool:
        parser = one.source.verbatim_parser(one.listing.origin)
        return not (scan and parser and one.cursor is None) or scan.may_match(one.listing.origin, parser)

    if is_abandoned() or not any(map(is_needed, group)):
        return []
    return [_try_parsing(one, is_abandoned) for one in group]


def _try_parsing(stale: Stale, is_abandoned: Callable[[], bool]) -> Parsed | Problem:
    origin, engine = stale.listing.origin, stale.source.engine
    try:
        with inputs_without_names():
            return _parse(stale, is_abandoned)
    except FileNotFoundError:
        return Parsed((engine, origin), stale.reader, "", 0.0, "", None, b"", [], [])
    except Exception as error:  # one fault must not stop the rest
        return Problem(origin, why_unreadable(stale.source, error))


def _parse(stale: Stale, is_abandoned: Callable[[], bool]) -> Parsed:
    source, (origin, modified, stamp) = stale.source, stale.listing
    earlier = cursor = stale.cursor or None
    blocks: list[tuple[int, bytes, bytes]] = []
    packed_facts: list[tuple[str, bytes]] = []
    updated = 0.0
    while True:
        reading = source.read_with_bodies(origin, cursor)
        if reading.fresh:
            earlier, blocks, packed_facts, updated = None, [], [], 0.0
        cursor, facts = reading.cursor, facts_in(flattened(reading.events))
        packed_facts += [(agent, msgpack.encode(its)) for agent, its in facts.items()]
        updated = max([updated, *(its.updated for its in facts.values())])
        # A title may bear no time of its own.
        starts = {agent: its.started or modified for agent, its in facts.items()}
        blocks += pack_blocks(
            text if text.t > TIMELESS else text._replace(t=starts.get(text.agent, modified))
            for text in texts_in(reading, source, origin)
        )
        if not reading.more or is_abandoned():
            break
    # While the clock is far behind, true times look absurd. That must not outlast the fault.
    is_final = not reading.more and modified < time.time() + FUTURE_LIMIT
    problem = next((one.message for one in reading.problems if one.message == NEWER_FORMAT), "")
    key, stamp = (source.engine, origin), stamp if is_final else ""
    return Parsed(
        key, stale.reader, stamp, updated or modified, problem, earlier, cursor, blocks, packed_facts
    )
