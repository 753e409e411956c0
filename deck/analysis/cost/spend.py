"""Today's spend and the rate of tokens, kept up to date at a cost that follows what changed."""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from datetime import date, timedelta
from math import floor, inf

from msgspec import Struct

from deck.analysis.cost.periods import midnight
from deck.analysis.cost.prices import PriceBook
from deck.model.events import Event, Response
from deck.model.fleet import Fleet
from deck.model.state import State
from deck.model.store.summary import priced

_NANO = 1e9


class Spend(Struct, gc=False):
    tokens: int = 0
    nanodollars: int = 0  # whole, so that taking a response back leaves nothing behind
    unpriced_tokens: int = 0

    @property
    def cost(self) -> float:
        return self.nanodollars / _NANO

    def add(self, other: "Spend") -> None:
        self.tokens += other.tokens
        self.nanodollars += other.nanodollars
        self.unpriced_tokens += other.unpriced_tokens


def day_around(t: float) -> tuple[float, float]:
    """The midnights before and after, in the user's time zone."""
    day = date.fromtimestamp(t)
    return midnight(day), midnight(day + timedelta(days=1))


def tokens_per_minute(fleet: Fleet, agent: str, now: float) -> int:
    """Of one agent's own responses in the last minute."""
    track = fleet.tracks.get(agent)
    return track.tokens_until(now) - track.tokens_until(now - 60) if track else 0


class SpendMeter:
    """Holds one day, by the second. `now` is the frame's clock, so it serves a replay too."""

    def __init__(self, fleet: Fleet, book: PriceBook) -> None:
        self._fleet, self._book, self._pricer = fleet, book, book.pricer
        self._start, self._end, self._resets = inf, inf, 0
        self._seconds: defaultdict[int, Spend] = defaultdict(Spend)
        self._minutes: defaultdict[int, Spend] = defaultdict(Spend)
        self._dropped = Spend()  # of the day's responses that the fleet no longer holds
        fleet.listeners.append(self._change)

    def today(self, now: float) -> Spend:
        self._hold_day_of(now)
        total, second = copy(self._dropped), floor(now)
        for minute, spend in self._minutes.items():
            if self._start <= minute * 60 < second // 60 * 60:
                total.add(spend)
        for spend in self._between(second // 60 * 60, second):
            total.add(spend)
        return total

    def tokens_per_minute(self, now: float) -> int:
        """Of every response in the last minute."""
        self._hold_day_of(now)
        return sum(spend.tokens for spend in self._between(floor(now) - 59, floor(now)))

    def _between(self, first: int, last: int) -> Iterable[Spend]:
        return filter(None, map(self._seconds.get, range(first, last + 1)))

    def _hold_day_of(self, now: float) -> None:
        resets, self._resets = self._resets, self._fleet.tails.resets
        if self._pricer is self._book.pricer and self._start <= now < self._end and resets == self._resets:
            return
        self._pricer, (self._start, self._end) = self._book.pricer, day_around(now)
        self._seconds.clear()
        self._minutes.clear()
        self._dropped = Spend()
        for track in self._fleet.tracks.values():
            if track.events.last >= self._start - 60:
                self._count(track.events.between(self._start - 61, self._end), 1)
            for some in track.head.sums if track.head else ():
                if self._start <= some.first < self._end:
                    state, _ = priced(State(), [some], self._book.cost_of_sum)
                    spend = Spend(some.tokens.total, round(state.cost * _NANO), state.unpriced_tokens)
                    self._dropped.add(spend)

    def _change(self, gained: list[Event], lost: list[Event]) -> None:
        self._count(gained, 1)
        self._count(lost, -1)

    def _count(self, events: Iterable[Event], sign: int) -> None:
        start, end = self._start - 60, self._end
        for event in events:
            if type(event) is Response and start <= event.t < end:
                tokens, cost = sign * event.tokens.total, self._pricer(event)
                spend = (
                    Spend(tokens, 0, tokens) if cost is None else Spend(tokens, sign * round(cost * _NANO))
                )
                self._seconds[floor(event.t)].add(spend)
                self._minutes[floor(event.t) // 60].add(spend)
