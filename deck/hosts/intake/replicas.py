"""Hosts that share a home report the same origins. One replica of each counts; the rest are standbys."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from math import inf
from operator import eq

from msgspec.structs import replace

from deck.hosts.intake.validation import shifted
from deck.model.events import Event, pack, time_of, unpack
from deck.model.fleet import Fleet
from deck.model.observations import LIVING
from deck.model.origin import LOCAL, Origin

# An engine, a file's name, and its first event's agent and time. Folders differ with where a home is mounted.
Identity = tuple[str, str, str, float]

SAME_TIME = 0.001  # seconds, which is more than shifting by an offset loses


def _identity(origin: Origin, first: Event, offset: float) -> Identity:
    return origin.engine, origin.name.rpartition("/")[2], first.agent, shifted(first.t, offset)


@dataclass(slots=True)
class _Replica:
    identity: Identity
    last: float = -inf  # as it is recorded, so that clocks play no part
    offset: float = 0.0
    confirmed: float = -inf  # its `last` when that was found in the replica that counts
    held: list[bytes] = field(default_factory=list)  # packed, while it stands by


@dataclass(slots=True)
class _ReplicaSet:
    host: str  # whose copy counts
    origins: list[Origin] = field(default_factory=list)


class Replicas:
    """Stands between the hosts and the fleet. Call `settle` soon after `undecided` has filled."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.undecided: set[Identity] = set()
        self._replicas: dict[Origin, _Replica] = {}
        self._sets: dict[Identity, _ReplicaSet] = {}
        self._shared: set[Identity] = set()
        self._diverged: set[Origin] = set()  # copies that were continued apart, so that both count
        for origin, events in fleet.origins.items():  # so that a copy of these is known for one
            if _identity(origin, events[0], 0) not in self._sets:
                self._enter(origin, events[0], 0).last = max(map(time_of, events))

    def origins_of(self, host: str) -> set[Origin]:
        return {origin for origin in (*self._replicas, *self.fleet.known_origins()) if origin.host == host}

    def add(self, origin: Origin, events: Sequence[Event], offset: float, *, fresh: bool) -> None:
        """As `Fleet.add`. The events' times have been moved back by `offset`."""
        if origin in self._diverged and not fresh:
            self.fleet.add(origin, events)
            return
        self._diverged.discard(origin)
        before = self._replicas.pop(origin, None) if fresh else None
        if before:
            self._sets[before.identity].origins.remove(origin)
        replica = self._replicas.get(origin) or (self._enter(origin, events[0], offset) if events else None)
        if replica and events:
            replica.offset = offset
            replica.last = max(replica.last, shifted(max(map(time_of, events)), offset))
        if replica is None or self._sets[replica.identity].host == origin.host:
            self._count(origin, events, fresh)
        else:
            self._count(origin, (), fresh)
            replica.held.append(pack(events))
            self._shared.add(replica.identity)
            self.undecided.add(replica.identity)
        if before:
            self._left(before.identity)

    def reconsider(self) -> None:
        """A host has come or gone, or runs other agents now."""
        self.undecided |= self._shared

    def settle(self, *, final: bool = False) -> None:
        """Chooses each replica that counts: the most up to date, then the one whose host runs the agent.

        Switching reloads the whole origin, so a tie changes nothing, unless this is the `final` choice.
        """
        observations = self.fleet.observations

        @cache
        def running_on(host: str) -> tuple[set[str], tuple[str, ...]]:
            living = [seen for seen in observations.current(host) if seen.presence in LIVING]
            return {seen.agent for seen in living}, tuple(path for seen in living for path in seen.paths)

        def merit(origin: Origin) -> tuple[float, bool, bool]:
            replica, (agents, paths) = self._replicas[origin], running_on(origin.host)
            runs_it = replica.identity[2] in agents or origin.name.startswith(paths)
            return replica.last, runs_it, not observations.lost_since(origin.host, inf)

        undecided, self.undecided = self._shared if final else self.undecided, set()
        for replica_set in filter(None, map(self._sets.get, undecided)):
            favoured = LOCAL if final else replica_set.host
            best = max(sorted(replica_set.origins, key=lambda o: (o.host != favoured, o.host)), key=merit)
            self._hand_over(replica_set, best.host)
            for origin in [origin for origin in replica_set.origins if origin.host != best.host]:
                if not self._is_part_of(best, origin):
                    self._count_apart(origin, best)

    def _is_part_of(self, counted: Origin, standby: Origin) -> bool:
        """Whether the standby is only behind: the other has an event at the time of its last."""
        whole, part = self._replicas[counted], self._replicas[standby]
        if part.last not in (whole.last, part.confirmed):
            events, t = self.fleet.origins[counted], shifted(part.last, -whole.offset)
            if not any(abs(event.t - t) < SAME_TIME for event in reversed(events)):
                return False
            part.confirmed = part.last
        return True

    def _count_apart(self, standby: Origin, counted: Origin) -> None:
        """The shared beginning takes the other host's times, so that the fleet knows it for a copy."""
        replica, offset = self._replicas.pop(standby), self._replicas[counted].offset
        self._sets[replica.identity].origins.remove(standby)
        events = [event for blob in replica.held for event in unpack(blob)]
        for position, (ours, theirs) in enumerate(zip(events, self.fleet.origins[counted], strict=False)):
            if abs(shifted(ours.t, replica.offset) - shifted(theirs.t, offset)) >= SAME_TIME:
                break
            events[position] = replace(ours, t=theirs.t)
        self._diverged.add(standby)
        self.fleet.add(standby, events)

    def _enter(self, origin: Origin, first: Event, offset: float) -> _Replica:
        identity = _identity(origin, first, offset)
        replica_set = self._sets.setdefault(identity, _ReplicaSet(origin.host))
        for other in replica_set.origins:
            self.fleet.share(origin.host, other.host)
        replica_set.origins.append(origin)
        replica = self._replicas[origin] = _Replica(identity)
        return replica

    def _left(self, identity: Identity) -> None:
        replica_set = self._sets[identity]
        if not replica_set.origins:
            del self._sets[identity]
            self._shared.discard(identity)
            return
        if all(origin.host != replica_set.host for origin in replica_set.origins):
            self._hand_over(replica_set, replica_set.origins[0].host)
        if identity in self._shared:
            self.undecided.add(identity)

    def _hand_over(self, replica_set: _ReplicaSet, host: str) -> None:
        if host == replica_set.host:
            return
        for origin in sorted(replica_set.origins, key=lambda origin: origin.host == host):
            replica = self._replicas[origin]
            if origin.host == replica_set.host:
                replica.held = [pack(list(self.fleet.origins.get(origin, ())))]
                self.fleet.add(origin, (), fresh=True)
            elif origin.host == host:
                self.fleet.add(origin, [event for blob in replica.held for event in unpack(blob)])
                replica.held = []
        replica_set.host = host

    def _count(self, origin: Origin, events: Sequence[Event], fresh: bool) -> None:
        known = self.fleet.origins.get(origin) if fresh and origin not in self.fleet.tails else None
        # After a reconnection the same events come again, and only the new ones need adding.
        if known and len(known) <= len(events) and all(map(eq, known, events)):
            events, fresh = events[len(known) :], False
        self.fleet.add(origin, events, fresh=fresh)
