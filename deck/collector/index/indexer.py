"""Brings the index up to date with the origins."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from deck.collector.index.chunks import read_chunk
from deck.collector.index.database import Index
from deck.collector.index.tables import OriginKey, Update
from deck.history.spend.outcomes import Outcomes
from deck.history.workers import in_forks
from deck.model.problems import Problem
from deck.sources.records import FUTURE_LIMIT
from deck.sources.source import Listed, Source, SourceError

ORIGINS_PER_COMMIT = 64
BYTES_PER_COMMIT = 4 << 20
WORTH_WORKERS = 200  # stale origins
ALONE_FOR = 0.1  # seconds

Failures = dict[OriginKey, Problem]


def stale_among(listed: Iterable[Listed], index: Index) -> list[Listed]:
    """What the index lacks, newest first. On the way, it forgets what the user has deleted."""
    stamps = index.stamps()
    stale = [(engine, one) for engine, one in listed if stamps.pop((engine, one.origin), None) != one.stamp]
    index.forget(stamps.keys())
    # While the clock is far behind, true times look absurd. That must not outlast the fault.
    latest = time.time() + FUTURE_LIMIT
    stale = [pair for pair in stale if pair[1].modified < latest]
    return sorted(stale, key=lambda pair: -pair[1].modified) if index.usable else []


def update(
    index: Index,
    sources: Mapping[str, Source],
    stale: Sequence[Listed],
    failures: Failures | None = None,
    spend: Outcomes | None = None,
) -> Iterator[int]:
    """Yields how many origins are done, after each chunk, so that the caller can do other things.

    `spend` is filled with what the spend ledger needs of each origin that was read whole.
    """
    updates: list[Update] = []
    cursors: dict[OriginKey, bytes | None] = {}
    weight = 0
    for done, (engine, listing) in enumerate(stale):
        key, more = (engine, listing.origin), True
        if key not in cursors:
            cursors = index.cursors(
                (name, one.origin) for name, one in stale[done : done + ORIGINS_PER_COMMIT]
            )
        cursor = cursors.pop(key)
        try:
            while more and index.usable:
                chunk = read_chunk(sources[engine], listing.origin, cursor, for_ledger=spend is not None)
                if chunk.spend and spend is not None:
                    spend[key] = chunk.spend
                updates.append(Update(key, "" if chunk.more else listing.stamp, cursor, chunk))
                cursor, more, weight = chunk.cursor, chunk.more, weight + sum(map(len, chunk.blobs))
                if more or len(updates) >= ORIGINS_PER_COMMIT or weight > BYTES_PER_COMMIT:
                    index.store(updates)
                    updates, weight = [], 0
                yield done + (not more)
        except FileNotFoundError:
            index.forget([key])
        except SourceError as error:
            if failures is not None:  # else whoever follows the origin meets the same error, and reports it
                failures[key] = Problem(listing.origin, str(error))
    if updates:
        index.store(updates)


def update_on_all_cores(
    index: Index,
    sources: Mapping[str, Source],
    stale: Sequence[Listed],
    failures: Failures,
    spend: Outcomes | None = None,
) -> Iterator[int]:
    """As `update`. It forks, so the process must not have started a thread."""
    done = 0
    # A listing does not say how much there is to read, so a few origins are tried alone first.
    deadline = time.monotonic() + ALONE_FOR
    while done < len(stale) < WORTH_WORKERS and time.monotonic() < deadline:
        for _ in update(index, sources, stale[done : done + 1], failures, spend):
            pass
        yield (done := done + 1)
    if len(stale) - done > 1 and index.usable:
        index.close()  # a connection must not cross a fork
        work = partial(_update_share, index, sources, for_ledger=spend is not None)
        for count, (failed, spent) in in_forks(work, stale[done:], ORIGINS_PER_COMMIT):
            failures.update(failed)
            if spend is not None:
                spend.update(spent)
            yield (done := done + count)
    yield from (done + count for count in update(index, sources, stale[done:], failures, spend))


def _update_share(
    index: Index, sources: Mapping[str, Source], share: Sequence[Listed], *, for_ledger: bool
) -> tuple[Failures, Outcomes]:
    failures, spend = Failures(), Outcomes()
    for _ in update(index, sources, share, failures, spend if for_ledger else None):
        pass
    return failures, spend
