"""Folds related origins into summaries. It uses a fleet, so that the result is what their events give."""

from array import array
from collections.abc import Generator, Iterable
from math import inf
from typing import NamedTuple

from deck.collector.index.tables import OriginKey, StoredOrigin
from deck.config.key_table import KeyTable
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.model.state import unpriced
from deck.model.store.summary import SummarisedOrigin, Summary, SummaryGroup, fewest_sums, sums_for_pricing


class Summarised(NamedTuple):
    group: SummaryGroup
    profiles: list[e.Profile]  # to which the disk may add, each time that the group is sent


def summarise(
    origins: Iterable[tuple[OriginKey, StoredOrigin]], *, trims: bool
) -> Generator[None, None, Summarised | None]:
    """Yields after each batch, so that the caller can do other things.

    With `trims` it takes little memory, but gives None if it turns out to need events that it dropped.
    """
    fleet, members, count, keys = Fleet(), list[SummarisedOrigin](), 0, array("Q")
    positions, first_keys, profiles = dict[Origin, int](), set[int](), list[e.Profile]()
    fleet.tails.keys = KeyTable() if trims else None
    for key, stored in origins:
        origin, keys_before = Origin(LOCAL, *key), len(keys)
        positions[origin] = len(members)
        members.append(SummarisedOrigin(*key, stored.problems))
        for blob in stored.blobs:
            fleet.add(origin, events := e.unpack(blob))
            if fleet.tails.take_requests():
                return None
            count += len(events)
            keys.extend([event.key for event in events if type(event) is e.Response and event.key])
            yield
        first_keys.update(keys[keys_before : keys_before + 1])
    summaries = []
    for agent, track in sorted(fleet.tracks.items()):
        events, head = track.events, track.head
        profiles += [event for event in events if type(event) is e.Profile]
        responses = [event for event in events if type(event) is e.Response]
        summary = Summary(
            agent=agent,
            appears=None if track.first == -inf else track.first,
            last=track.last,
            state=track.state_at(inf, unpriced).packed(),
            sums=fewest_sums([*(head.sums if head else ()), *sums_for_pricing(responses)]),
            link=track.link,
            aliases=tuple([event for event in events if type(event) is e.Alias]),
            origins=tuple([positions[origin] for origin in fleet.origins_of(agent)]),
        )
        summaries.append(summary)
        yield
    packed_keys = keys.tobytes()
    return Summarised(SummaryGroup(summaries, members, count, packed_keys, sorted(first_keys)), profiles)
