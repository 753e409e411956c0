"""Deduplicates whole files that lie in two places. What they share counts once, and the rest of each too."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from deck.model.events import Event, Located, pack, without_origin
from deck.model.store.claims import is_keyed_claim

N = TypeVar("N", bound=Hashable)


class _Tally(Struct, gc=False):
    """Of one event, whichever copy it is from."""

    origin: int  # the mark on the one that counts
    held: int = 0
    counted: int = 0


@dataclass(slots=True)
class _Group(Generic[N]):
    origins: list[N] = field(default_factory=list)
    tallies: dict[int, _Tally] | None = None  # only once there have been two origins


class Copies(Generic[N]):
    """Copies have one name and one first event. Claims pass through, since they have their own rule."""

    def __init__(self, events_in: Callable[[N], Iterable[Event]]) -> None:
        self._events_in = events_in
        self._first: dict[N, int] = {}
        self._groups: dict[int, _Group[N]] = {}

    def enter(self, origin: N, path: str, first: Event) -> None:
        stem = path.rpartition("/")[2].partition(".")[0]  # one copy may be compressed
        self._first[origin] = digest = hash((stem, _digest(first)))
        group = self._groups.setdefault(digest, _Group())
        if group.origins and group.tallies is None:
            group.tallies = {}
            for event in self._events_in(group.origins[0]):
                if not is_keyed_claim(event):
                    tally = _hold(group.tallies, event)
                    tally.counted = tally.held
        group.origins.append(origin)

    def has_copy(self, origin: N) -> bool:
        return self._groups[self._first[origin]].tallies is not None

    def gained(self, origin: N, events: list[Event]) -> list[Event]:
        """Those of an origin's new events that no copy has brought already."""
        if (tallies := self._groups[self._first[origin]].tallies) is None:
            return events
        kept = []
        for event in events:
            if not is_keyed_claim(event):
                if (tally := _hold(tallies, event)).counted:
                    continue
                tally.counted = 1
            kept.append(event)
        return kept

    def leave(self, origin: N, events: list[Event]) -> list[Event]:
        """Those of a retracted origin's events that no copy still holds, as they were counted."""
        first = self._first.pop(origin)
        group = self._groups[first]
        group.origins.remove(origin)
        if not group.origins:
            del self._groups[first]
        if group.tallies is None:
            return events
        lost = []
        for event in events:
            if is_keyed_claim(event):
                lost.append(event)
                continue
            tally = group.tallies[digest := _digest(event)]
            tally.held -= 1
            if tally.counted > tally.held:
                tally.counted -= 1
                lost.append(replace(event, origin=tally.origin) if isinstance(event, Located) else event)
            if not tally.held:
                del group.tallies[digest]
        return lost


def _hold(tallies: dict[int, _Tally], event: Event) -> _Tally:
    tally = tallies.setdefault(_digest(event), _Tally(event.origin if isinstance(event, Located) else 0))
    tally.held += 1
    return tally


def _digest(event: Event) -> int:
    return xxh3_64_intdigest(pack(without_origin(event)))
