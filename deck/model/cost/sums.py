"""Responses that have been added up, in such a way that they can still be priced."""

from collections.abc import Iterable
from math import fsum

from msgspec import Struct
from msgspec.structs import astuple, replace

from deck.model.events import Response
from deck.model.tokens import Modifiers, Tokens

SPAN = 900  # seconds. Every time zone's midnight falls on a multiple of it


class Sum(Struct, array_like=True, gc=False):
    """Responses of one agent and model within one span. The bounds show whether one price fits all."""

    agent: str
    provider: str
    model: str
    first: float
    last: float
    least_context: int
    most_context: int
    responses: int
    tokens: Tokens
    cache_write_1h: int
    modifiers: Modifiers | None
    web_searches: int
    recorded_cost: float | None  # of every one of them, or of none


def billing_of(spent: Response | Sum) -> tuple[object, ...]:
    """Responses of one model can be priced as one only if they agree in this."""
    return spent.modifiers, not spent.tokens.unsplit, not spent.web_searches, spent.recorded_cost is None


def total_of(tokens: Iterable[Tokens]) -> Tokens:
    return Tokens(*map(sum, zip(*map(astuple, tokens), strict=True)))


def sum_of(responses: list[Response]) -> Sum:
    """They are of one agent and model, and agree in `billing_of`."""
    head = responses[0]
    times, contexts = [one.t for one in responses], [one.tokens.context for one in responses]
    return Sum(
        agent=head.agent,
        provider=head.provider,
        model=head.model,
        first=min(times),
        last=max(times),
        least_context=min(contexts),
        most_context=max(contexts),
        responses=len(responses),
        tokens=total_of([one.tokens for one in responses]),
        cache_write_1h=sum(
            [min(r.cache_write_1h, r.tokens.cache_write) for r in responses if r.cache_write_1h]
        ),
        modifiers=head.modifiers,
        web_searches=sum([one.web_searches for one in responses]),
        recorded_cost=head.recorded_cost and fsum([one.recorded_cost or 0.0 for one in responses]),
    )


def merged(one: Sum, other: Sum) -> Sum:
    """They are alike, as for `sum_of`."""
    return replace(
        one,
        first=min(one.first, other.first),
        last=max(one.last, other.last),
        least_context=min(one.least_context, other.least_context),
        most_context=max(one.most_context, other.most_context),
        responses=one.responses + other.responses,
        tokens=one.tokens + other.tokens,
        cache_write_1h=one.cache_write_1h + other.cache_write_1h,
        web_searches=one.web_searches + other.web_searches,
        recorded_cost=one.recorded_cost and one.recorded_cost + (other.recorded_cost or 0.0),
    )
