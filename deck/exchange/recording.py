"""What any opened file holds, and how it enters a fleet."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from deck.model.events import HUMAN, NOWHERE, TIMELESS, Alias, Event, key_of, origin_digest, set_origin
from deck.model.fleet import Fleet
from deck.model.observations import Observation
from deck.model.origin import LOCAL, Origin
from deck.model.problems import Problem
from deck.present.targets import FILE

UNDATED = 1_767_225_600.0  # where a file that bears no date begins: 2026-01-01, UTC

_NAMES = ("agent", "parent", "to", "sender", "target")


class InvalidFile(Exception):
    """The message gives the place in the file and the cause. Whoever opened it adds the path."""


class Recording(Struct):
    path: str
    title: str
    start: float
    end: float
    events: list[Event]
    summary: str = ""
    mock: bool = False
    closed: bool = False  # nothing happens after `end`, so that is the clock for whatever is unfinished
    lag: float = 0.0  # how long after `end` an export was made; its clock stands that much later
    observations: Sequence[Observation] = ()
    bodies: Sequence[str] = ()  # by an event's `at`
    hosts: dict[str, str] = field(default_factory=dict)  # by agent, for those that were not local
    problems: Sequence[Problem] = ()

    def body_of(self, event: Event) -> str:
        at = getattr(event, "at", NOWHERE)
        return self.bodies[at] if 0 <= at < len(self.bodies) else ""

    def bodies_holding(self, events: Sequence[Event], needle: str) -> list[str]:
        """Empty for each event whose body lacks it."""
        return [body if needle.casefold() in body.casefold() else "" for body in map(self.body_of, events)]

    def starting_at(self, start: float) -> "Recording":
        """The same run at another time."""

        def moved(t: float) -> float:
            return t - self.start + start if t >= TIMELESS else t

        events = [replace(event, t=moved(event.t)) for event in self.events]
        observations = [
            replace(seen, t=moved(seen.t), since=moved(seen.since), started=moved(seen.started))
            for seen in self.observations
        ]
        return replace(self, start=start, end=moved(self.end), events=events, observations=observations)

    def apart(self, suffix: str) -> "Recording":
        """The same run under other ids and keys, to stand beside a file that uses the same ones."""
        salt = key_of(suffix)

        def renamed(name: str) -> str:
            return name if name in ("", HUMAN) or name.endswith(":*") else name + suffix

        def moved(event: Event) -> Event:
            changes: dict[str, Any] = {n: renamed(getattr(event, n)) for n in _NAMES if hasattr(event, n)}
            changes |= {n: key ^ salt for n in ("key", "within", "call") if (key := getattr(event, n, 0))}
            if isinstance(event, Alias):
                changes["name"] = renamed(event.name)
            return replace(event, **changes)

        return replace(
            self,
            events=list(map(moved, self.events)),
            observations=[replace(seen, agent=renamed(seen.agent)) for seen in self.observations],
            hosts={renamed(agent): host for agent, host in self.hosts.items()},
        )


def put_into(fleet: Fleet, recordings: Iterable[Recording]) -> None:
    """Each becomes an origin whose name is its path, so that a TARGET finds its agents."""
    for recording in recordings:
        here = Origin(LOCAL, FILE, recording.path)
        set_origin(recording.events, origin_digest(recording.path))
        if recording.hosts:
            by_host: defaultdict[str, list[Event]] = defaultdict(list)
            for event in recording.events:
                by_host[recording.hosts.get(event.agent, LOCAL)].append(event)
            for host, events in by_host.items():
                fleet.add(here._replace(host=host), events, fresh=True)
        else:
            fleet.add(here, recording.events, fresh=True)
        for seen in recording.observations:
            fleet.recall(seen)
        if recording.problems:
            fleet.report(here, recording.problems)
