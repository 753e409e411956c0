"""What a model charges, and the arithmetic that prices one response."""

import re
from math import inf

from msgspec import Struct

from deck.model.events import Response

Model = tuple[str, str]  # a provider, which may be empty, and a model's name

_DAY = 86_400
_SNAPSHOT = re.compile(r"(?:[-@]20\d\d-?\d\d-?\d\d|-latest)?(?:-v\d+:\d+|(?<=\d{8})-v\d+)?(?:\[1m\])?$")


def undated(name: str) -> str:
    """A model's name without what only tells its snapshots apart."""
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
        if tokens.unsplit or not self.periods:
            return None
        for period in self.periods:
            if len(self.periods) == 1 or period.covers(response.t):
                break
        context = tokens.input + tokens.cache_read + tokens.cache_write
        for tier in period.tiers:
            if context > tier.above:
                break
        hour = min(response.cache_write_1h, tokens.cache_write)
        return period.per_request + 1e-6 * (
            tokens.input * tier.input
            + tokens.output * tier.output
            + tokens.cache_read * tier.cache_read
            + (tokens.cache_write - hour) * tier.cache_write
            + hour * tier.cache_write_1h
        )


UNKNOWN = Tariff()
