"""What a model charges, and the arithmetic that prices one response."""

import re
from math import inf

from msgspec import Struct

from deck.collector.index.tally import SPAN, Sum
from deck.model.events import Response
from deck.model.tokens import Tokens

Model = tuple[str, str]  # a provider, which may be empty, and a model's name

_DAY = 86_400
_SNAPSHOT = re.compile(r"(?:[-@]20\d\d-?\d\d-?\d\d|-latest)?(?:-v\d+:\d+|(?<=\d{8})-v\d+)?(?:\[1m\])?$")


def undated(name: str) -> str:
    """A model's name without its date or version suffix."""
    return _SNAPSHOT.sub("", name.strip().lower(), count=1)


class Rates(Struct, frozen=True, array_like=True):
    """Dollars for a million tokens, for every token of a response whose context is larger than `above`."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


def rates(
    above: int, input: float, output: float, read: float | None, write: float | None, hour: float | None
) -> Rates:
    """Cached tokens with no rate of their own are charged as the wider kind that they belong to."""
    write = input if write is None else write
    return Rates(
        above, input, output, input if read is None else read, write, write if hour is None else hour
    )


class Period(Struct, frozen=True, array_like=True):
    tiers: tuple[Rates, ...]  # the highest first
    per_request: float = 0.0
    start: float | None = None
    hours: tuple[int, int] | None = None  # seconds after midnight UTC; it may wrap round

    def covers(self, t: float) -> bool:
        if self.hours:
            return (t - self.hours[0]) % _DAY < (self.hours[1] - self.hours[0]) % _DAY
        return t >= (-inf if self.start is None else self.start)


class Tariff(Struct, frozen=True, array_like=True):
    periods: tuple[Period, ...] = ()  # the first that covers a time holds, else the last. None: no price
    context_window: int | None = None

    def cost(self, response: Response) -> float | None:
        tokens = response.tokens
        return self._charge(response.t, tokens.context, 1, tokens, response.cache_write_1h)

    def cost_of_sum(self, some: Sum) -> float | None:
        """Only right if `is_even` holds."""
        return self._charge(some.first, some.most_context, some.responses, some.tokens, some.cache_write_1h)

    def is_even(self, some: Sum) -> bool:
        """Whether every response in the sum is charged at the same rates."""
        if not self.periods:
            return True
        if some.last - some.first > SPAN and any(period.hours for period in self.periods):
            return False
        return self._terms(some.first, some.least_context) == self._terms(some.last, some.most_context)

    def _terms(self, t: float, context: int) -> tuple[Period, Rates]:
        for period in self.periods:
            if period is self.periods[-1] or period.covers(t):
                break
        for tier in period.tiers:
            if context > tier.above:
                break
        return period, tier

    def _charge(self, t: float, context: int, requests: int, tokens: Tokens, hour: int) -> float | None:
        if tokens.unsplit or not self.periods:
            return None
        (period, tier), hour = self._terms(t, context), min(hour, tokens.cache_write)
        return requests * period.per_request + 1e-6 * (
            tokens.input * tier.input
            + tokens.output * tier.output
            + tokens.cache_read * tier.cache_read
            + (tokens.cache_write - hour) * tier.cache_write
            + hour * tier.cache_write_1h
        )


UNKNOWN = Tariff()
