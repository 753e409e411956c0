"""A tally is a chunk's token sums, so that history can be added up without unpacking its events."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from math import fsum

from msgspec import Struct
from msgspec.structs import astuple

from deck.model.claims import winners
from deck.model.events import Event, Profile, Response, Statement
from deck.model.places import tells_place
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


class Tally(Struct, array_like=True, gc=False):
    """The sums hold only if no other events claim one of the keys."""

    sums: list[Sum]
    keys: bytes
    profiles: list[Profile]  # those that say where the agent ran, or in which version
    summable: bool  # statements hold running totals, which only a fleet can work out

    def claimed(self) -> "array[int]":
        return array("Q", self.keys)


def tally_of(events: Iterable[Event]) -> Tally:
    responses, profiles, summable = [], [], True
    for event in events:
        if type(event) is Response:
            responses.append(event)
        elif type(event) is Profile and (tells_place(event) or event.host or event.version):
            profiles.append(event)
        elif type(event) is Statement:
            summable = False
            profiles += [part for part in event.events if type(part) is Profile and (part.cwd or part.host)]
    counted = winners(responses)
    groups: defaultdict[tuple[object, ...], list[Response]] = defaultdict(list)
    for one in counted:
        groups[one.agent, one.provider, one.model, one.t // SPAN, billing_of(one)].append(one)
    keys = array("Q", [one.key for one in counted if one.key])
    return Tally(list(map(_sum, groups.values())), keys.tobytes(), profiles, summable)


def billing_of(spent: Response | Sum) -> tuple[object, ...]:
    """Responses of one model can be priced as one only if they agree in this."""
    return spent.modifiers, not spent.tokens.unsplit, not spent.web_searches, spent.recorded_cost is None


def total_of(tokens: Iterable[Tokens]) -> Tokens:
    return Tokens(*map(sum, zip(*map(astuple, tokens), strict=True)))


def merged(sums: list[Sum]) -> Sum:
    """Adds up sums of one model. The result has the first one's agent and modifiers."""
    return _joined(
        sums,
        times=[t for some in sums for t in (some.first, some.last)],
        contexts=[size for some in sums for size in (some.least_context, some.most_context)],
        responses=sum([some.responses for some in sums]),
    )


def _sum(responses: list[Response]) -> Sum:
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
