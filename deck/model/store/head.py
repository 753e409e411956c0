"""What is kept of the start of a long track, once its bulk has been dropped."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf

from deck.model import events as e
from deck.model.cost.sums import SPAN, Sum
from deck.model.origin import Origin
from deck.model.state import State
from deck.model.store.summary import fewest_sums, sums_for_pricing

RECENT = 300.0  # seconds before the head's end for which tokens are still known by time


@dataclass(slots=True)
class Head:
    origin: Origin  # of every event that was dropped
    state: State = field(default_factory=State)  # as of `until`
    first: float = inf  # the times of the first and last events that were dropped
    until: float = -inf
    sums: list[Sum] = field(default_factory=list)  # of the responses that were dropped
    is_exact: bool = True  # false once something has come that needed those events
    _times: "array[float]" = field(default_factory=lambda: array("d"))  # of the recent responses
    _totals: "array[float]" = field(default_factory=lambda: array("d"))  # the tokens before each of those

    def extend(self, dropped: Sequence[e.Event], folded: Iterable[e.Event], state: State) -> None:
        """`folded` are all the events since the last call, and `state` is what they led to."""
        self.first, self.until = min(self.first, dropped[0].t), dropped[-1].t
        added = sums_for_pricing([one for one in dropped if type(one) is e.Response], span=SPAN)
        closed = bisect_left(self.sums, dropped[0].t // SPAN, key=lambda one: one.first // SPAN)
        self.sums[closed:] = fewest_sums([*self.sums[closed:], *added], span=SPAN)
        total = self.state.tokens.total
        for response in (one for one in folded if type(one) is e.Response):
            self._times.append(response.t)
            self._totals.append(total)
            total += response.tokens.total
        old = bisect_right(self._times, self.until - RECENT)
        del self._times[:old], self._totals[:old]
        self.state = state

    def tokens_until(self, t: float) -> int:
        """Exact for the last RECENT seconds."""
        count = bisect_right(self._times, t)
        return int(self._totals[count]) if count < len(self._totals) else self.state.tokens.total


def is_descriptive(event: e.Event) -> bool:
    """Whether its effect is the same whatever the agent was doing, so that it may come after the head."""
    if type(event) is e.Profile:
        return not event.model and not event.context_window
    return type(event) in (e.Label, e.Link, e.Alias, e.Sent, e.Receipt)
