"""Parses the origins that the cache lacks, into what it stores. This runs in forked workers."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct, msgpack

from deck.history.search.blocks import pack_blocks
from deck.history.search.cache import OriginKey, Parsed
from deck.history.search.excerpts import read_excerpt
from deck.history.search.facts import facts_in
from deck.history.search.raw_scan import RawScan
from deck.history.search.texts import flattened, texts_in
from deck.model.events import TIMELESS
from deck.model.problems import Problem
from deck.sources.parser import NeedsEveryLine
from deck.sources.records import FUTURE_LIMIT, inputs_without_names
from deck.sources.source import NEWER_FORMAT, Listing, Reading, Source, why_unreadable

MOST_INPUTS = 16


class Stale(NamedTuple):
    source: Source
    listing: Listing
    reader: int
    cursor: bytes | None = None  # None if it is not in the cache


class _Place(Struct, array_like=True):
    """What the cache keeps as an origin's cursor."""

    cursor: bytes | None = None  # the source's
    inputs: dict[int, str] = {}  # of the calls that are open


def _place_in(stale: Stale) -> _Place:
    return msgpack.decode(stale.cursor, type=_Place) if stale.cursor else _Place()


class Outcome(NamedTuple):
    """Of one group."""

    parsed: list[Parsed]
    problems: list[Problem]
    is_excerpt: bool = False  # so it serves this search alone


def in_groups(stale: Sequence[Stale]) -> list[list[Stale]]:
    """A transcript goes with the files that are named like it, since they may give its title."""
    groups: dict[OriginKey, list[Stale]] = {}
    for one in stale:
        folder, _, name = (origin := one.listing.origin).rpartition(os.sep)
        key = (folder, name.partition(".")[0]) if one.source.path_of(origin) == origin else ("", origin)
        groups.setdefault(key, []).append(one)
    return list(groups.values())


class GroupParser:
    """With a `scan`, it skips the groups that lack the words, and reads excerpts of others where it can."""

    def __init__(
        self, scan: RawScan | None, *, needs_whole: Callable[[str], bool], is_abandoned: Callable[[], bool]
    ) -> None:
        self._scan, self._needs_whole, self._is_abandoned = scan, needs_whole, is_abandoned

    def parse(self, group: list[Stale]) -> Outcome | None:
        if self._is_abandoned() or not any(map(self._is_needed, group)):
            return None
        parsed, problems, is_excerpt = [], [], False
        is_whole = any(one.cursor is not None or self._needs_whole(one.listing.origin) for one in group)
        for stale in group:
            source, origin = stale.source, stale.listing.origin
            try:
                with inputs_without_names():
                    excerpt = None if is_whole else self._excerpt(stale)
                    parsed.append(excerpt or self._packed(stale, _whole(stale)))
                is_excerpt |= bool(excerpt)
            except FileNotFoundError:
                parsed.append(Parsed((source.engine, origin), stale.reader))
            except Exception as error:  # one fault must not stop the rest
                problems.append(Problem(origin, why_unreadable(source, error)))
        return Outcome(parsed, problems, is_excerpt)

    def _is_needed(self, stale: Stale) -> bool:
        if self._scan is None or stale.cursor is not None:
            return True
        parser = stale.source.verbatim_parser(stale.listing.origin)
        return parser is None or self._scan.may_match(stale.listing.origin, parser)

    def _excerpt(self, stale: Stale) -> Parsed | None:
        origin = stale.listing.origin
        if self._scan and (parser := stale.source.excerpt_parser(origin)):
            with suppress(NeedsEveryLine, FileNotFoundError):  # deck may have kept a copy of one that is gone
                return self._packed(stale, read_excerpt(origin, parser, self._scan), self._scan.may_hold)
        return None

    def _packed(
        self, stale: Stale, readings: Iterable[Reading], is_wanted: Callable[[str], bool] = bool
    ) -> Parsed:
        source, (origin, modified, stamp) = stale.source, stale.listing
        parsed = Parsed((source.engine, origin), stale.reader, earlier_cursor=stale.cursor or None)
        inputs = _place_in(stale).inputs
        for reading in readings:
            if reading.fresh:
                parsed = Parsed(parsed.key, stale.reader)
            facts = facts_in(flattened(reading.events))
            parsed.facts += [(agent, msgpack.encode(its)) for agent, its in facts.items()]
            parsed.updated = max([parsed.updated, *(its.updated for its in facts.values())])
            # A title may bear no time of its own.
            starts = {agent: its.started or modified for agent, its in facts.items()}
            parsed.blocks += pack_blocks(
                text if text.t > TIMELESS else text._replace(t=starts.get(text.agent, modified))
                for text in texts_in(reading, source, origin, inputs)
                if is_wanted(text.text)
            )
            parsed.cursor = msgpack.encode(_Place(reading.cursor, dict([*inputs.items()][-MOST_INPUTS:])))
            parsed.problem = (
                NEWER_FORMAT if any(one.message == NEWER_FORMAT for one in reading.problems) else ""
            )
            if reading.more and self._is_abandoned():
                break
        else:
            # While the clock is far behind, true times look absurd. That must not outlast the fault.
            parsed.stamp = stamp if modified < time.time() + FUTURE_LIMIT else ""
        parsed.updated = parsed.updated or modified
        return parsed


def _whole(stale: Stale) -> Iterator[Reading]:
    cursor, more = _place_in(stale).cursor, True
    while more:
        yield (reading := stale.source.read_with_bodies(stale.listing.origin, cursor))
        cursor, more = reading.cursor, reading.more
