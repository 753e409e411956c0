"""Groups of origins in the index, and their summaries.

Origins are in one group if they mention the same agent or hold the same claim. So nothing outside a group
bears on how its agents' events fold. Any change to an origin deletes its group's summary.
"""

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from deck.collector.index.chunks import KEYS_AT_ONCE
from deck.collector.index.tables import OriginKey, drop_summary, seal, unseal


class Member(NamedTuple):
    key: OriginKey
    stamp: str


class StoredGroup(NamedTuple):
    number: int  # a digest, so that it is the same in every index
    summaries: bytes  # a packed SummaryGroup
    profiles: bytes


def stored_group(summaries: bytes, profiles: bytes) -> StoredGroup:
    return StoredGroup(xxh3_64_intdigest(summaries + profiles) >> 1, summaries, profiles)


def members_by_group(db: sqlite3.Connection) -> dict[int | None, list[Member]]:
    """Those that have no summary are under None."""
    query = "SELECT engine, name, stamp, summary FROM origins"
    groups: defaultdict[int | None, list[Member]] = defaultdict(list)
    for engine, name, stamp, number in db.execute(query):
        groups[number].append(Member((engine, name), stamp))
    return groups


def groups_around(db: sqlite3.Connection, seeds: Collection[OriginKey]) -> list[list[Member]]:
    """The whole group of each of these origins."""
    rows = db.execute("SELECT id, engine, name, stamp FROM origins")
    members = {number: Member((engine, name), stamp) for number, engine, name, stamp in rows}
    joined = _Partition()
    pending = {number for number, member in members.items() if member.key in seeds}
    seen = set(pending)
    while pending:
        found = set[int]()
        for one, other in (*_sharing_names(db, pending), *_sharing_claims(db, pending)):
            joined.join(one, other)
            found.add(other)
        pending = found - seen
        seen |= found
    groups: defaultdict[int, list[Member]] = defaultdict(list)
    for number in seen:
        groups[joined.find(number)].append(members[number])
    return list(map(sorted, groups.values()))


def _sharing_names(db: sqlite3.Connection, origins: set[int]) -> Iterable[tuple[int, int]]:
    query = "SELECT name FROM mentions WHERE origin = ?"
    holders = {name: origin for origin in origins for (name,) in db.execute(query, [origin])}
    query = "SELECT origin FROM mentions WHERE name = ?"
    return [(origin, other) for name, origin in holders.items() for (other,) in db.execute(query, [name])]


def _sharing_claims(db: sqlite3.Connection, origins: set[int]) -> Iterable[tuple[int, int]]:
    """It goes through the keys in slices, so that a long history takes little memory."""
    query, pairs, holders = "SELECT origin, keys FROM claims", set[tuple[int, int]](), dict[int, int]()

    def compare() -> None:
        held = holders.keys()
        for other, packed in db.execute(query):
            if not held.isdisjoint(keys := array("Q", packed)):
                pairs.update((origin, other) for origin in set(map(holders.get, keys)) if origin is not None)
        holders.clear()

    for origin in origins:
        for _, packed in db.execute(f"{query} WHERE origin = ?", [origin]):
            holders.update(dict.fromkeys(array("Q", packed), origin))
            if len(holders) > KEYS_AT_ONCE:
                compare()
    if holders:
        compare()
    return pairs


class _Partition:
    """A union-find."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def find(self, item: int) -> int:
        parents = self._parents
        while item in parents:
            parents[item] = parents.get(parents[item], parents[item])
            item = parents[item]
        return item

    def join(self, one: int, other: int) -> None:
        if (root := self.find(one)) != (other_root := self.find(other)):
            self._parents[other_root] = root


def load(db: sqlite3.Connection, numbers: Iterable[int]) -> list[StoredGroup]:
    """Leaves out any that another deck has deleted meanwhile."""
    query = "SELECT id, summaries, profiles FROM summaries WHERE id = ?"
    return [
        StoredGroup(number, unseal(summaries), unseal(profiles))
        for wanted in numbers
        for number, summaries, profiles in db.execute(query, [wanted])
    ]


def store(db: sqlite3.Connection, groups: Iterable[tuple[list[Member], StoredGroup]]) -> None:
    """Leaves out a group if one of its origins has changed since it was read."""
    query = "SELECT stamp, summary, id FROM origins WHERE engine = ? AND name = ?"
    for members, group in groups:
        rows = [db.execute(query, member.key).fetchone() for member in members]
        if all(row and row[0] == member.stamp for row, member in zip(rows, members, strict=True)):
            for replaced in {row[1] for row in rows} - {None}:
                drop_summary(db, replaced)
            values = [group.number, seal(group.summaries), seal(group.profiles)]
            db.execute("REPLACE INTO summaries VALUES (?, ?, ?)", values)
            db.executemany(
                "UPDATE origins SET summary = ? WHERE id = ?", [(group.number, r[2]) for r in rows]
            )
