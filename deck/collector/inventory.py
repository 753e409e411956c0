"""An inventory of this machine's history: each origin's manifests and problems."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from deck.collector.collector import Collector
from deck.collector.index import indexer
from deck.collector.index.chunks import read_chunk
from deck.collector.index.manifest import Manifest
from deck.collector.index.tables import OriginKey
from deck.model.problems import Problem
from deck.sources.source import SourceError


@dataclass
class Inventory:
    collector: Collector
    origins: Counter[str]  # by engine
    manifests: list[tuple[OriginKey, Manifest]] = field(default_factory=list)
    problems: dict[OriginKey, list[Problem]] = field(default_factory=dict)

    def read_without_index(self, key: OriginKey) -> None:
        packed, cursor, more = list[bytes](), None, True
        try:
            while more:
                chunk = read_chunk(self.collector.sources[key[0]], key[1], cursor)
                if chunk.fresh:
                    packed.clear()
                packed.append(chunk.manifest)
                cursor, more, self.problems[key] = chunk.cursor, chunk.more, chunk.problems
        except FileNotFoundError:
            return
        except SourceError as error:
            self.problems[key] = [Problem(key[1], str(error))]
        self.manifests += [(key, msgspec.msgpack.decode(one, type=Manifest)) for one in packed]


def take_inventory(collector: Collector, progress: Callable[[int, int], None]) -> Inventory:
    """Brings the index up to date. Whatever it then lacks is read directly."""
    collector.discover()
    index, failures, listed = collector.index, indexer.Failures(), list(collector.scan())
    found = Inventory(collector, Counter([engine for engine, _ in listed]))
    stale = indexer.stale_among(listed, index)
    for done in indexer.update_on_all_cores(index, collector.sources, stale, failures):
        progress(done, len(stale))
    lacking = {(engine, listing.origin) for engine, listing in listed}
    if overview := index.overview():
        whole = overview.finished & lacking
        found.manifests = [pair for pair in overview.manifests if pair[0] in whole]
        found.problems = {key: problems for key, problems in overview.problems.items() if key in whole}
        found.problems.update((key, [problem]) for key, problem in failures.items())
        lacking -= whole
    for key in sorted(lacking):
        found.read_without_index(key)
    return found
