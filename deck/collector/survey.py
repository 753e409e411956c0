"""All of this machine's history at a glance: tallies from the index, with events opened only on request."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import msgspec

from deck.collector import indexing
from deck.collector.collector import Collector
from deck.collector.pieces import read_piece
from deck.collector.tables import Key, Tallied
from deck.model.events import Event, Response, Statement, unpack
from deck.model.problems import Problem
from deck.model.tally import Tally
from deck.sources.source import SourceError

_BEARS_ON_SPEND = frozenset({Response, Statement})


class Outdated(Exception):
    """A piece has left the index since the survey was made."""


@dataclass
class Survey:
    collector: Collector
    origins: Counter[str]  # by engine
    pieces: list[Tallied] = field(default_factory=list)
    problems: dict[Key, list[Problem]] = field(default_factory=dict)
    _unindexed: dict[int, list[Event]] = field(default_factory=dict)  # by piece, numbered below zero

    def contested(self) -> set[int]:
        """The pieces that claim a response which another claims too."""
        claimant, contested = dict[int, int](), set[int]()
        seen = claimant.keys()
        for one in self.pieces:
            claims = dict.fromkeys(one.tally.claimed(), one.piece)
            if not seen.isdisjoint(claims):
                contested.update([one.piece], map(claimant.__getitem__, seen & claims.keys()))
            claimant.update(claims)
        return contested

    def events(self, piece: int) -> list[Event]:
        """Those that bear on spend."""
        if piece < 0:
            return self._unindexed[piece]
        if (blobs := self.collector.index.blobs(piece)) is None:
            raise Outdated
        return _spend_in(blobs)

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
    index, failures, listed = collector.index, indexing.Failures(), list(collector.scan())
    found = Survey(collector, Counter([engine for engine, _ in listed]))
    stale = indexing.stale_among(listed, index) if indexed else []
    for done in indexing.update_on_all_cores(index, collector.sources, stale, failures):
        progress(done, len(stale))
    overview = index.overview() if indexed else None
    lacking = {(engine, listing.origin) for engine, listing in listed}
    if overview:
        whole = overview.finished & lacking
        found.pieces = [one for one in overview.pieces if one.key in whole]
        found.problems = {key: problems for key, problems in overview.problems.items() if key in whole}
        found.problems.update((key, [problem]) for key, problem in failures.items())
        lacking -= whole
    for key in sorted(lacking):
        found.read_without_index(key)
    return found


def _spend_in(blobs: Iterable[bytes]) -> list[Event]:
    return [event for blob in blobs for event in unpack(blob) if type(event) in _BEARS_ON_SPEND]
