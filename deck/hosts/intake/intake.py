"""Puts a collector's reports into a fleet."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from typing import Annotated

import msgspec

from deck.collector.wire import EVENTS_PER_BATCH, Batch, Limits, Progress, Report, Scan, Summaries, WireError
from deck.hosts.intake.replicas import Replicas
from deck.hosts.intake.summaries import MOST_PROBLEMS, check, unpacked
from deck.hosts.intake.validation import shifted, validated
from deck.model.events import BUS, Event, time_of
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.model.problems import Problem
from deck.present.units import plural

# What one other host may hold in memory at a time.
MOST_BYTES, MOST_AGENTS = 512 << 20, 100_000
BATCH_LIMIT = 8 << 20
_ORIGIN_BYTES, _EVENT_BYTES = 500, 200  # roughly, beside their text
_SUMMARY_GROWTH = 3  # when it is unpacked

_unpack = msgspec.msgpack.Decoder(Annotated[list[Event], msgspec.Meta(max_length=EVENTS_PER_BATCH)]).decode


class FloodError(WireError):
    pass


@dataclass(slots=True)
class _Held:
    """The memory that one origin uses."""

    event_bytes: int
    problem_bytes: int = 0
    freed_bytes: int = 0  # of its events, by trimming
    agents: set[str] = field(default_factory=set)


class _Quota:
    """What another host has in memory now. What it takes back is refunded, so time alone never uses it up."""

    def __init__(self) -> None:
        self._held: dict[Origin, _Held] = {}
        self._bytes = 0
        self.agents: Counter[str] = Counter()  # by how many origins

    def charge(self, origin: Origin, size: int, agents: set[str], problems: list[Problem] | None) -> None:
        """Events add up. Problems replace the origin's last."""
        if origin not in self._held:
            self._held[origin] = _Held(0)
            size += _ORIGIN_BYTES + len(origin.name)
        held = self._held[origin]
        before = held.event_bytes + held.problem_bytes
        held.event_bytes += size
        if problems is not None:
            held.problem_bytes = sum(len(problem.path) + len(problem.message) for problem in problems)
        self._bytes += held.event_bytes + held.problem_bytes - before
        self.agents.update(agents - held.agents)
        held.agents |= agents
        if self._bytes > MOST_BYTES or len(self.agents) > MOST_AGENTS:
            limits = f"{MOST_BYTES >> 20} MiB of events or {MOST_AGENTS:,} agents"
            raise FloodError(f"it sent more than {limits}. Try a shorter --since")

    def discount(self, origin: Origin, freed: int) -> None:
        """`freed` is all that trimming has freed of the origin so far."""
        if (held := self._held.get(origin)) and freed > held.freed_bytes:
            gained = min(freed - held.freed_bytes, held.event_bytes)
            held.freed_bytes = freed
            held.event_bytes -= gained
            self._bytes -= gained

    def refund(self, origin: Origin) -> None:
        held = self._held.pop(origin, _Held(0))
        self._bytes -= held.event_bytes + held.problem_bytes
        for agent in held.agents:
            self.agents[agent] -= 1
            if not self.agents[agent]:
                del self.agents[agent]


def take(fleet: Fleet, host: str, report: Report) -> None:
    """For a fleet that hears one collector, once, on this machine."""
    if isinstance(report, Batch):
        origin = Origin(host, report.engine, report.origin)
        fleet.add(origin, _events_in(report), fresh=report.fresh)
        if report.problems is not None:
            fleet.report(origin, report.problems)
    elif isinstance(report, Summaries):
        for sent in report.groups:
            fleet.summarise(host, sent.number, unpacked(sent))
        for number in report.withdrawn:
            fleet.summarise(host, number, None)
    elif isinstance(report, Scan):
        fleet.observe(host, report.t, report.observations)
        fleet.remember(host, report.remembered)
    elif isinstance(report, Limits):
        fleet.read_limits(host, report.readings)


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

    def __init__(self, replicas: Replicas, host: str) -> None:
        self.offset = 0.0  # how far the host's clock is ahead
        self.caught_up = False
        self._replicas, self._fleet, self._host = replicas, replicas.fleet, host
        self._unconfirmed: set[Origin] = set()
        self._staged: dict[Origin, list[Event]] = {}
        self._unconfirmed_groups: set[int] = set()
        self._asked_again: set[Origin] = set()
        self._scan: Scan | None = None
        self._resuming = self._complete = self._scanned = False
        self._quota = _Quota()
        self._events = self._new_agents = 0

    def begin(self) -> None:
        """A collector has started."""
        self._unconfirmed, self._staged, self._scan = self._replicas.origins_of(self._host), {}, None
        self._unconfirmed_groups = {n for host, n in self._fleet.summaries.groups if host == self._host}
        self._resuming = bool(self._unconfirmed or self._unconfirmed_groups)
        self.caught_up = self._complete = self._scanned = False
        if not self._resuming:
            self._reach(time.time(), reachable=True)

    def end(self, last_heard: float) -> None:
        self.caught_up, self._staged = False, {}
        self._reach(last_heard, reachable=False)

    def expect_again(self, origin: Origin) -> None:
        """The collector has been asked to send the whole origin again."""
        self._asked_again.add(origin)

    def count(self) -> tuple[int, int]:
        """The events and the new agents that another host has sent since the last call."""
        counts = self._events, self._new_agents
        self._events = self._new_agents = 0
        return counts

    def take(self, report: Report) -> None:
        if isinstance(report, Batch):
            self._take_batch(report)
        elif isinstance(report, Summaries):
            self._take_summaries(report)
        elif isinstance(report, Scan):
            self._scan, self._scanned = report, True
        elif isinstance(report, Limits):
            self._fleet.read_limits(self._host, validated(report.readings, self.offset, time.time()))
        elif isinstance(report, Progress):
            self._complete = report.complete
        if self._complete and self._scanned and not self.caught_up:
            self._catch_up()
        # After a reconnection, an exit must not show before the records that preceded it.
        if self._scan and not self._resuming:
            self._observe(self._scan)
            self._scan = None

    def _take_batch(self, batch: Batch) -> None:
        origin = Origin(self._host, batch.engine, batch.origin)
        if self._host == LOCAL:
            events, problems = _events_in(batch), batch.problems
        else:
            events, problems = self._validate(origin, batch)
        # To stage an origin that has been trimmed would take all the memory that this saved.
        resent = origin in self._unconfirmed and origin not in self._fleet.tails
        if batch.fresh and origin in self._asked_again:
            self._asked_again.discard(origin)
            resent = resent or bool(events)
        if batch.fresh and not resent and self.caught_up:  # it was rewritten or deleted on the way
            self._staged.pop(origin, None)
        if batch.fresh and (resent or origin in self._staged):
            self._staged[origin] = []
        if (staged := self._staged.get(origin)) is None:
            self._replicas.add(origin, events, self.offset, fresh=batch.fresh)
            tails = self._fleet.tails
            self._quota.discount(origin, tails.dropped_bytes(origin) + tails.dropped(origin) * _EVENT_BYTES)
        else:
            staged += events
            known = self._fleet.origins.get(origin, ())
            if len(staged) >= self._fleet.length_of(origin) and _last(staged) >= _last(known):
                self._replicas.add(origin, self._staged.pop(origin), self.offset, fresh=True)
        if problems is not None or origin in self._unconfirmed:
            self._fleet.report(origin, problems or ())
        self._unconfirmed.discard(origin)

    def _take_summaries(self, report: Summaries) -> None:
        for sent in report.groups:
            group = unpacked(sent)
            if self._host != LOCAL:
                agents, account = {summary.agent for summary in group.summaries}, self._account(sent.number)
                self._new_agents += sum(agent not in self._quota.agents for agent in agents)
                self._quota.refund(account)
                self._quota.charge(account, len(sent.summaries) * _SUMMARY_GROWTH, agents, None)
                check(group, self.offset)
            self._unconfirmed_groups.discard(sent.number)
            self._fleet.summarise(self._host, sent.number, group)
        for number in report.withdrawn:
            self._withdraw(number)

    def _withdraw(self, number: int) -> None:
        self._quota.refund(self._account(number))
        self._fleet.summarise(self._host, number, None)

    def _account(self, number: int) -> Origin:
        """What a group of summaries is charged to."""
        return Origin(self._host, "", str(number))

    def _validate(self, origin: Origin, batch: Batch) -> tuple[list[Event], list[Problem] | None]:
        if len(batch.events) > BATCH_LIMIT:
            raise WireError(f"a batch is over the limit of {BATCH_LIMIT >> 20} MiB")
        sent, now = _events_in(batch), time.time()
        self._events += len(sent)
        events = validated(sent, self.offset, now, statements=batch.engine == BUS)
        problems = batch.problems and validated(batch.problems[:MOST_PROBLEMS], 0, now)
        if left_out := len(sent) - len(events):
            message = f"left out {plural(left_out, 'event')} with an impossible time or count"
            problems = [*(problems or ()), Problem(batch.origin, message)]
        agents = {event.agent for event in events}
        self._new_agents += sum(agent not in self._quota.agents for agent in agents)
        if batch.fresh:
            self._quota.refund(origin)
        if events or problems or not batch.fresh:
            self._quota.charge(origin, len(batch.events) + len(events) * _EVENT_BYTES, agents, problems)
        return events, problems

    def _observe(self, scan: Scan) -> None:
        t, found, remembered = scan.t, scan.observations, list(scan.remembered)
        if self._host != LOCAL:
            now = time.time()
            t, found = shifted(t, -self.offset), validated(found, self.offset, now)
            remembered = validated(remembered, self.offset, now)
            t = t if 0 < t < now else now
            names = {seen.agent for seen in found if seen.agent not in self._quota.agents}
            self._new_agents += sum(name not in self._fleet.observations for name in names)
        self._fleet.observe(self._host, t, found)
        if remembered:
            self._fleet.remember(self._host, [seen for seen in remembered if seen.t <= t])
        self._replicas.reconsider()

    def _catch_up(self) -> None:
        while self._staged:
            self._replicas.add(*self._staged.popitem(), self.offset, fresh=True)
        while self._unconfirmed:  # these went away in the meantime
            self._replicas.add(origin := self._unconfirmed.pop(), (), self.offset, fresh=True)
            self._fleet.report(origin, ())
            self._quota.refund(origin)
        while self._unconfirmed_groups:
            self._withdraw(self._unconfirmed_groups.pop())
        self.caught_up, self._resuming = True, False
        self._reach(time.time(), reachable=True)

    def _reach(self, t: float, *, reachable: bool) -> None:
        self._fleet.reach(self._host, t, reachable=reachable)
        self._replicas.reconsider()


def _last(events: Iterable[Event]) -> float:
    return max(map(time_of, events), default=-inf)
