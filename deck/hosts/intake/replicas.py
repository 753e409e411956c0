"""Hosts that share a home report the same origins. Of each, one host's copy counts, and the rest stand by."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from math import inf
from operator import eq

from deck.hosts.intake.validation import shifted
from deck.model.events import Event, pack, time_of, unpack
from deck.model.fleet import LOCAL, Fleet, Origin
from deck.model.observations import LIVING

# An engine, a file's name, and its first event's agent and time. Folders differ with where a home is mounted.
Identity = tuple[str, str, str, float]


def _identity(origin: Origin, first: Event, offset: float) -> Identity:
    return origin.engine, origin.name.rpartition("/")[2], first.agent, shifted(first.t, offset)


@dataclass(slots=True)
class _Copy:
    identity: Identity
    last: float = -inf  # as it is recorded, so that clocks play no part
    held: list[bytes] = field(default_factory=list)  # packed, while it stands by


@dataclass(slots=True)
class _Original:
    host: str  # whose copy counts
    origins: list[Origin] = field(default_factory=list)


class Copies:
    """Stands between the hosts and the fleet. Call `settle` soon after `contested` has filled."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.contested: set[Identity] = set()
        self._copies: dict[Origin, _Copy] = {}
        self._originals: dict[Identity, _Original] = {}
        self._shared: set[Identity] = set()
        for origin, events in fleet.origins.items():  # so that a copy of these is known for one
            if _identity(origin, events[0], 0) not in self._originals:
                self._enter(origin, events[0], 0).last = max(map(time_of, events))

    def origins_of(self, host: str) -> set[Origin]:
        return {origin for origin in (*self._copies, *self.fleet.known_origins()) if origin.host == host}

    def add(self, origin: Origin, events: Sequence[Event], offset: float, *, fresh: bool) -> None:
        """As `Fleet.add`. The events' times have been moved back by `offset`."""
        before = self._copies.pop(origin, None) if fresh else None
        if before:
            self._originals[before.identity].origins.remove(origin)
        copy = self._copies.get(origin) or (self._enter(origin, events[0], offset) if events else None)
        if copy and events:
            copy.last = max(copy.last, shifted(max(map(time_of, events)), offset))
        if copy is None or self._originals[copy.identity].host == origin.host:
            self._count(origin, events, fresh)
        else:
            self._count(origin, (), fresh)
            copy.held.append(pack(events))
            self._shared.add(copy.identity)
            self.contested.add(copy.identity)
        if before:
            self._left(before.identity)

    def reconsider(self) -> None:
        """A host has come or gone, or runs other agents now."""
        self.contested |= self._shared

    def settle(self, *, for_good: bool = False) -> None:
        """The copy that reaches furthest counts; then that of the host which runs the agent, and so set its
        times. Changing over costs as much as the origin is long, so a tie changes nothing, unless `for_good`.
        """
        observations = self.fleet.observations

        @cache
        def running_on(host: str) -> tuple[set[str], tuple[str, ...]]:
            living = [seen for seen in observations.current(host) if seen.presence in LIVING]
            return {seen.agent for seen in living}, tuple(path for seen in living for path in seen.paths)

        def merit(origin: Origin) -> tuple[float, bool, bool]:
            copy, (agents, paths) = self._copies[origin], running_on(origin.host)
            runs_it = copy.identity[2] in agents or origin.name.startswith(paths)
            return copy.last, runs_it, not observations.lost_since(origin.host, inf)

        contested, self.contested = self._shared if for_good else self.contested, set()
        for original in filter(None, map(self._originals.get, contested)):
            favoured = LOCAL if for_good else original.host
            best = max(sorted(original.origins, key=lambda o: (o.host != favoured, o.host)), key=merit)
            self._hand_over(original, best.host)

    def _enter(self, origin: Origin, first: Event, offset: float) -> _Copy:
        identity = _identity(origin, first, offset)
        original = self._originals.setdefault(identity, _Original(origin.host))
        for other in original.origins:
            self.fleet.share(origin.host, other.host)
        original.origins.append(origin)
        copy = self._copies[origin] = _Copy(identity)
        return copy

    def _left(self, identity: Identity) -> None:
        original = self._originals[identity]
        if not original.origins:
            del self._originals[identity]
            self._shared.discard(identity)
            return
        if all(origin.host != original.host for origin in original.origins):
            self._hand_over(original, original.origins[0].host)
        if identity in self._shared:
            self.contested.add(identity)

    def _hand_over(self, original: _Original, host: str) -> None:
        if host == original.host:
            return
        for origin in sorted(original.origins, key=lambda origin: origin.host == host):
            copy = self._copies[origin]
            if origin.host == original.host:
                copy.held = [pack(list(self.fleet.origins.get(origin, ())))]
                self.fleet.add(origin, (), fresh=True)
            elif origin.host == host:
                self.fleet.add(origin, [event for blob in copy.held for event in unpack(blob)])
                copy.held = []
        original.host = host

    def _count(self, origin: Origin, events: Sequence[Event], fresh: bool) -> None:
        known = self.fleet.origins.get(origin) if fresh else None
        if (
            known and len(known) <= len(events) and all(map(eq, known, events))
        ):  # sent again after a reconnection
            events, fresh = events[len(known) :], False
        self.fleet.add(origin, events, fresh=fresh)
