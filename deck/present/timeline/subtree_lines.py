"""The ledger's lines for some agents, at a cost that does not depend on the rest of the fleet."""

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import islice
from math import inf
from operator import attrgetter

from deck.model import events as e
from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.store.ledger import listed

MOST_MERGED = 48  # agents; the lines of more are picked out of the fleet's
MOST_SEARCHED = 5000  # moments of the fleet's, for those lines
RECEIPT_REACH = 200  # events back from a receipt, for what it is of

_order = attrgetter("t", "agent")


class SubtreeLines:
    """Reads as a `TimeIndex` of one agent and its descendants would. It lasts until the fleet changes."""

    def __init__(self, fleet: Fleet, top: Agent) -> None:
        self._all, self._ids = fleet.ledger.lines, {agent.id for agent in top.walk()}
        self._is_large = len(self._ids) > MOST_MERGED
        self._first = min(agent.state.started or top.started for agent in top.walk()) - 0.001
        self._last = inf if top.subtree.alive else top.subtree.updated + 0.001
        self._tracks = [fleet.tracks[one].events for one in self._ids if one in fleet.tracks]
        untracked = (event for one in self._ids for event in fleet.ledger.untracked.get(one, ()))
        self._untracked = sorted(untracked, key=_order)

    def back_from(self, t: float) -> Iterator[e.Event]:
        if self._is_large:
            return self._all.back_from(min(t, self._last), self._ids, MOST_SEARCHED)
        own = (_lines(track.walk_back(track.count_until(t))) for track in self._tracks)
        untracked = [event for event in reversed(self._untracked) if event.t <= t]
        return merge(untracked, *own, key=_order, reverse=True)

    def on_from(self, t: float) -> Iterator[e.Event]:
        if self._is_large:
            return self._all.on_from(max(t, self._first), self._ids, MOST_SEARCHED if t < self._last else 0)
        own = (_lines(track.walk(track.count_until(t), len(track))) for track in self._tracks)
        return merge(*own, [event for event in self._untracked if event.t > t], key=_order)

    def time_until(self, t: float) -> float | None:
        """For finding idle gaps. Those of a large subtree are the fleet's."""
        if self._is_large:
            return self._all.time_until(t)
        found = max((track.around(t)[0] for track in self._tracks), default=0.0)
        return found if found >= e.TIMELESS else None

    def time_after(self, t: float) -> float | None:
        if self._is_large:
            return self._all.time_after(t)
        return min((track.around(t)[1] for track in self._tracks if track.last > t), default=None)


def _lines(events: Iterable[e.Event]) -> Iterator[e.Event]:
    return (event for event in events if listed((event,)))


def is_receipt_for_user(event: e.Event, fleet: Fleet) -> bool:
    """It only says that the agent read the user's own prompt, which its next line shows anyway."""
    if type(event) is not e.Receipt or (track := fleet.tracks.get(event.agent)) is None:
        return False
    earlier = islice(track.events.walk_back(track.events.count_until(event.t)), RECEIPT_REACH)
    senders = (one.sender for one in earlier if type(one) is e.Delivery and one.key == event.key)
    return next(senders, "") == e.HUMAN
