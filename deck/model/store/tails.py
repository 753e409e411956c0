"""Keeps only the tails of long origins, so that memory follows neither a file's size nor the hours.

The bulk of the older events is folded into each track's head. If something then needs those events, such as
a fork that copied them, the origin is asked for again and held whole.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import force_setattr

from deck.model import events as e
from deck.model.origin import Origin
from deck.model.state import Pricer
from deck.model.store.claims import Claims, is_keyed_claim
from deck.model.store.key_set import KeySet
from deck.model.store.track import Track

TAIL = 400  # events that stay of an origin
LONGEST = 20_000  # an origin is trimmed when it has grown by this much,
MOST_HELD = 60_000  # or by a tail's length while the fleet holds more than this
MOST_AT_ONCE = 5_000  # events that one trim looks at, so that it does not hold up the screen

_BULK = frozenset({e.Request, e.Response, e.Reply, e.Thinking, e.ToolCall, e.ToolResult})
_STOCK_WORDS: dict[type, tuple[str, ...]] = {
    e.Delivery: ("sender", "verb"),
    e.Sent: ("sender", "to", "verb"),
    e.Receipt: ("evidence",),
    e.StatusChange: ("why",),
    e.FileChange: ("path",),
}


@dataclass(slots=True)
class _Trimmed:
    number: int
    dropped: int = 0
    settled: int = 0  # how many events at the start of the origin are there to stay


class Tails:
    def __init__(self, tracks: Mapping[str, Track], claims: Claims) -> None:
        self.enabled = False  # only for a fleet whose origins can be asked for again
        self.held = 0  # events, in all origins
        self.revision = 0  # rises when events are dropped, or a head is
        self.resets = 0  # rises when a head is dropped
        self._tracks, self._claims = tracks, claims
        self._trimmed: dict[Origin, _Trimmed] = {}
        self._origins: dict[int, Origin] = {}  # by number
        self._numbers = 0
        self._keys = KeySet()  # of the claims that were dropped
        self._whole: set[Origin] = set()  # these must not be trimmed
        self._looked_at: set[Origin] = set()  # nor these, for now
        self._requests: set[Origin] = set()

    def __contains__(self, origin: Origin) -> bool:
        return origin in self._trimmed

    def trimmed(self) -> list[Origin]:
        return list(self._trimmed)

    def dropped(self, origin: Origin) -> int:
        return self._trimmed[origin].dropped if origin in self._trimmed else 0

    def need_whole(self, origin: Origin) -> None:
        """For as long as the fleet lasts."""
        if origin not in self._whole:
            self._whole.add(origin)
            self._requests.add(origin)

    def look_at(self, origins: set[Origin]) -> None:
        """Hold these whole, in place of the last such."""
        self._requests |= origins - self._looked_at
        self._looked_at = origins

    def take_requests(self) -> list[Origin]:
        """The origins that have to be sent again."""
        requests, self._requests = self._requests, set()
        return [origin for origin in requests if origin in self._trimmed]

    def check(self, origin: Origin, events: Iterable[e.Event]) -> None:
        """Notices a copy of a claim that was dropped."""
        for event in events if self._keys else ():
            if type(event) is e.Response or type(event) is e.ToolCall:
                for number in self._keys.owners_of(_key_of(event)):
                    self.need_whole(self._origins[number])
                    self.need_whole(origin)

    def is_due(self, origin: Origin, length: int) -> bool:
        if not self.enabled or origin in self._whole or origin in self._looked_at:
            return False
        grown = length - TAIL - (self._trimmed[origin].settled if origin in self._trimmed else 0)
        return grown > (TAIL if self.held > MOST_HELD else LONGEST)

    def trim(self, origin: Origin, events: list[e.Event], price: Pricer) -> dict[str, list[e.Event]]:
        """Takes the bulk out of the next stretch of an origin's events. Returns what left each track."""
        if origin not in self._trimmed:
            self._numbers += 1
            self._trimmed[origin], self._origins[self._numbers] = _Trimmed(self._numbers), origin
        trimmed = self._trimmed[origin]
        end = min(len(events) - TAIL, trimmed.settled + MOST_AT_ONCE)
        tail = events[end : end + TAIL]
        horizons = {one.agent: one.t for one in reversed(tail) if self._may_trim(one.agent, origin)}
        older, by_agent = events[trimmed.settled : end], defaultdict[str, list[e.Event]](list)
        for event in older:
            is_old = type(event) in _BULK and e.TIMELESS <= event.t < horizons.get(event.agent, 0)
            if is_old and event.t > self._tracks[event.agent].known_from:
                by_agent[event.agent].append(event)
        gone, left = set[int](), dict[str, list[e.Event]]()
        for agent, bulk in by_agent.items():
            taken, counted = self._claims.take_out(bulk)
            gone.update(map(id, taken))
            self._keys.add({_key_of(one) for one in taken if is_keyed_claim(one)}, trimmed.number)
            if counted:
                left[agent] = e.in_order(counted)
                self._tracks[agent].trim(left[agent], origin, price)
        events[trimmed.settled : end] = staying = [event for event in older if id(event) not in gone]
        _share_words(staying)
        trimmed.settled += len(staying)
        trimmed.dropped += len(older) - len(staying)
        self.held -= len(older) - len(staying)
        self.revision += 1
        return left

    def _may_trim(self, agent: str, origin: Origin) -> bool:
        track = self._tracks.get(agent)
        return track is not None and (
            track.head is None or (track.head.origin == origin and track.head.is_exact)
        )

    def release(self, origin: Origin, agents: Iterable[str]) -> None:
        """The origin is being retracted, so the heads that it filled go too."""
        if trimmed := self._trimmed.pop(origin, None):
            del self._origins[trimmed.number]
            self._keys.release(trimmed.number)
            for track in filter(None, map(self._tracks.get, agents)):
                if track.head and track.head.origin == origin:
                    track.drop_head()
            self.revision, self.resets = self.revision + 1, self.resets + 1


def _share_words(events: list[e.Event]) -> None:
    """Each event was unpacked with its own copy of words that recur in every turn."""
    for event in events:
        for name in _STOCK_WORDS.get(type(event), ()):
            force_setattr(event, name, sys.intern(str(getattr(event, name))))


def _key_of(claim: e.Event) -> int:
    """A call and a response may have the same key."""
    key: int = getattr(claim, "key", 0)
    return key * 2 + (type(claim) is e.Response)
