"""One search of this host: what was said before the rest, and the newest first."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from itertools import product
from math import inf

from msgspec import DecodeError
from msgspec.structs import replace

from deck.history.search.cache import TextCache, cache_path, remove_cache
from deck.history.search.facts import project_name
from deck.history.search.matcher import Matcher
from deck.history.search.origins import Abandoned, Origins
from deck.history.search.raw_scan import RawScan
from deck.history.search.vocabulary import vocabulary_of
from deck.model.packing.zstd import zstd
from deck.model.problems import Problem
from deck.model.search import Findings, Terms
from deck.sources.source import Source

REPORT_EVERY = 0.03  # seconds
BATCH = 256  # origins whose vocabularies are read in one query
GLANCE_FOR, GLANCE_AGENTS, GLANCE_ORIGINS = 0.012, 20, 1000
_DAMAGE = (DecodeError, zstd.ZstdError)

Work = Callable[[TextCache], Iterator[Findings]]


class Search:
    """`is_abandoned` is asked often, in forked workers too. Once it is true, the findings raise Abandoned."""

    def __init__(
        self, sources: Mapping[str, Source], is_abandoned: Callable[[], bool] = lambda: False
    ) -> None:
        self._sources, self._is_abandoned = sources, is_abandoned
        self._reported = 0.0

    def find(self, terms: Terms, *, is_typed: bool = False) -> Iterator[Findings]:
        """The last part is the one with the problems. One that `is_typed` gets provisional findings first."""
        project_name.cache_clear()
        return _with_cache(partial(self._find, terms, is_typed))

    def prepare(self) -> Iterator[Findings]:
        """Puts all text in the cache, with vocabularies, which would only slow a first search down."""
        return _with_cache(self._prepare)

    def _prepare(self, cache: TextCache) -> Iterator[Findings]:
        origins = Origins(self._sources, cache, self._is_abandoned)
        origins.list_all(lambda engine: True)
        with closing(origins.parse(origins.stale)) as parsed:
            for done, _ in parsed:
                if self._is_due():
                    yield Findings(done=done, total=len(origins.stale))
        for done, block in enumerate(blocks := cache.blocks_without_vocabulary()):
            cache.add_vocabulary(block, lambda text: vocabulary_of(zstd.decompress(text)))
            if self._is_due():
                cache.commit()
                yield Findings(done=done, total=len(blocks))
        yield Findings(problems=origins.problems)

    def _find(self, terms: Terms, is_typed: bool, cache: TextCache) -> Iterator[Findings]:
        # An excluded phrase may lie in text that is not yet cached, so nothing is shown ahead of it.
        shows_early = is_typed and not terms.excluded
        if shows_early:
            yield self._glance(terms, cache)
        origins = Origins(self._sources, cache, self._is_abandoned)
        origins.list_all(partial(_covers, terms))
        # These depend on any of an agent's origins, whether or not it holds a phrase.
        needs_all = not terms.phrases or any(one.field != "engine" for one in terms.conditions)
        since = -inf if needs_all else terms.since
        if stale := [one for one in origins.stale if one.listing.modified >= since]:
            scan = None if needs_all else RawScan([*terms.phrases, *terms.excluded])
            # While much is left to parse, show what turns up. A second matcher then ranks it all properly.
            early = Matcher(terms, cache) if shows_early else None
            unsearched = origins.newest_first(since=since)[::-1] if early else []
            # Whoever types, or has searched before, gains more from whole texts, which are cached.
            is_first = not is_typed and not origins.current
            with closing(origins.parse(stale, scan, in_excerpts=is_first)) as parsed:
                for done, stored in parsed:
                    if early and not early.limited:
                        for origin, tier in product([*stored, *unsearched[-2:]], early.tiers):
                            early.search(origin, tier)
                        del unsearched[-2:]
                    if self._is_due():
                        yield Findings(early.take_changed() if early else [], True, done, len(stale))
        yield from self._match(Matcher(terms, cache), origins.newest_first(since=since), origins.problems)

    def _match(self, matcher: Matcher, origins: list[int], problems: list[Problem]) -> Iterator[Findings]:
        for tier in matcher.tiers:
            for start in range(0, len(origins), BATCH):
                for origin in matcher.worth_searching(origins[start : start + BATCH], tier):
                    matcher.search(origin, tier)
                    if self._is_due():
                        yield Findings(matcher.take_changed())
                if self._is_due():
                    yield Findings(matcher.take_changed())
        serious = [one for one in problems if not one.minor]
        yield Findings(matcher.take_changed(), limited=matcher.limited, problems=serious)

    def _glance(self, terms: Terms, cache: TextCache) -> Findings:
        """The first rows, before the folders are listed, which alone takes longer than a key should."""
        matcher = Matcher(replace(terms, most_agents=GLANCE_AGENTS), cache)
        newest = [origin for origin, engine in cache.newest(GLANCE_ORIGINS) if _covers(terms, engine)]
        for tier in matcher.tiers:
            deadline = time.monotonic() + GLANCE_FOR
            for origin in newest:
                if matcher.limited or time.monotonic() > deadline:
                    break
                matcher.search(origin, tier)
            if matches := matcher.take_changed():
                return Findings(matches, provisional=True)
        return Findings(provisional=True)

    def _is_due(self) -> bool:
        """Whether it is time to report. Raises Abandoned."""
        if self._is_abandoned():
            raise Abandoned
        if is_due := time.monotonic() > self._reported + REPORT_EVERY:
            self._reported = time.monotonic()
        return is_due


def _covers(terms: Terms, engine: str) -> bool:
    return all(
        engine.startswith(one.values) is one.wanted for one in terms.conditions if one.field == "engine"
    )


def _with_cache(work: Work) -> Iterator[Findings]:
    """A cache that is damaged is deleted. If it is that, or busy, or cannot be written, memory serves."""
    try:
        with closing(TextCache(cache_path())) as cache:
            yield from work(cache)
        return
    except (OSError, sqlite3.OperationalError):
        pass
    except (sqlite3.DatabaseError, *_DAMAGE):
        with suppress(OSError):
            remove_cache()
    with closing(TextCache(None)) as cache:
        yield from work(cache)
