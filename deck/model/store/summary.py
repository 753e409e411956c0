"""A summary stands for all of an agent's events: it holds how they came out, and what they spent."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from deck.model.cost.sums import Sum, billing_of, merged, sum_of
from deck.model.events import Alias, Link, Response
from deck.model.problems import Problem
from deck.model.state import Pricer, State, is_as_recorded

DAY = 86_400
# The sizes of context at which vendors' rates change. With any other, the events are asked for.
USUAL_TIERS = (32_000, 128_000, 200_000, 256_000, 272_000, 512_000)


class UnevenRatesError(Exception):
    """The responses in a sum were charged at different rates, so only their events can be priced."""


SumPricer = Callable[[Sum], float | None]


class Summary(Struct, array_like=True, gc=False):
    """It answers as the agent's track would, from its last event on."""

    agent: str
    appears: float | None  # None if it is shown from the start
    last: float
    state: State
    sums: list[Sum]
    link: Link | None
    aliases: tuple[Alias, ...]
    origins: tuple[int, ...]  # positions among its group's

    @property
    def first(self) -> float:
        return -inf if self.appears is None else self.appears

    @property
    def known_from(self) -> float:
        return self.last

    def state_at(self, t: float, price: Pricer) -> State:
        return self.state if t >= self.last else _UNKNOWN

    def around(self, t: float) -> tuple[float, float]:
        return (self.last, inf) if t >= self.last else (-inf, self.last)


class SummarisedOrigin(Struct, array_like=True, gc=False):
    engine: str
    name: str
    problems: list[Problem]


class SummaryGroup(Struct, array_like=True, gc=False):
    """The agents of some origins that share no agent and no claim with any other origin of their host."""

    summaries: list[Summary]
    origins: list[SummarisedOrigin]
    events: int
    keys: bytes  # of all its responses, by which another host's fork is noticed
    first_keys: list[int]  # of each origin's first response
    is_inexact: bool = False  # only its events can be trusted


_UNKNOWN = State()


def sums_for_pricing(responses: Iterable[Response], *, span: float = DAY) -> list[Sum]:
    """As few sums as the usual rates allow."""
    groups: defaultdict[tuple[object, ...], list[Response]] = defaultdict(list)
    for one in responses:
        groups[_rate_of(one, one.t // span, one.tokens.context)].append(one)
    return list(map(sum_of, groups.values()))


def fewest_sums(sums: Iterable[Sum], *, span: float = DAY) -> list[Sum]:
    """Merges sums that `sums_for_pricing` made apart, for this span or a part of it."""
    found: dict[tuple[object, ...], Sum] = {}
    for one in sums:
        rate = _rate_of(one, one.first // span, one.most_context)
        found[rate] = merged(found[rate], one) if rate in found else one
    return list(found.values())


def _rate_of(spent: Response | Sum, period: float, context: int) -> tuple[object, ...]:
    return spent.provider, spent.model, period, bisect_left(USUAL_TIERS, context), billing_of(spent)


def priced(state: State, sums: Iterable[Sum], price: SumPricer) -> tuple[State, bool]:
    """The state with the cost of these sums, and whether it is exact. If not, the cost shows as partial."""
    cost, recorded, unpriced_tokens, exact = 0.0, 0.0, 0, True
    for some in sums:
        try:
            amount = price(some)
        except UnevenRatesError:
            amount, exact = None, False
        if amount is None:
            unpriced_tokens += some.tokens.total
        else:
            cost += amount
            if is_as_recorded(amount, some.recorded_cost):
                recorded += amount
    return replace(state, cost=cost, recorded_cost=recorded, unpriced_tokens=unpriced_tokens), exact
