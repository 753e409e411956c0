"""Brings the index up to date with the origins."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from deck.collector.index import Index, Update
from deck.collector.pieces import read_piece
from deck.sources.source import Listing, Source, SourceError

ORIGINS_PER_COMMIT = 64
WORTH_WORKERS = 200  # stale origins
MOST_WORKERS = 8

Listed = tuple[str, Listing]  # with its engine


def stale_among(listed: Iterable[Listed], index: Index) -> list[Listed]:
    """What the index lacks, newest first. On the way, it forgets what the user has deleted."""
    stamps = index.stamps()
    stale = [(engine, one) for engine, one in listed if stamps.pop((engine, one.origin), None) != one.stamp]
    index.forget(stamps.keys())
    return sorted(stale, key=lambda pair: -pair[1].modified) if index.usable else []


def update(index: Index, sources: Mapping[str, Source], stale: Sequence[Listed]) -> Iterator[int]:
    """Yields how many origins are done, after each piece, so that the caller can do other things."""
    updates: list[Update] = []
    for done, (engine, listing) in enumerate(stale):
        key, more = (engine, listing.origin), True
        cursor = index.cursor(key)
        # Whoever follows the origin will meet the same error, and report it.
        with suppress(FileNotFoundError, SourceError):
            while more and index.usable:
                piece = read_piece(sources[engine], listing.origin, cursor)
                updates.append(Update(key, "" if piece.more else listing.stamp, cursor, piece))
                cursor, more = piece.cursor, piece.more
                if more or len(updates) >= ORIGINS_PER_COMMIT:
                    index.store(updates)
                    updates.clear()
                yield done + (not more)
    if updates:
        index.store(updates)


_inherited: tuple[Index, Mapping[str, Source]]


def update_on_all_cores(
    index: Index, sources: Mapping[str, Source], stale: Sequence[Listed]
) -> Iterator[int]:
    """As `update`. It forks, so the process must not have started a thread."""
    workers = min(os.cpu_count() or 1, MOST_WORKERS)
    if workers < 2 or len(stale) < WORTH_WORKERS:
        yield from update(index, sources, stale)
        return
    import signal
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    global _inherited
    _inherited = index, sources
    index.close()  # a connection must not cross a fork
    shares = [stale[at : at + ORIGINS_PER_COMMIT] for at in range(0, len(stale), ORIGINS_PER_COMMIT)]
    pool = ProcessPoolExecutor(workers, get_context("fork"), signal.signal, (signal.SIGINT, signal.SIG_IGN))
    try:
        done = 0
        for count in pool.map(_update_share, shares):
            yield (done := done + count)
    finally:
        pool.shutdown(cancel_futures=True)


def _update_share(share: Sequence[Listed]) -> int:
    for _ in update(*_inherited, share):
        pass
    return len(share)
