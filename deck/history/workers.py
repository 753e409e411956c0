"""Spreads work over the machine's cores."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_WORKERS = 8
LARGEST_SHARE = 128
ALONE_FOR = 0.05  # seconds
WORTH_WORKERS = 500  # items

_inherited: tuple[Callable[[Any], Any], Sequence[Any]]


def on_all_cores(work: Callable[[T], R], items: Sequence[T]) -> Generator[R]:
    """As `map`. The workers are forks, so a process that has started a thread does it all by itself."""
    done = 0
    # Nothing says how long an item takes, so a few are tried alone first.
    deadline = time.monotonic() + ALONE_FOR
    while done < len(items) < WORTH_WORKERS and time.monotonic() < deadline:
        yield work(items[done])
        done += 1
    if threading.active_count() == 1:
        for count, results in in_forks(lambda share: list(map(work, share)), items[done:], LARGEST_SHARE):
            yield from results
            done += count
    yield from map(work, items[done:])


def in_forks(
    work: Callable[[Sequence[T]], R], items: Sequence[T], largest_share: int
) -> Iterator[tuple[int, R]]:
    """Yields the size and the result of each share of the items, in order. The caller does any that are left.

    It leaves some if a worker is killed, perhaps for its memory, and all if workers cannot start or help.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (workers := min(cores, MOST_WORKERS)) < 2 or len(items) < 2:
        return
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import active_children, get_context

    global _inherited
    _inherited = work, items
    size = min(largest_share, len(items) // (workers * 8) + 1)
    shares = [slice(at, at + size) for at in range(0, len(items), size)]
    try:
        pool = ProcessPoolExecutor(workers, get_context("fork"), _end_with_parent)
        results = pool.map(_work_on, shares)  # which forks
    except OSError:
        for worker in active_children():  # one that did start would keep this process from exiting
            worker.kill()
        return
    try:
        yield from results
    except BrokenExecutor:
        return
    finally:
        pool.shutdown(cancel_futures=True)


def _work_on(share: slice) -> tuple[int, Any]:
    work, items = _inherited
    return len(items[share]), work(items[share])


def _end_with_parent() -> None:
    """A worker whose parent was killed would wait for work for ever, and hold its output open."""
    from multiprocessing import parent_process

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
