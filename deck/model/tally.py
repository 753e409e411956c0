"""Some events boiled down to what was spent, so that history can be summed without opening it."""

from array import array
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import astuple

from deck.model.claims import winners
from deck.model.events import Event, Profile, Response, Statement
from deck.model.tokens import Tokens

SPAN = 900  # seconds. Every time zone's midnight falls on a multiple of it


class Sum(Struct, array_like=True, gc=False):
    """Responses of one agent and model within one span. The bounds show whether they can be taken as one."""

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


def _sum(responses: list[Response]) -> Sum:
    some = responses[0]
    times = [one.t for one in responses]
    contexts = [one.tokens.context for one in responses]
    tokens = total_of([one.tokens for one in responses])
    hour = sum([min(one.cache_write_1h, one.tokens.cache_write) for one in responses])
    return Sum(
        some.agent, some.provider, some.model, min(times), max(times), min(contexts), max(contexts),
        len(responses), tokens, hour,
    )  # fmt: skip
