"""All of this machine's history at a glance: tallies from the index, with events opened only on request."""

from collections import Counter
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import or_
from typing import get_args

import msgspec

from deck.collector.collector import Collector
from deck.collector.index import indexer
from deck.collector.index.chunks import read_piece
from deck.collector.index.duplicates import Contests, Tallied, contested
from deck.collector.index.tables import Key, Overview
from deck.collector.index.tally import Sum, Tally, tally_of
from deck.model.events import Event, Response, Statement
from deck.model.problems import Problem
from deck.sources.source import SourceError

TOGETHER = 0  # the piece that stands for all those which are contested

_BEARS_ON_SPEND = (Response, Statement)


class Outdated(Exception):
    """A piece has left the index since the survey was made."""


@dataclass
class Survey:
    collector: Collector
    origins: Counter[str]  # by engine
    pieces: list[Tallied] = field(default_factory=list)
    problems: dict[Key, list[Problem]] = field(default_factory=dict)
    _unindexed: dict[int, list[Event]] = field(default_factory=dict)  # by piece, numbered below zero
    _contested: list[int] = field(default_factory=list)

    def events(self, piece: int) -> list[Event]:
        """Those that bear on spend."""
        if piece == TOGETHER:
            return [event for one in self._contested for event in self.events(one)]
        if piece < 0:
            return self._unindexed[piece]
        if (blobs := self.collector.index.blobs(piece)) is None:
            raise Outdated
        return _spend_in(blobs)

    def join(self, contested: Set[int], sums: list[Sum] | None) -> list[Sum]:
        """Move these pieces' spend to one more, in which each response counts once. Returns its sums."""
        joined = [one for one in self.pieces if one.piece in contested and one.tally.summable]
        self._contested = [one.piece for one in joined]
        sums = tally_of(self.events(TOGETHER)).sums if sums is None else sums
        for one in joined:
            one.tally.sums = []
        self.pieces += [Tallied(TOGETHER, one.key, Tally(sums, b"", [], True)) for one in joined[:1]]
        return sums

    def read_without_index(self, key: Key) -> None:
        read, cursor, more = list[tuple[bytes, list[Event]]](), None, True
        try:
            while more:
                piece = read_piece(self.collector.sources[key[0]], key[1], cursor)
                if piece.fresh:
                    read.clear()
                read.append((piece.tally, _spend_in(piece.blobs)))
                cursor, more, self.problems[key] = piece.cursor, piece.more, piece.problems
        except FileNotFoundError:
            return
        except SourceError as error:
            self.problems[key] = [Problem(key[1], str(error))]
        for tally, events in read:
            number = -1 - len(self._unindexed)
            self._unindexed[number] = events
            self.pieces.append(Tallied(number, key, msgspec.msgpack.decode(tally, type=Tally)))


def survey(collector: Collector, progress: Callable[[int, int], None], *, indexed: bool = True) -> Survey:
    """Brings the index up to date. Whatever it then lacks is read directly."""
    index, failures, listed = collector.index, indexer.Failures(), list(collector.scan())
    found = Survey(collector, Counter([engine for engine, _ in listed]))
    stale = indexer.stale_among(listed, index) if indexed else []
    for done in indexer.update_on_all_cores(index, collector.sources, stale, failures):
        progress(done, len(stale))
    overview = index.overview() if indexed else None
    lacking = {(engine, listing.origin) for engine, listing in listed}
    if overview:
        whole = overview.finished & lacking
        found.pieces = [one for one in overview.pieces if one.key in whole]
        found.problems = {key: problems for key, problems in overview.problems.items() if key in whole}
        found.problems.update((key, [problem]) for key, problem in failures.items())
        lacking -= whole
    stored = len(found.pieces)
    for key in sorted(lacking):
        found.read_without_index(key)
    try:
        _settle(found, stored, overview)
    except Outdated:
        return survey(collector, progress, indexed=False)
    return found


def _settle(found: Survey, stored: int, overview: Overview | None) -> None:
    """The first `stored` pieces are the index's. What is worked out for exactly those is kept there."""
    contests = overview.contests.after(overview.pieces) if overview else Contests()
    if overview and len(overview.pieces) == stored == len(found.pieces):
        contests.sums = found.join(contests.pieces, contests.sums)
        if contests != overview.contests:
            found.collector.index.note_contests(contests)
    else:
        found.join(contests.pieces | contested(found.pieces[stored:], found.pieces[:stored]), None)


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
