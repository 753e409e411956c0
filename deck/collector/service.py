"""`deck collect`: runs a collector for one listener, live work first and history in between."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from math import inf
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from deck.collector.answers import checkout_answers
from deck.collector.archiver import Archiver
from deck.collector.collector import Collector
from deck.collector.held_files import HeldFiles
from deck.collector.index import indexer, summariser
from deck.collector.search_relay import SearchRelay
from deck.collector.watcher import CALM_AFTER, Changed, Watcher, WatchStatus, as_named
from deck.collector.wire import (
    Act,
    Answer,
    AskLedger,
    DiffCheckout,
    Fetch,
    Order,
    Ping,
    Pong,
    Progress,
    Resend,
    Scan,
    Search,
    Touch,
    Want,
    Watch,
    WireError,
)
from deck.config.machine import is_macos
from deck.config.memory import release_memory
from deck.history.search.cache import forget_unlisted
from deck.model.problems import Problem
from deck.sources.source import Listed

if TYPE_CHECKING:
    from deck.collector.spend_desk import SpendDesk

WORTH_BACKFILLING = 800  # origins, which take about as long to read as a child takes to start
SLICE = 0.015  # seconds of other work between looks at the inbox
HEAD_START = 0.15  # seconds for sending the first rows, before the file watch is set up
TICK = 1.0
CALM_TICK = 3.0  # once no file has changed for a while
OBSERVE_AT_MOST_EVERY = 0.1
OBSERVE_SHARE, OBSERVE_AT_LEAST_EVERY = 0.015, 6.0  # of a core, and seconds, for looks that no file prompts
DISCOVER_EVERY = 1.5
HOT = 900.0  # an origin that changed this recently is checked on every other tick, watch or no watch
SWEEP_SHARE, SWEEP_AT_MOST_EVERY = 0.001, 20.0  # of a core, and seconds
RELEASE_EVERY = 2.0  # seconds of CPU time, so that an idle collector never pays for it
LOOKUP_SHARE = 0.05  # of the time. Looking up relatives has a high fixed cost, so it is batched
BLIND_SHARE, BLIND_TICK, BLIND_FOR = 0.05, 0.25, 600.0  # the same while the watch is known to miss changes

InboxItem = Order | Answer | Changed | WatchStatus | None  # None asks for a look at the processes


class Service:
    def __init__(
        self, collector: Collector, flush: Callable[[], None], act: Callable[[bytes], str] | None = None
    ) -> None:
        self._collector, self._flush, self._act = collector, flush, act
        self._inbox: SimpleQueue[InboxItem | EOFError] = SimpleQueue()
        self._watcher: Watcher | None = None
        self._searches = SearchRelay(self._inbox.put)
        self._held = HeldFiles(collector)
        self._archiver = Archiver(collector)
        self._watching_since = inf
        self._blind_until = 0.0
        self._sweep: Iterator[None] | None = None
        self._swept, self._sweep_cost, self._sweep_again = -inf, 0.0, False
        self._next_tick = self._next_observation = inf
        self._next_lookup, self._next_release = 0.0, RELEASE_EVERY
        self._observed, self._ticks, self._last_activity = -inf, 0, time.monotonic()
        self._scan: Scan | None = None
        self._progress, self._progress_sent = Progress(0, 0, False), 0.0
        self._next_discovery = self._observe_cost = self._last_observe_cost = 0.0
        self._listen_to_sources()

    def run(self, orders: Iterable[Order]) -> None:
        """Returns when the orders end, which is when the listener has gone."""
        threading.Thread(target=self._listen, args=[orders], daemon=True).start()
        self._collector.greet()
        busy = False
        try:
            while True:
                self._flush()
                lookup = self._next_lookup if self._collector.may_have_relatives else inf
                due = min(self._next_tick, self._next_observation, self._held.due, lookup)
                wait = 0 if busy else due - time.monotonic()
                with suppress(Empty):
                    self._handle(self._inbox.get(timeout=None if wait == inf else max(wait, 0)))
                    while True:
                        self._handle(self._inbox.get_nowait())
                self._keep_time()
                busy = self._work()
        except EOFError:
            return
        finally:
            self._collector.prompt_log.close()
            if self._watcher:
                self._watcher.stop()

    def _listen(self, orders: Iterable[Order]) -> None:
        with suppress(WireError, OSError):
            for order in orders:
                if isinstance(order, Act):  # a key does not wait behind other work
                    threading.Thread(target=self._carry_out, args=[order], daemon=False).start()
                elif isinstance(order, Search):
                    self._searches.ask(order)
                else:
                    self._inbox.put(order)
        self._inbox.put(EOFError())

    def _carry_out(self, order: Act) -> None:
        self._inbox.put(Answer(order.request, [self._act(order.payload)] if self._act else []))
        self._inbox.put(None)

    def _handle(self, item: InboxItem | EOFError) -> None:
        collector = self._collector
        if isinstance(item, EOFError):
            raise item
        if isinstance(item, Watch):
            collector.scope, self._progress = item, Progress(0, 0, False)
            self._sweep, self._next_observation = self._run_sweep(), 0
            self._next_tick = min(self._next_tick, time.monotonic() + HEAD_START)
            if is_macos():
                self._held.due = self._next_tick
            collector.send(self._progress)
        elif isinstance(item, Want):
            self._sweep_again |= collector.want(item.agents)
        elif isinstance(item, Resend):
            collector.resend((item.engine, item.origin))
        elif isinstance(item, Touch):
            self._take_changes(set(item.paths))
        elif isinstance(item, Fetch):
            collector.fetch(item)
        elif isinstance(item, DiffCheckout):  # git may take seconds
            threading.Thread(target=self._diff_checkout, args=[item]).start()
        elif isinstance(item, AskLedger):
            self._spend.ask(item)
        elif isinstance(item, Answer):
            collector.send(item)
        elif isinstance(item, Ping):
            collector.send(Pong(item.request, time.time()))
        elif isinstance(item, WatchStatus):
            self._watch_changed(item.error)
        elif isinstance(item, Changed):
            self._held.choose_again()
            self._take_changes(item.paths)
        else:
            self._note_activity()

    @cached_property
    def _spend(self) -> "SpendDesk":
        from deck.collector.spend_desk import SpendDesk  # the first rows do not wait for it

        return SpendDesk(self._collector.sources, self._inbox.put)

    def _diff_checkout(self, order: DiffCheckout) -> None:
        for answer in checkout_answers(order):
            self._inbox.put(answer)

    def _take_changes(self, paths: set[str]) -> None:
        for engine, source in self._collector.sources.items():
            folders = tuple(folder + os.sep for folder in source.watched())
            for path in paths:
                if (path + os.sep).startswith(folders):
                    self._collector.touch(engine, path)
        self._note_activity()

    def _note_activity(self) -> None:
        self._last_activity = time.monotonic()
        self._next_tick = min(self._next_tick, self._last_activity + TICK)
        self._next_observation = min(self._next_observation, self._observed + OBSERVE_AT_MOST_EVERY)

    def _watch_changed(self, error: str) -> None:
        self._sweep_again = True  # for whatever happened while the watch was being set up
        self._watching_since, self._blind_until = (inf, inf) if error else (time.time(), 0.0)
        advice = " Raise fs.inotify.max_user_watches and max_user_instances." if "limit" in error else ""
        message = f"cannot be watched ({error}), so deck checks for changes on a timer.{advice}"
        folders = sorted(self._watcher.folders) if self._watcher and error else []
        self._collector.set_problems("watch", [Problem(folder, message) for folder in folders[:1]])

    def _keep_time(self) -> None:
        now = time.monotonic()
        if now >= self._held.due:
            self._poll_held_files(calm=now > self._last_activity + CALM_AFTER)
        if now >= self._next_tick:
            blind = now < self._blind_until
            tick = BLIND_TICK if blind else CALM_TICK if now > self._last_activity + CALM_AFTER else TICK
            self._next_tick, self._ticks = now + tick, self._ticks + 1
            if now >= self._observed + min(self._observe_cost / OBSERVE_SHARE, OBSERVE_AT_LEAST_EVERY):
                self._next_observation = now
            if now >= self._next_discovery:
                self._discover()
            self._watch_what_exists()
            self._archiver.tick()
            if blind or self._ticks % 2:
                self._check_hot_origins()
            share, least = (BLIND_SHARE, TICK) if blind else (SWEEP_SHARE, SWEEP_AT_MOST_EVERY)
            self._sweep_again |= not self._sweep and now > self._swept + max(self._sweep_cost / share, least)
        if now >= self._next_observation:
            self._observed, self._next_observation = now, inf
            start = time.thread_time()
            self._scan = self._collector.observe() or self._scan
            # A single slow look, such as the first, does not slow those after it.
            self._observe_cost = min(cost := time.thread_time() - start, self._last_observe_cost)
            self._last_observe_cost = cost
            self._collector.report_answers()
            self._collector.limits.report()
        if self._sweep_again and not self._sweep:
            self._sweep, self._sweep_again = self._run_sweep(), False

    def _discover(self) -> None:
        self._next_discovery = time.monotonic() + DISCOVER_EVERY
        self._sweep_again |= self._collector.discover()
        self._listen_to_sources()

    def _listen_to_sources(self) -> None:
        for source in self._collector.sources.values():
            source.wake = lambda: self._inbox.put(None)

    def _poll_held_files(self, *, calm: bool) -> None:
        if changed := self._held.poll(calm=calm):
            folders = self._watcher.folders if self._watcher else {}
            real = {folder: os.path.realpath(folder) for folder in folders}
            self._take_changes(changed | as_named(changed, real))

    def _watch_what_exists(self) -> None:
        sources = self._collector.sources.values()
        folders = {
            folder: source.watches_below(folder)
            for source in sources
            for folder in source.watched()
            if os.path.isdir(folder)
        }
        if self._watcher is None or self._watcher.folders != folders:
            if self._watcher:
                self._watcher.stop()
                self._sweep_again = True
            self._watcher, self._watching_since = Watcher(folders, self._inbox.put), inf

    def _check_hot_origins(self) -> None:
        collector, recent = self._collector, time.time() - HOT
        hot = [key for key, followed in collector.followed.items() if followed.listing.modified > recent]
        for engine, path in {(engine, collector.sources[engine].path_of(origin)) for engine, origin in hot}:
            for listing in collector.touch(engine, path):
                self._found_by_looking(listing.modified)

    def _found_by_looking(self, modified: float) -> None:
        """The watch can fail silently: at the inotify limit, or on a network file system."""
        if self._watching_since < modified < time.time() - 0.5:
            self._blind_until = max(self._blind_until, time.monotonic() + BLIND_FOR)

    def _work(self) -> bool:
        """Returns whether there is more to do."""
        collector, deadline, busy = self._collector, time.monotonic() + SLICE, True
        while busy and time.monotonic() < deadline:
            busy = collector.read_some() or self._look_for_relatives()
            if not busy and self._sweep:
                busy = True
                if next(self._sweep, StopIteration) is StopIteration:
                    self._sweep = None
        self._send_scan()
        return busy

    def _send_scan(self) -> None:
        if self._scan:
            self._collector.send(self._scan)
            self._scan = None

    def _look_for_relatives(self) -> bool:
        if not self._collector.may_have_relatives or time.monotonic() < self._next_lookup:
            return False
        self._send_scan()
        self._flush()  # with much history the look is slow, and what has been read should not wait for it
        start = time.thread_time()
        self._collector.find_relatives()
        self._next_lookup = time.monotonic() + (time.thread_time() - start) / LOOKUP_SHARE
        return True

    def _run_sweep(self) -> Iterator[None]:
        """Lists every origin, then indexes history, then looks there for relatives of what is shown."""
        collector, listed, cost = self._collector, list[Listed](), 0.0
        for target in collector.scope.targets:
            if os.path.isabs(target):
                collector.follow_path(target)
        start = time.thread_time()
        for engine, listing in collector.scan():
            listed.append((engine, listing))
            if collector.unread:
                self._found_by_looking(listing.modified if self._progress.complete else 0)
            if collector.unread or len(listed) % 256 == 0:
                cost += time.thread_time() - start
                self._report(len(listed), 0)
                yield
                start = time.thread_time()
        collector.store_what_was_read()
        forget_unlisted((engine, listing.origin) for engine, listing in listed)
        stale = indexer.stale_among(listed, collector.index)
        self._sweep_cost = cost + time.thread_time() - start
        if not self._progress.complete and self._is_worth_backfilling(listed, stale):
            from deck.collector.backfill import backfill  # most starts have no need of it

            for done in backfill(collector.scope, SLICE / 3):
                self._report(min(done, len(stale)), len(stale))
                yield
            stale = indexer.stale_among(listed, collector.index)
        for engine, listing in listed if not collector.index.usable and collector.scope.targets else ():
            collector.consider(engine, listing, wanted=True)
        for done in indexer.update(collector.index, collector.sources, stale):
            self._report(done, len(stale))
            yield
        collector.limits.read_index(collector.scope.since)
        if not self._progress.complete:
            collector.find_relatives(again=True)
            yield
            while collector.may_have_relatives:
                collector.find_relatives()
                yield
        for _ in collector.settle(listed):
            self._report(len(stale), len(stale))
            yield
        if not self._progress.complete:
            yield
            collector.send(progress := Progress(len(stale), len(stale), complete=True))
            self._progress = progress
        collector.set_problems("index", [collector.index.problem] if collector.index.problem else [])
        self._spend.keep(listed)
        collector.set_problems("spend", self._spend.problems)
        self._archiver.swept(listed)
        if time.process_time() > self._next_release:
            release_memory()
            self._next_release = time.process_time() + RELEASE_EVERY
        self._swept = time.monotonic()

    def _is_worth_backfilling(self, listed: list[Listed], stale: list[Listed]) -> bool:
        index, scope = self._collector.index, self._collector.scope
        lacking = summariser.lacking_summaries(index, listed, scope.since, scope.events_since)
        return len(stale) + len(lacking) >= WORTH_BACKFILLING

    def _report(self, done: int, total: int) -> None:
        if not self._progress.complete and time.monotonic() > self._progress_sent + 0.2:
            self._progress, self._progress_sent = Progress(done, total, False), time.monotonic()
            self._collector.send(self._progress)
