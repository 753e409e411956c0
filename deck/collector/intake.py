"""Puts a collector's reports into a fleet."""

import time
from collections.abc import Iterable
from math import inf
from typing import Annotated

import msgspec

from deck.collector.copies import Copies
from deck.collector.vetting import shifted, vetted
from deck.collector.wire import EVENTS_PER_BATCH, Batch, Progress, Report, Scan, WireError
from deck.model.events import BUS, Event, pack, time_of
from deck.model.fleet import LOCAL, Fleet, Origin
from deck.model.observations import Observation
from deck.model.problems import Problem
from deck.model.units import plural

# What one other host may put into memory.
MOST_BYTES, MOST_AGENTS = 512 << 20, 100_000
BATCH_LIMIT, MOST_PROBLEMS = 8 << 20, 100
_ORIGIN_BYTES, _EVENT_BYTES, _OBSERVATION_BYTES = 500, 200, 1000  # roughly, beside their text

_unpack = msgspec.msgpack.Decoder(Annotated[list[Event], msgspec.Meta(max_length=EVENTS_PER_BATCH)]).decode


class FloodError(WireError):
    pass


def take(fleet: Fleet, host: str, report: Report) -> None:
    """For a fleet that hears one collector, once, on this machine."""
    if isinstance(report, Batch):
        origin = Origin(host, report.engine, report.origin)
        fleet.add(origin, _events_in(report), fresh=report.fresh)
        if report.problems is not None:
            fleet.report(origin, report.problems)
    elif isinstance(report, Scan):
        fleet.observe(host, report.t, report.observations)


def _events_in(batch: Batch) -> list[Event]:
    try:
        events: list[Event] = _unpack(batch.events) if batch.events else []
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise WireError(f"a batch does not hold events: {error}") from None
    return events


class Intake:
    """One host's reports, from one collector after another.

    A new collector sends everything again. What the fleet has of an origin stays until the new reading has
    come as far, and the agents stay stale until all of it has, so nothing flickers.
    """

    def __init__(self, copies: Copies, host: str) -> None:
        self.offset = 0.0  # how far the host's clock is ahead
        self.caught_up = False
        self._copies, self._fleet, self._host = copies, copies.fleet, host
        self._unconfirmed: set[Origin] = set()
        self._staged: dict[Origin, list[Event]] = {}
        self._scan: Scan | None = None
        self._resuming = self._complete = self._scanned = False
        self._sizes: dict[Origin, int] = {}
        self._size = 0
        self._agents: set[str] = set()
        self._events = self._counted_agents = 0

    def begin(self) -> None:
        """A collector has started."""
        self._unconfirmed, self._staged, self._scan = self._copies.origins_of(self._host), {}, None
        self._resuming = bool(self._unconfirmed)
        self.caught_up = self._complete = self._scanned = False
        if not self._resuming:
            self._reach(time.time(), reachable=True)

    def end(self, last_heard: float) -> None:
        self.caught_up, self._staged = False, {}
        self._reach(last_heard, reachable=False)

    def count(self) -> tuple[int, int]:
        """The events and the new agents that another host has sent since the last call."""
        counts = self._events, len(self._agents) - self._counted_agents
        self._events, self._counted_agents = 0, len(self._agents)
        return counts

    def take(self, report: Report) -> None:
        if isinstance(report, Batch):
            self._take_batch(report)
        elif isinstance(report, Scan):
            self._scan, self._scanned = report, True
        elif isinstance(report, Progress):
            self._complete = report.complete
        if self._complete and self._scanned and not self.caught_up:
            self._catch_up()
        # An exit must not show before the last words that were written in the meantime.
        if self._scan and not self._resuming:
            self._observe(self._scan.t, self._scan.observations)
            self._scan = None

    def _take_batch(self, batch: Batch) -> None:
        origin, problems = Origin(self._host, batch.engine, batch.origin), batch.problems
        events, problems = (_events_in(batch), problems) if self._host == LOCAL else self._vet(origin, batch)
        resent = origin in self._unconfirmed
        self._unconfirmed.discard(origin)
        if batch.fresh and (resent or origin in self._staged):
            self._staged[origin] = []
        if (staged := self._staged.get(origin)) is None:
            self._copies.add(origin, events, self.offset, fresh=batch.fresh)
        else:
            staged += events
            known = self._fleet.origins.get(origin, ())
            if len(staged) >= len(known) and _last(staged) >= _last(known):
                self._copies.add(origin, self._staged.pop(origin), self.offset, fresh=True)
        if problems is not None or resent:
            self._fleet.report(origin, problems or ())

    def _vet(self, origin: Origin, batch: Batch) -> tuple[list[Event], list[Problem] | None]:
        if len(batch.events) > BATCH_LIMIT:
            raise WireError(f"a batch is over the limit of {BATCH_LIMIT >> 20} MiB")
        sent, now = _events_in(batch), time.time()
        self._events += len(sent)
        events = vetted(sent, self.offset, now, statements=batch.engine == BUS)
        problems = batch.problems and vetted(batch.problems[:MOST_PROBLEMS], 0, now)
        if left_out := len(sent) - len(events):
            message = f"left out {plural(left_out, 'event')} with an impossible time or count"
            problems = [*(problems or ()), Problem(batch.origin, message)]
        if batch.fresh:
            self._size -= self._sizes.pop(origin, 0)
        size = len(batch.events) + (origin not in self._sizes) * (_ORIGIN_BYTES + len(batch.origin))
        size += len(events) * _EVENT_BYTES
        size += sum(len(problem.path) + len(problem.message) for problem in problems or ())
        self._sizes[origin] = self._sizes.get(origin, 0) + size
        self._spend(size, {event.agent for event in events})
        return events, problems

    def _observe(self, t: float, found: list[Observation]) -> None:
        if self._host != LOCAL:
            now = time.time()
            t, found = shifted(t, -self.offset), vetted(found, self.offset, now)
            t = t if 0 < t < now else now
            news = set(found).difference(self._fleet.observations.current(self._host))
            self._spend(sum(_OBSERVATION_BYTES + len(pack(seen)) for seen in news), {s.agent for s in news})
        self._fleet.observe(self._host, t, found)
        self._copies.reconsider()

    def _spend(self, size: int, agents: set[str]) -> None:
        self._size += size
        self._agents |= agents
        if self._size > MOST_BYTES or len(self._agents) > MOST_AGENTS:
            limits = f"{MOST_BYTES >> 20} MiB of events or {MOST_AGENTS:,} agents"
            raise FloodError(f"it sent more than {limits}. Try a shorter --since")

    def _catch_up(self) -> None:
        while self._staged:
            self._copies.add(*self._staged.popitem(), self.offset, fresh=True)
        while self._unconfirmed:  # these went away in the meantime
            self._copies.add(origin := self._unconfirmed.pop(), (), self.offset, fresh=True)
            self._fleet.report(origin, ())
            self._size -= self._sizes.pop(origin, 0)
        self.caught_up, self._resuming = True, False
        self._reach(time.time(), reachable=True)

    def _reach(self, t: float, *, reachable: bool) -> None:
        self._fleet.reach(self._host, t, reachable=reachable)
        self._copies.reconsider()


def _last(events: Iterable[Event]) -> float:
    return max(map(time_of, events), default=-inf)
