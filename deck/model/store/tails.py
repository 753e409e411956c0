"""Keeps only the tails of long origins, so that memory follows neither a file's size nor the hours.

The bulk of the older events is folded into each track's head. If something then needs those events, such as
a fork that copied them, the origin is asked for again and held whole.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from deck.model import events as e
from deck.model.origin import Origin
from deck.model.state import Pricer
from deck.model.status import BROKEN, Status
from deck.model.store.claims import Claims
from deck.model.store.track import Track

LONGEST = 20_000  # events. A longer origin is trimmed to a quarter of this
MOST_HELD = 40_000  # events, in the whole fleet
TAIL = 400  # events that stay of each origin while the fleet holds more than that
MOST_AT_ONCE = 5_000  # events that one trim looks at, so that it does not hold up the screen

_BULK = frozenset({e.Request, e.Response, e.Reply, e.Thinking, e.ToolCall, e.ToolResult})
_FOLDED = frozenset({e.FileChange, e.Plan, e.BackgroundShell, e.Note})  # the head's state has all that counts
_LOGGED = frozenset({e.FileChange, e.Delivery})
_MARKED = BROKEN | {Status.BLOCKED}  # on the timeline
_KEY_MASK = (1 << 62) - 1
_SALTS = {e.Response: 0, e.ToolCall: 1 << 61, e.FileChange: 1 << 60}  # since those may share a key


class Keys(Protocol):
    """The keys of the claims that were dropped, each with the number of its origin."""

    def add(self, keys: Collection[int], owner: int) -> None: ...

    def owners_of(self, keys: Collection[int]) -> set[int]: ...


@dataclass(slots=True)
class _Trimmed:
    number: int
    dropped: int = 0
    dropped_bytes: int = 0
    settled: int = 0  # how many events at the start of the origin are there to stay


class Tails:
    def __init__(
        self,
        tracks: Mapping[str, Track],
        claims: Claims,
        take_out_prompts: Callable[[list[e.Event]], list[e.Event]],
    ) -> None:
        self.keys: Keys | None = None  # set it to trim, if the fleet's origins can be asked for again
        self.is_paused = False
        self.held = 0  # events, in all origins
        self.freed = 0  # events that have been dropped or retracted
        self.revision = 0  # rises when events are dropped, or a head is
        self.resets = 0  # rises when a head is dropped
        self._tracks, self._claims, self._take_out_prompts = tracks, claims, take_out_prompts
        self._trimmed: dict[Origin, _Trimmed] = {}
        self._origins: dict[int, Origin] = {}  # by number
        self._numbers = 0
        self._whole: set[Origin] = set()  # these must not be trimmed
        self._looked_at: set[Origin] = set()  # nor these, for now
        self._requests: set[Origin] = set()

    def __contains__(self, origin: Origin) -> bool:
        return origin in self._trimmed

    def trimmed(self) -> list[Origin]:
        return list(self._trimmed)

    def dropped(self, origin: Origin) -> int:
        return self._trimmed[origin].dropped if origin in self._trimmed else 0

    def dropped_bytes(self, origin: Origin) -> int:
        """The packed size of the dropped events, except those that a head's work keeps."""
        return self._trimmed[origin].dropped_bytes if origin in self._trimmed else 0

    def let_go(self, events: int) -> None:
        self.held, self.freed = self.held - events, self.freed + events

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
        if self.keys and self._origins and (keys := _keys_of(events)):
            for number in self.keys.owners_of(keys) & self._origins.keys():
                self.need_whole(self._origins[number])
                self.need_whole(origin)

    def is_due(self, origin: Origin, length: int) -> bool:
        if not self.keys or self.is_paused or origin in self._whole or origin in self._looked_at:
            return False
        if origin in self._trimmed:
            return length - self._trimmed[origin].settled > self._tail + TAIL
        return length > TAIL + (TAIL if self.held > MOST_HELD else LONGEST)

    @property
    def _tail(self) -> int:
        return TAIL if self.held > MOST_HELD else max(LONGEST // 4, TAIL)

    def trim(self, origin: Origin, events: list[e.Event], price: Pricer) -> dict[str, list[e.Event]]:
        """Takes the bulk out of the next stretch of an origin's events. Returns what left each track."""
        if origin not in self._trimmed:
            self._numbers += 1
            self._trimmed[origin], self._origins[self._numbers] = _Trimmed(self._numbers), origin
        trimmed = self._trimmed[origin]
        end = min(len(events) - self._tail, trimmed.settled + MOST_AT_ONCE)
        tail = events[end : end + TAIL]
        horizons = {one.agent: one.t for one in reversed(tail) if self._may_trim(one.agent, origin)}
        older, by_agent = events[trimmed.settled : end], defaultdict[str, list[e.Event]](list)
        for event in older:
            is_old = e.TIMELESS <= event.t < horizons.get(event.agent, 0)
            if is_old and event.t > self._tracks[event.agent].known_from:
                by_agent[event.agent].append(event)
        gone, left = set[int](), dict[str, list[e.Event]]()
        for agent, old in by_agent.items():
            taken, counted = self._claims.take_out(self._droppable(old))
            gone.update(map(id, taken))
            trimmed.dropped_bytes += len(e.pack([one for one in taken if type(one) not in _LOGGED]))
            if self.keys:
                self.keys.add(_keys_of(taken), trimmed.number)
            if counted:
                left[agent] = e.in_order(counted)
                self._tracks[agent].trim(left[agent], origin, price)
        events[trimmed.settled : end] = staying = [event for event in older if id(event) not in gone]
        trimmed.settled += len(staying)
        trimmed.dropped += len(older) - len(staying)
        self.let_go(len(older) - len(staying))
        self.revision += 1
        return left

    def _droppable(self, old: list[e.Event]) -> list[e.Event]:
        """Of one agent's events. With no bulk among them, they are only what another's record says of it."""
        if _BULK.isdisjoint(map(type, old)):
            return []
        return [*self._take_out_prompts(old), *filter(_is_routine, old)]

    def _may_trim(self, agent: str, origin: Origin) -> bool:
        track = self._tracks.get(agent)
        return track is not None and (
            track.head is None or (track.head.origin == origin and track.head.is_exact)
        )

    def release(self, origin: Origin, agents: Iterable[str]) -> None:
        """The origin is being retracted, so the heads that it filled go too."""
        if trimmed := self._trimmed.pop(origin, None):
            del self._origins[trimmed.number]
            for track in filter(None, map(self._tracks.get, agents)):
                if track.head and track.head.origin == origin:
                    track.drop_head()
            self.revision, self.resets = self.revision + 1, self.resets + 1


def _is_routine(event: e.Event) -> bool:
    if type(event) is e.StatusChange:
        return event.status not in _MARKED
    return type(event) in _BULK or type(event) in _FOLDED


def _keys_of(events: Iterable[e.Event]) -> list[int]:
    """Of the claims that a head can drop."""
    return [
        (event.key & _KEY_MASK) ^ _SALTS[type(event)]
        for event in events
        if (type(event) is e.Response or type(event) is e.ToolCall or type(event) is e.FileChange)
        and event.key
    ]
