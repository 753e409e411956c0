"""A tally is a chunk's token sums, so that history can be added up without unpacking its events."""

from array import array
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from deck.model.claims import winners
from deck.model.events import Event, Profile, Response, Statement
from deck.model.places import tells_place
from deck.model.sums import SPAN, Sum, billing_of, sum_of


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
    return Tally(list(map(sum_of, groups.values())), keys.tobytes(), profiles, summable)
