"""Responses that have been added up, in such a way that they can still be priced."""

from collections.abc import Iterable
from math import fsum

from msgspec import Struct
from msgspec.structs import astuple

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
    times, contexts = [one.t for one in responses], [one.tokens.context for one in responses]
    return _joined(responses, times=times, contexts=contexts, responses=len(responses))


def _joined(
    parts: list[Response] | list[Sum], *, times: list[float], contexts: list[int], responses: int
) -> Sum:
    head = parts[0]
    return Sum(
        agent=head.agent,
        provider=head.provider,
        model=head.model,
        first=min(times),
        last=max(times),
        least_context=min(contexts),
        most_context=max(contexts),
        responses=responses,
        tokens=total_of([part.tokens for part in parts]),
        cache_write_1h=sum([min(p.cache_write_1h, p.tokens.cache_write) for p in parts if p.cache_write_1h]),
        modifiers=head.modifiers,
        web_searches=sum([part.web_searches for part in parts]),
        recorded_cost=head.recorded_cost and fsum([part.recorded_cost or 0.0 for part in parts]),
    )
