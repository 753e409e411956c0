"""Decides which origins are in scope, and reports their events. It never waits: its caller paces it."""

import os
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf

from msgspec.structs import replace

from deck import __version__
from deck.collector.answer_log import AnswerLog
from deck.collector.answers import fetch_answers
from deck.collector.discovery import Discovery
from deck.collector.history import History
from deck.collector.index.chunks import read_chunk
from deck.collector.index.database import Index, OriginKey
from deck.collector.index.indexer import ORIGINS_PER_COMMIT
from deck.collector.index.tables import ChunkGoneError, Update
from deck.collector.limits import LimitTracker
from deck.collector.prompt_log import PromptLog
from deck.collector.relatives import PROCESSES, Relatives
from deck.collector.wire import (
    Answer,
    Batch,
    Fetch,
    Hello,
    Report,
    Root,
    Scan,
    Watch,
)
from deck.config.paths import machine_name
from deck.config.store import StoreError
from deck.model.events import Profile, pack
from deck.model.observations import LIVING, Observation
from deck.model.problems import Problem
from deck.sources.live.processes import ProcessTable
from deck.sources.records import FUTURE_LIMIT
from deck.sources.repositories import branch_at, locate
from deck.sources.source import Listed, Listing, Source, SourceError, source_failure

OWN = "deck"  # the engine under which the collector reports its own problems


@dataclass(slots=True)
class FollowedOrigin:
    """An origin in scope."""

    listing: Listing
    stamp: str | None = None  # as of the last reading
    cursor: bytes | None = None
    problems: Sequence[Problem] = ()


class Collector:
    def __init__(
        self, sources: Sequence[Source], index: Index, processes: ProcessTable, send: Callable[[Report], None]
    ) -> None:
        self.sources = {source.engine: source for source in sources}
        self.index, self.processes, self.send = index, processes, send
        self.scope = Watch(inf)
        self.discovery: Discovery | None = None
        self.followed: dict[OriginKey, FollowedOrigin] = {}
        self.living_paths: set[tuple[str, str]] = set()  # with their engines
        self._readers: OrderedDict[OriginKey, Iterator[None]] = OrderedDict()
        self._observations: list[Observation] | None = None
        self._own_problems: dict[str, list[Problem]] = {}
        self._unstored: list[Update] = []
        self.prompt_log, self._answer_log = PromptLog(), AnswerLog()
        self.limits = LimitTracker(self.sources, index, send)
        self._recalled_for: Watch | None = None
        self._relatives = Relatives(self.sources)
        self._history = History(index, lambda report: self.send(report))
        self._wanted: set[str] = set()

    @property
    def unread(self) -> int:
        return len(self._readers)

    @property
    def may_have_relatives(self) -> bool:
        return self._relatives.has_news and self.scope.events_since > -inf

    def greet(self) -> None:
        roots = [
            Root(s.engine, root, os.path.exists(root)) for s in self.sources.values() for root in s.roots
        ]
        absent = self.discovery.absent_roots() if self.discovery else {}
        roots += [Root(engine, root, exists=False) for engine, root in absent.items()]
        self.send(Hello(__version__, machine_name(), time.time(), roots))

    def set_problems(self, about: str, problems: list[Problem]) -> None:
        """Replace the problems that belong to no origin."""
        if self._own_problems.get(about, []) != problems:
            self._own_problems[about] = problems
            self.send(Batch(OWN, about, b"", problems=problems))

    # Finding origins

    def discover(self, *, every_engine: bool = False) -> bool:
        """Takes up engines and roots that have appeared. True if there are any, which a scan then lists."""
        if self.discovery is None:
            return False
        if every_engine:
            self.discovery.load_all()
        found = self.discovery.look(self.processes)
        self.sources.update(self.discovery.sources)
        self.set_problems("sources", list(self.discovery.problems))
        return found

    def scan(self) -> Iterator[Listed]:
        """List every origin, and follow those in scope."""
        unlisted, earliest = set(self.followed), self._earliest()
        for engine, source in list(self.sources.items()):  # one may be added during a pause
            problems: list[Problem] = []
            try:
                for listing in source.scan(problems):
                    if listing.modified >= earliest or (engine, listing.origin) in self.followed:
                        unlisted.discard((engine, listing.origin))
                        self.consider(engine, listing)
                    yield engine, listing
            except Exception as error:
                problems.append(source_failure(source, error))
            self.set_problems(f"{engine} scan", problems)
        for key in unlisted & self.followed.keys():
            self._reread(key)

    def consider(self, engine: str, listing: Listing, *, wanted: bool = False, urgent: bool = False) -> bool:
        """Follow the origin if it is in scope. True if it has something new."""
        key = engine, listing.origin
        followed = self.followed.get(key)
        if followed is None and (wanted or listing.modified >= self._earliest()):
            followed = self.followed[key] = FollowedOrigin(listing)
            self._follow(self._history.begin_reading(key))
        elif followed is None:
            return False
        elif followed.listing.stamp == listing.stamp:
            # A source may keep an unchanged origin recent, as for a job that is due.
            followed.listing = listing
            return False
        followed.listing = listing
        self._readers.setdefault(key, self._read(key, followed))
        if urgent:
            self._readers.move_to_end(key, last=False)
        return True

    def _earliest(self) -> float:
        return min(self.scope.events_since, time.time() + FUTURE_LIMIT)  # the index knows nothing later

    def touch(self, engine: str, path: str, *, wanted: bool = False) -> list[Listing]:
        """Look again at a file or folder. Returns the origins that have something new."""
        source = self.sources[engine]
        try:
            listings = list(source.touched(path))
        except Exception as error:
            self.set_problems(f"{engine} scan", [source_failure(source, error)])
            return []
        if not listings and not os.path.exists(path):
            gone = os.path.realpath(path) + os.sep
            for key in self.followed:
                if key[0] == engine and (source.path_of(key[1]) + os.sep).startswith(gone):
                    self._reread(key)
        return [one for one in listings if self.consider(engine, one, wanted=wanted, urgent=True)]

    def follow_path(self, path: str) -> None:
        """Follow a transcript or a folder of them, from anywhere, with the folder that bears its name."""
        self.discover(every_engine=True)
        for engine, source in self.sources.items():
            for place in {path, path.removesuffix(".jsonl")}:
                for listing in source.within(place):
                    if _recognises(source, source.path_of(listing.origin)):
                        self.consider(engine, listing, wanted=True)

    def find_relatives(self, *, again: bool = False) -> None:
        """Follow older origins that share an agent or a response with one in scope, or name a target."""
        if self.scope.events_since == -inf:
            return
        targets = [name for target in self.scope.targets if again for name in self.index.named_like(target)]
        names, keys = self._relatives.to_look_up(again=again, names=targets)
        found = self.index.mentioning(names) | (self.index.holding(keys, self.followed) if keys else set())
        self._follow(found)

    def want(self, agents: Iterable[str]) -> bool:
        """Follow these agents' origins. True if others are no longer wanted, which `settle` then drops."""
        before, self._wanted = self._wanted, set(agents)
        self._follow(self.index.mentioning(self._wanted - before))
        return not self._wanted >= before

    def _follow(self, keys: Iterable[OriginKey]) -> None:
        for engine, origin in sorted(key for key in keys if key not in self.followed):
            if engine in self.sources and (engine, origin) not in self.followed:
                self.consider(engine, Listing(origin, 0, ""), wanted=True)

    def settle(self, listed: Iterable[Listed]) -> Iterator[None]:
        """Sends history as summaries, and retracts the events that are no longer wanted.

        So a deck that is left open for months does not grow. Call it when the index is up to date.
        """
        scope, since = self.scope, self.scope.events_since
        if scope.targets or since == -inf:
            return
        self._follow(self.index.mentioning(self._wanted))
        kept = self._needed(since) if self.index.usable else set(self.followed)
        unneeded = self.followed.keys() - kept
        if since > scope.since or self._history:
            listings = {(engine, listing.origin): listing for engine, listing in listed}
            for keys in self._history.update(listings, scope.since, kept):
                if keys:
                    unneeded.difference_update(keys)
                    self._follow(keys)
                yield
            # An origin may have been wanted, or written to, while its summary was being made.
            unneeded -= self._needed(since) if unneeded else set()
            for key in self.followed.keys() - unneeded:
                mates = self._history.begin_reading(key)
                unneeded.difference_update(mates)
                self._follow(mates)
                for mate in [mate for mate in mates if mate not in self._readers]:
                    self._history.finish_reading(mate)
        for key in (unneeded & self.followed.keys()) - self._readers.keys():
            self._drop(key)

    def _needed(self, since: float) -> set[OriginKey]:
        """The followed origins that are recent, alive, wanted, being read, or related to one that is."""
        recent = [key for key, followed in self.followed.items() if followed.listing.modified >= since]
        related = self._relatives.related_to([*recent, *self.index.mentioning(self._wanted), *self._readers])
        return related & self.followed.keys()

    def _drop(self, key: OriginKey) -> None:
        del self.followed[key]
        self._relatives.forget(key)
        self.limits.note(key, (), fresh=True)
        self.send(Batch(*key, b"", fresh=True, problems=[]))

    # Reading them

    def read_some(self) -> bool:
        """Read one chunk of the most urgent origin. False if there is nothing to read."""
        if not self._readers:
            return False
        key = next(iter(self._readers))
        self._readers.move_to_end(key)
        if self.sources[key[0]].one_log:
            key = min(other for other in self._readers if other[0] == key[0])
        if next(self._readers[key], StopIteration) is StopIteration:
            del self._readers[key]
            self._history.finish_reading(key)
        return True

    def read_all(self) -> None:
        while self.read_some() or self.may_have_relatives:
            if not self._readers:
                self.find_relatives()

    def store_what_was_read(self) -> None:
        """Stores the pending chunks, so that indexing need not read them again."""
        if self._unstored:
            self.index.store(self._unstored)
            self._unstored = []

    def resend(self, key: OriginKey) -> None:
        if followed := self.followed.get(key):
            self.store_what_was_read()
            followed.stamp = followed.cursor = None
            self._readers[key] = self._read(key, followed)

    def _reread(self, key: OriginKey) -> None:
        self.followed[key].stamp = None
        self.followed[key].listing = self.followed[key].listing._replace(stamp="")
        self._readers.setdefault(key, self._read(key, self.followed[key]))

    def _read(self, key: OriginKey, followed: FollowedOrigin) -> Iterator[None]:
        if followed.cursor is None and (entry := self.index.entry(key)):
            self._learn(key, entry.names, entry.keys, fresh=True)
            followed.stamp, followed.cursor = entry.stamp or None, entry.cursor
            try:
                yield from self._report(key, followed, entry.blobs, True, entry.problems, entry.profiles)
            except ChunkGoneError:
                followed.stamp = followed.cursor = None
        while followed.stamp != (stamp := followed.listing.stamp):
            stored = followed.stamp is None  # later appends are too small to be worth a commit each
            try:
                chunk = read_chunk(self.sources[key[0]], key[1], followed.cursor, for_index=stored)
            except FileNotFoundError:
                self._drop(key)
                self.store_what_was_read()
                self.index.forget([key])
                return
            except SourceError as error:
                followed.listing = followed.listing._replace(stamp="")  # so that it is tried again
                followed.stamp = ""
                yield from self._report(key, followed, [], False, [Problem(key[1], str(error))])
                return
            # Copies of other origins' responses come at the start of a file.
            keys = chunk.keys if chunk.fresh or chunk.more or not followed.stamp else b""
            self._learn(key, chunk.names, keys, fresh=chunk.fresh)
            self.limits.note(key, chunk.limits, fresh=chunk.fresh)
            if stored:
                self._unstored.append(Update(key, "" if chunk.more else stamp, followed.cursor, chunk))
            if chunk.more or len(self._unstored) >= ORIGINS_PER_COMMIT:
                self.store_what_was_read()
            followed.stamp, followed.cursor = None if chunk.more else stamp, chunk.cursor
            yield from self._report(key, followed, chunk.blobs, chunk.fresh, chunk.problems, chunk.profiles)
            if chunk.more:
                yield

    def _report(
        self,
        key: OriginKey,
        followed: FollowedOrigin,
        blobs: Iterable[bytes],
        fresh: bool,
        problems: list[Problem],
        profiles: Sequence[Profile] = (),
    ) -> Iterator[None]:
        changed = problems if problems != list(followed.problems) else None
        followed.problems = tuple(problems)
        rest = iter(blobs)
        if (first := next(rest, b"")) or fresh or changed is not None:
            self.send(Batch(*key, first, fresh, changed))
        if located := locate(profiles):  # never stored, so that the index cannot go stale
            self.send(Batch(*key, pack(located)))
        for blob in rest:
            yield
            self.send(Batch(*key, blob))

    def _learn(self, key: OriginKey, names: Iterable[str], keys: bytes = b"", *, fresh: bool = False) -> None:
        if self.scope.events_since > -inf:  # else every origin is in scope already
            self._relatives.learn(key, names, keys, fresh=fresh)

    # The process table, and bodies

    def observe(self) -> Scan | None:
        """The scan, if it differs from the last. Send it after reading, so final records precede an exit."""
        t, found, paths = time.time(), list[Observation](), set[tuple[str, str]]()
        for engine, source in self.sources.items():
            try:
                observed, problems = source.observe(self.processes), source.blind_spots()
            except Exception as error:
                observed = [seen for seen in self._observations or () if seen.agent.startswith(f"{engine}:")]
                problems = [source_failure(source, error)]
            self.set_problems(f"{engine} processes", problems)
            found += map(self._completed, observed)
            paths.update((engine, path) for seen in observed for path in seen.paths)
        remembered = self._log_prompts(t, found)
        if found == self._observations and not remembered:
            return None
        for engine, path in paths ^ self.living_paths:
            self.touch(engine, path, wanted=True)
        self._observations, self.living_paths = found, paths
        self._relatives.forget(PROCESSES)
        self._learn(PROCESSES, [seen.agent for seen in found if seen.presence in LIVING])
        return Scan(t, found, remembered)

    def report_answers(self) -> None:
        """Sends the answers that decks have given to the agents in scope, if those have changed."""
        try:
            events = self._answer_log.news(self.followed, version=len(self.followed))
        except StoreError as error:
            self.set_problems("answer log", [Problem("", str(error))])
            return
        if events is not None:
            self.send(Batch(OWN, "answers", pack(events), fresh=True))

    def _log_prompts(self, t: float, found: list[Observation]) -> tuple[Observation, ...]:
        """Returns the earlier prompts in scope, if the scope is new."""
        log, remembered = self.prompt_log, list[Observation]()
        if self._recalled_for != self.scope:
            self._recalled_for = self.scope
            remembered = log.recall(-inf if self.scope.targets else self.scope.since, t, found)
        log.note(t, found)
        self.set_problems("prompts", [log.problem] if log.problem else [])
        return tuple(remembered)

    def _completed(self, seen: Observation) -> Observation:
        adopted = seen.terminal and seen.terminal.pid and self.processes.adopted(seen.terminal.pid)
        branch = branch_at(seen.cwd) if seen.presence in LIVING else ""
        return replace(seen, adopted=bool(adopted), branch=branch) if adopted or branch else seen

    def fetch(self, order: Fetch) -> None:
        if (key := (order.engine, order.origin)) not in self.followed and key not in self._history:
            self.send(Answer(order.request, [], "its transcript is gone"))
            return
        for answer in fetch_answers(self.sources[order.engine], order):
            self.send(answer)


def _recognises(source: Source, path: str) -> bool:
    try:
        return source.recognises(path)
    except (OSError, SourceError):
        return False
