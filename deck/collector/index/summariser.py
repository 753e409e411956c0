"""Folds related origins into summaries. It uses a fleet, so that the result is what their events give."""

import gc
from array import array
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from math import inf
from typing import NamedTuple

from deck.collector.index.database import Index
from deck.collector.index.groups import Member, StoredGroup, stored_group
from deck.collector.index.indexer import WORTH_WORKERS
from deck.collector.index.tables import ChunkGoneError, OriginKey, StoredOrigin
from deck.collector.wire import GROUP_LIMIT
from deck.config.key_table import KeyTable
from deck.history.workers import in_forks
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.model.state import unpriced
from deck.model.store.summary import SummarisedOrigin, Summary, SummaryGroup, fewest_sums, sums_for_pricing
from deck.sources.source import Listed, Listing

GROUPS_AT_ONCE = 64


class Summarised(NamedTuple):
    group: SummaryGroup
    profiles: list[e.Profile]  # to which the disk may add, each time that the group is sent


def can_be_summarised(member: Member, listing: Listing | None) -> bool:
    """The spool's statements name agents loosely, and hold totals that run on from file to file."""
    return listing is not None and listing.stamp == member.stamp != "" and member.key[0] != e.BUS


def lacking_summaries(index: Index, listed: Iterable[Listed], since: float, before: float) -> set[OriginKey]:
    """Of the indexed origins that last changed between those times."""
    if since >= before or len(lacking := index.unsummarised()) < WORTH_WORKERS:
        return set()
    keys = {(engine, one.origin) for engine, one in listed if since <= one.modified < before}
    return {key for key in keys & lacking if key[0] != e.BUS}


def summarise_on_all_cores(
    index: Index, listed: Sequence[Listed], since: float, before: float
) -> Iterator[None]:
    """Only if there are many to make. It forks, so the process must not have started a thread."""
    if len(seeds := lacking_summaries(index, listed, since, before)) < WORTH_WORKERS:
        return
    old = {(engine, one.origin): one for engine, one in listed if one.modified < before}
    unmade = [
        members
        for members in index.groups_around(seeds)
        if all(can_be_summarised(member, old.get(member.key)) for member in members)
    ]
    index.close()  # a connection must not cross a fork
    for _ in in_forks(lambda share: deque(store_summaries(index, share), 0), unmade, GROUPS_AT_ONCE):
        yield


def store_summaries(
    index: Index, unmade: Iterable[list[Member]]
) -> Generator[None, None, list[tuple[list[Member], StoredGroup]]]:
    """Returns the groups that it could summarise."""
    made = []
    for members in unmade:
        with suppress(ChunkGoneError, OverflowError):
            if group := (yield from _stored_group(index, members)):
                made.append((members, group))
    index.store_groups(made)
    # The fleets that made them. With the garbage collector off, as in a report, they stay young.
    gc.collect(1 if gc.isenabled() else 0)
    return made


def _stored_group(index: Index, members: list[Member]) -> Generator[None, None, StoredGroup | None]:
    for trims in (True, False):
        origins = []
        for key, stamp in members:
            if (entry := index.entry(key)) is None or entry.stamp != stamp:
                return None
            origins.append((key, entry))
        if summarised := (yield from summarise(origins, trims=trims)):
            group, profiles = map(e.pack, summarised)
            return stored_group(group, profiles) if len(group) < GROUP_LIMIT else None
    return None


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
