"""Which of the fleet's changes are news. A record that is read again, or a host's history, is not."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import astuple

from deck.bus.live_fleet import LiveFleet
from deck.model import events as e

REPEAT_WINDOW = 60.0  # seconds within which a retracted event that comes back is not news

E = TypeVar("E", bound=e.Event)
Reported = tuple[float, str, bytes]  # when, by which self-reporter, and its JSON

_SELF_REPORTER = f"{e.BUS}:"


class Arrived(NamedTuple):
    events: list[e.Event]  # of engines
    said: list[Reported]
    retracted: list[e.ToolCall]  # calls that had been news, and no longer count


class Arrivals:
    def __init__(self, live: LiveFleet) -> None:
        self._live = live
        self._gained: list[e.Event] = []
        self._lost: list[e.Event] = []
        self._said: list[Reported] = []
        self._retracted: list[Counter[int]] = [Counter(), Counter()]  # the latest first
        self._aged = time.monotonic()
        live.fleet.listeners.append(self._hear_events)
        live.fleet.relays.append(self._hear_statements)

    def take(self) -> Arrived:
        """Since the last call."""
        events, lost = _cancelled(self._gained, self._lost, _hash_of)
        arrived = Arrived(
            self._without_repeats(events), self._said, [one for one in lost if type(one) is e.ToolCall]
        )
        self._gained, self._lost, self._said = [], [], []
        if self._live.complete and time.monotonic() > self._aged + REPEAT_WINDOW:
            self._retracted, self._aged = [Counter(), self._retracted[0]], time.monotonic()
        # A call that comes back after its retraction has been told must be told again.
        self._retracted[0].update(_hash_of(one) for one in lost if type(one) is not e.ToolCall)
        return arrived

    def _hear_events(self, gained: list[e.Event], lost: list[e.Event]) -> None:
        gained = [one for one in gained if not one.agent.startswith(_SELF_REPORTER)]
        gained, lost = _net(gained, [one for one in lost if not one.agent.startswith(_SELF_REPORTER)])
        self._gained += self._without_history(gained)
        self._lost += lost

    def _hear_statements(self, gained: list[e.Statement], lost: list[e.Statement]) -> None:
        gained, lost = _net(gained, lost)
        self._retracted[0].update(map(_hash_of, lost))
        self._said += [
            (one.t, one.agent, one.said)
            for one in self._without_history(self._without_repeats(gained))
            if one.said
        ]

    def _without_repeats(self, gained: list[E]) -> list[E]:
        for taken in filter(None, self._retracted):
            gained = _not_among(gained, taken, _hash_of)
        return gained

    def _without_history(self, gained: list[E]) -> list[E]:
        live = self._live
        if not live.unloaded:
            return gained
        loading = {agent for agent in {one.agent for one in gained} if live.only_on(agent, live.unloaded)}
        return [event for event in gained if event.t >= live.started or event.agent not in loading]


def _net(gained: list[E], lost: list[E]) -> tuple[list[E], list[E]]:
    """Drops events that are both gained and lost, as when a host reconnects with a new clock offset."""
    return _cancelled(*_cancelled(gained, lost, _hash_of), _timeless_hash_of)


def _cancelled(gained: list[E], lost: list[E], identify: Callable[[E], int]) -> tuple[list[E], list[E]]:
    if not (gained and lost):
        return gained, lost
    came, went = Counter(map(identify, gained)), Counter(map(identify, lost))
    return _not_among(gained, went, identify), _not_among(lost, came, identify)


def _not_among(events: Sequence[E], counts: Counter[int], identify: Callable[[E], int]) -> list[E]:
    """Each event that is left out lowers its count."""
    rest = []
    for event in events:
        if counts[identity := identify(event)]:
            counts[identity] -= 1
        else:
            rest.append(event)
    return rest


def _hash_of(event: e.Event) -> int:
    """The same for a record that comes again from a moved file, or from another host's copy."""
    event = e.without_origin(event)
    if type(event) is e.Statement:
        return event.key or hash((event.t, event.agent, event.events))
    return hash((type(event), event))


def _timeless_hash_of(event: e.Event) -> int:
    if type(event) is e.Statement:
        return hash((event.agent, event.key, *map(_timeless_hash_of, event.events)))
    return hash((type(event), astuple(e.without_origin(event))[1:]))
