"""What a model charges, and the arithmetic that prices one response."""

import re
from math import inf

from msgspec import Struct, field

from deck.model.cost.sums import SPAN, Sum
from deck.model.events import Response
from deck.model.tokens import Modifiers

Model = tuple[str, str]  # a provider, which may be empty, and a model's name

_DAY = 86_400
_SNAPSHOT = re.compile(
    r"(?:[-@]20\d\d-?\d\d-?\d\d|[-@]latest|@default)?(?:-v\d+:\d+|(?<=\d{8})-v\d+|(?<=\d-\d)-v1)?(?:\[1m\])?$"
)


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
    per_search: float | None = None

    def covers(self, t: float) -> bool:
        if self.hours:
            return (t - self.hours[0]) % _DAY < (self.hours[1] - self.hours[0]) % _DAY
        return t >= (-inf if self.start is None else self.start)


class Tariff(Struct, frozen=True, array_like=True):
    """A modifier, such as `speed=fast`, has its own rates in `variants`, or else one of `factors`."""

    periods: tuple[Period, ...] = ()  # the first that covers a time holds, else the last. None: no price
    context_window: int | None = None
    variants: dict[str, tuple[Period, ...]] = field(default_factory=dict)
    factors: dict[str, float] = field(default_factory=dict)

    def cost(self, response: Response) -> float | None:
        """At these rates, or else as the engine recorded it. None rather than a part of the cost."""
        return self._charge(response, response.t, response.tokens.context, requests=1)

    def cost_of_sum(self, some: Sum) -> float | None:
        """Only right if `is_even` holds."""
        return self._charge(some, some.first, some.most_context, requests=some.responses)

    def is_even(self, some: Sum) -> bool:
        """Whether responses with the same modifiers are charged at the same rates throughout the sum."""
        if some.last - some.first > SPAN and any(period.hours for period in self.periods):
            return False
        for periods in filter(None, (self.periods, *self.variants.values())):
            first = _terms(periods, some.first, some.least_context)
            if first != _terms(periods, some.last, some.most_context):
                return False
            if periods is not self.periods and first[0].covers(some.first) != first[0].covers(some.last):
                return False
        return True

    def _modified(self, modifiers: Modifiers, t: float) -> tuple[tuple[Period, ...], float]:
        """The rates that apply, and a factor on them. There are no rates if a modifier's price is unknown."""
        periods, factor = self.periods, 1.0
        for kind in Modifiers.__struct_fields__:
            if value := getattr(modifiers, kind):
                name = f"{kind}={value}"
                variant = self.variants.get(name)
                if variant and periods is self.periods and variant[-1].covers(t):
                    periods = variant
                elif name in self.factors:
                    factor *= self.factors[name]
                else:
                    return (), factor
        return periods, factor

    def _charge(self, spent: Response | Sum, t: float, context: int, *, requests: int) -> float | None:
        tokens = spent.tokens
        periods, factor = self._modified(spent.modifiers, t) if spent.modifiers else (self.periods, 1.0)
        if tokens.unsplit or not periods:
            return spent.recorded_cost
        period, tier = _terms(periods, t, context)
        if spent.web_searches and period.per_search is None:
            return spent.recorded_cost
        hour = min(spent.cache_write_1h, tokens.cache_write)
        fees = requests * period.per_request + spent.web_searches * (period.per_search or 0.0)
        return fees + factor * 1e-6 * (
            tokens.input * tier.input
            + tokens.output * tier.output
            + tokens.cache_read * tier.cache_read
            + (tokens.cache_write - hour) * tier.cache_write
            + hour * tier.cache_write_1h
        )


def _terms(periods: tuple[Period, ...], t: float, context: int) -> tuple[Period, Rates]:
    for period in periods:
        if period is periods[-1] or period.covers(t):
            break
    for tier in period.tiers:
        if context > tier.above:
            break
    return period, tier


UNKNOWN = Tariff()
