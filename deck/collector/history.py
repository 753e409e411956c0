"""Sends as summaries the origins that are in scope but whose events are not wanted.

A summary is withdrawn only when all of its group's events have been sent, and events are retracted only when
their summary has been. So the listener always has one or the other, whole.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import reduce
from itertools import islice

import msgspec

from deck.collector.index.database import Index
from deck.collector.index.groups import Member, StoredGroup
from deck.collector.index.summariser import GROUPS_AT_ONCE, can_be_summarised, store_summaries
from deck.collector.index.tables import OriginKey
from deck.collector.wire import Group, Report, Summaries
from deck.model.events import Profile, in_order
from deck.model.location.places import merge_profiles
from deck.sources.repositories import locate
from deck.sources.source import Listing

BYTES_AT_ONCE = 128 << 10

_PROFILES = msgspec.msgpack.Decoder(list[Profile])


class History:
    def __init__(self, index: Index, send: Callable[[Report], None]) -> None:
        self._index, self._send = index, send
        self._sent: dict[int, list[OriginKey]] = {}  # each group's origins
        self._group_of: dict[OriginKey, int] = {}
        self._unread: dict[int, set[OriginKey]] = {}  # of the groups whose events are on their way
        self._examined: dict[OriginKey, list[OriginKey]] = {}  # the groups of followed origins

    def __contains__(self, key: OriginKey) -> bool:
        return key in self._group_of

    def __bool__(self) -> bool:
        return bool(self._sent)

    def begin_reading(self, key: OriginKey) -> list[OriginKey]:
        """The origin is being followed. Returns the others that must be, if it has a summary."""
        if (number := self._group_of.get(key)) is None or number in self._unread:
            return []
        self._unread[number] = set(self._sent[number])
        return self._sent[number]

    def finish_reading(self, key: OriginKey) -> None:
        if (number := self._group_of.get(key)) in self._unread and number is not None:
            self._unread[number].discard(key)
            if not self._unread[number]:
                self._withdraw([number])

    def update(
        self, listed: Mapping[OriginKey, Listing], since: float, followed: set[OriginKey]
    ) -> Iterator[Collection[OriginKey] | None]:
        """Brings the listener's summaries up to date with the index. `followed` are to stay as events.

        It yields often, each time with any more origins that have to be sent as events.
        """
        stored = self._index.members_by_group()
        loose = {member.key for member in stored.pop(None, ())}
        self._examined = {key: mates for key, mates in self._examined.items() if key in followed & loose}
        yield [mate for mates in self._examined.values() for mate in mates]
        in_range = {key for key, listing in listed.items() if listing.modified >= since}
        seeds = (loose & (in_range | followed)) - self._examined.keys()
        regrouped = self._index.groups_around(seeds) if seeds else []
        taken = {member.key for members in regrouped for member in members}
        taken.update(mate for mates in self._examined.values() for mate in mates)
        candidates = [(number, members) for number, members in stored.items() if members[0].key not in taken]
        ready, unmade = dict[int, list[Member]](), list[list[Member]]()
        for number, members in (*candidates, *((None, members) for members in regrouped)):
            keys = [member.key for member in members]
            if not followed.isdisjoint(keys):
                self._examined.update(dict.fromkeys(loose.intersection(keys) & followed, keys))
                yield keys
            elif not in_range.isdisjoint(keys):
                if not all(map(can_be_summarised, members, map(listed.get, keys))):
                    yield keys
                elif number is None:
                    unmade.append(members)
                else:
                    ready[number] = members
        current = ready.keys() & self._sent.keys()
        unsent = iter([number for number in ready if number not in current])
        while numbers := list(islice(unsent, GROUPS_AT_ONCE)):
            found = self._index.groups(numbers)
            current |= self._report([(ready[group.number], group) for group in found])
            yield None
        unmade.sort(key=lambda members: -listed[members[0].key].modified)
        for start in range(0, len(unmade), GROUPS_AT_ONCE):
            made = yield from store_summaries(self._index, unmade[start : start + GROUPS_AT_ONCE])
            current |= self._report(made)
        self._withdraw(self._sent.keys() - current - self._unread.keys())
        yield in_range - self._group_of.keys()

    def _report(self, found: list[tuple[list[Member], StoredGroup]]) -> set[int]:
        unsent, size = list[Group](), 0
        for members, group in found:
            self._sent[group.number] = [member.key for member in members]
            self._group_of.update(dict.fromkeys(self._sent[group.number], group.number))
            unsent.append(Group(group.number, group.summaries, _located(group.profiles)))
            if (size := size + len(group.summaries)) > BYTES_AT_ONCE:
                self._send(Summaries(unsent))
                unsent, size = [], 0
        if unsent:
            self._send(Summaries(unsent))
        return {group.number for _, group in found}

    def _withdraw(self, numbers: Collection[int]) -> None:
        for number in numbers:
            self._unread.pop(number, None)
            for key in self._sent.pop(number):
                if self._group_of.get(key) == number:
                    del self._group_of[key]
        if numbers:
            self._send(Summaries([], withdrawn=list(numbers)))


def _located(packed: bytes) -> list[Profile]:
    """The whole profile of each agent to which the disk adds. It is never stored, so it cannot go stale."""
    profiles = _PROFILES.decode(packed)
    if not (located := locate([profile for profile in profiles if profile.cwd or profile.repository])):
        return []
    by_agent = defaultdict[str, list[Profile]](list)
    for profile in in_order([*profiles, *located]):
        by_agent[profile.agent].append(profile)
    return [reduce(merge_profiles, by_agent[agent]) for agent in {profile.agent for profile in located}]
