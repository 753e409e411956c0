"""A tally is a chunk's token sums, so that history can be added up without unpacking its events."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from operator import add

from msgspec import Struct
from msgspec.structs import astuple

from deck.model.claims import winners
from deck.model.events import Event, Profile, Response, Statement
from deck.model.tokens import Tokens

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
        elif type(event) is Profile and (event.cwd or event.host or event.version):
            profiles.append(event)
        elif type(event) is Statement:
            summable = False
    counted = winners(responses)
    groups: defaultdict[tuple[object, ...], list[Response]] = defaultdict(list)
    for one in counted:
        groups[one.agent, one.provider, one.model, one.t // SPAN, not one.tokens.unsplit].append(one)
    keys = array("Q", [one.key for one in counted if one.key])
    return Tally(list(map(_sum, groups.values())), keys.tobytes(), profiles, summable)


def total_of(tokens: Iterable[Tokens]) -> Tokens:
    return Tokens(*map(sum, zip(*map(astuple, tokens), strict=True)))


def merged(sums: list[Sum]) -> Sum:
    """Adds up sums of one model. The result has the first one's agent."""
    _, _, _, first, last, least, most, responses, tokens, hour = zip(*map(astuple, sums), strict=True)
    return Sum(
        sums[0].agent, sums[0].provider, sums[0].model, first=min(first), last=max(last),
        least_context=min(least), most_context=max(most),
        responses=sum(responses), tokens=total_of(tokens), cache_write_1h=sum(hour),
    )  # fmt: skip


def _sum(responses: list[Response]) -> Sum:
    times, agents, _, models, spent, hours, providers, _ = zip(*map(astuple, responses), strict=True)
    columns = inputs, _, reads, writes, _ = tuple(zip(*map(astuple, spent), strict=True))
    contexts = list(map(add, map(add, inputs, reads), writes))
    return Sum(
        agents[0], providers[0], models[0], first=min(times), last=max(times),
        least_context=min(contexts), most_context=max(contexts),
        responses=len(responses), tokens=Tokens(*map(sum, columns)),
        cache_write_1h=sum(map(min, hours, writes)) if any(hours) else 0,
    )  # fmt: skip
