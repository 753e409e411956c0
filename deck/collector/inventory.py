"""An inventory of this machine's history: the index's tallies, with events unpacked only on request."""

from collections import Counter
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import or_
from typing import get_args

import msgspec

from deck.collector.collector import Collector
from deck.collector.index import indexer
from deck.collector.index.chunks import read_chunk
from deck.collector.index.duplicates import ChunkTally, Duplicates, find_duplicates
from deck.collector.index.tables import OriginKey, Overview
from deck.collector.index.tally import Tally, tally_of
from deck.model.events import Event, Response, Statement
from deck.model.problems import Problem
from deck.model.sums import Sum
from deck.sources.source import SourceError

MERGED = 0  # the chunk that stands for all those which are duplicated

_BEARS_ON_SPEND = (Response, Statement)


class Outdated(Exception):
    """A chunk has left the index since the inventory was made."""


@dataclass
class Inventory:
    collector: Collector
    origins: Counter[str]  # by engine
    chunks: list[ChunkTally] = field(default_factory=list)
    problems: dict[OriginKey, list[Problem]] = field(default_factory=dict)
    _unindexed: dict[int, list[Event]] = field(default_factory=dict)  # by chunk, numbered below zero
    _duplicated: list[int] = field(default_factory=list)

    def events(self, chunk: int) -> list[Event]:
        """The chunk's responses and statements."""
        if chunk == MERGED:
            return [event for one in self._duplicated for event in self.events(one)]
        if chunk < 0:
            return self._unindexed[chunk]
        if (blobs := self.collector.index.blobs(chunk)) is None:
            raise Outdated
        return _spend_in(blobs)

    def join(self, duplicated: Set[int], sums: list[Sum] | None) -> list[Sum]:
        """Moves these chunks' spend into one chunk, where each response counts once. Returns its sums."""
        joined = [one for one in self.chunks if one.chunk in duplicated and one.tally.summable]
        self._duplicated = [one.chunk for one in joined]
        sums = tally_of(self.events(MERGED)).sums if sums is None else sums
        for one in joined:
            one.tally.sums = []
        self.chunks += [ChunkTally(MERGED, one.key, Tally(sums, b"", [], True)) for one in joined[:1]]
        return sums

    def read_without_index(self, key: OriginKey) -> None:
        read, cursor, more = list[tuple[bytes, list[Event]]](), None, True
        try:
            while more:
                chunk = read_chunk(self.collector.sources[key[0]], key[1], cursor)
                if chunk.fresh:
                    read.clear()
                read.append((chunk.tally, _spend_in(chunk.blobs)))
                cursor, more, self.problems[key] = chunk.cursor, chunk.more, chunk.problems
        except FileNotFoundError:
            return
        except SourceError as error:
            self.problems[key] = [Problem(key[1], str(error))]
        for tally, events in read:
            number = -1 - len(self._unindexed)
            self._unindexed[number] = events
            self.chunks.append(ChunkTally(number, key, msgspec.msgpack.decode(tally, type=Tally)))


def take_inventory(
    collector: Collector, progress: Callable[[int, int], None], *, indexed: bool = True
) -> Inventory:
    """Brings the index up to date. Whatever it then lacks is read directly."""
    collector.discover()
    index, failures, listed = collector.index, indexer.Failures(), list(collector.scan())
    found = Inventory(collector, Counter([engine for engine, _ in listed]))
    stale = indexer.stale_among(listed, index) if indexed else []
    for done in indexer.update_on_all_cores(index, collector.sources, stale, failures):
        progress(done, len(stale))
    overview = index.overview() if indexed else None
    lacking = {(engine, listing.origin) for engine, listing in listed}
    if overview:
        whole = overview.finished & lacking
        found.chunks = [one for one in overview.chunks if one.key in whole]
        found.problems = {key: problems for key, problems in overview.problems.items() if key in whole}
        found.problems.update((key, [problem]) for key, problem in failures.items())
        lacking -= whole
    stored = len(found.chunks)
    for key in sorted(lacking):
        found.read_without_index(key)
    try:
        _deduplicate(found, stored, overview)
    except Outdated:
        return take_inventory(collector, progress, indexed=False)
    return found


def _deduplicate(found: Inventory, stored: int, overview: Overview | None) -> None:
    """The first `stored` chunks are from the index. If there are no others, the result is cached there."""
    duplicates = overview.duplicates.after(overview.chunks) if overview else Duplicates()
    if overview and len(overview.chunks) == stored == len(found.chunks):
        duplicates.sums = found.join(duplicates.chunks, duplicates.sums)
        if duplicates != overview.duplicates:
            found.collector.index.note_duplicates(duplicates)
    else:
        found.join(duplicates.chunks | find_duplicates(found.chunks[stored:], found.chunks[:stored]), None)


def _spend_in(blobs: Iterable[bytes]) -> list[Event]:
    return [
        event for blob in blobs for event in _spend_decoder().decode(blob) if type(event) in _BEARS_ON_SPEND
    ]


@cache
def _spend_decoder() -> "msgspec.msgpack.Decoder[list[Event]]":
    """It passes over the fields of every other kind of event."""
    others = (kind.__struct_config__.tag for kind in get_args(Event) if kind not in _BEARS_ON_SPEND)
    skipped = [
        msgspec.defstruct("Skipped", [], array_like=True, tag_field="event", tag=tag) for tag in others
    ]
    return msgspec.msgpack.Decoder(list[reduce(or_, [*_BEARS_ON_SPEND, *skipped])])  # type: ignore
