"""Texts packed into compressed blocks, and the search of one block."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from msgspec import Struct, msgpack
from stringzilla import utf8_uncased_search

from deck.history.search.texts import Text, searchable
from deck.model.packing.zstd import zstd
from deck.model.search import SAID, Hit, Kind
from deck.model.text import clean

WORDS, WORK = 0, 1  # the two tiers. What was said is a small part of the whole, and is searched first
BEFORE, AFTER = 80, 200  # bytes of a snippet around its match
LEVEL = 1


def tier_of(kind: Kind) -> int:
    return WORDS if kind in SAID else WORK


class Entries(Struct, array_like=True, gc=False):
    """For each text in a block. A NUL follows each, which no phrase holds."""

    ends: list[int]
    agents: list[str]  # just one, if all are its own
    times: list[float]
    kinds: list[Kind]


_ENTRIES = msgpack.Decoder(Entries)


class PackedBlock(NamedTuple):
    tier: int
    entries: bytes
    text: bytes


def pack_blocks(texts: Iterable[Text]) -> Iterator[PackedBlock]:
    tiers: dict[int, list[Text]] = {}
    for text in texts:
        tiers.setdefault(tier_of(text.kind), []).append(text)
    for tier, some in tiers.items():
        contents, agents = [searchable(one.text) for one in some], [one.agent for one in some]
        entries = Entries(
            ends=list(accumulate(len(content) + 1 for content in contents)),
            agents=agents if len(set(agents)) > 1 else agents[:1],
            times=[one.t for one in some],
            kinds=[one.kind for one in some],
        )
        yield PackedBlock(tier, msgpack.encode(entries), zstd.compress(b"\0".join(contents), LEVEL))


class Place(NamedTuple):
    """Where a phrase lies in a block."""

    agent: str
    t: float
    kind: Kind
    start: int  # of its text
    at: int
    end: int


class Block:
    def __init__(self, entries: bytes, text: bytes) -> None:
        self._packed_entries, self._text = entries, zstd.decompress(text)

    @cached_property
    def _entries(self) -> Entries:
        return _ENTRIES.decode(self._packed_entries)

    def places(self, phrase: bytes, is_wanted: Callable[[str], bool]) -> Iterator[Place]:
        """The first in each text, of the agents that are still wanted."""
        position = 0
        while position < len(self._text) and (at := utf8_uncased_search(self._text, phrase, position)) >= 0:
            entries = self._entries
            index, has_one_agent = bisect_right(entries.ends, at), len(entries.agents) == 1
            agent, position = entries.agents[0 if has_one_agent else index], entries.ends[index]
            if is_wanted(agent):
                start = entries.ends[index - 1] if index else 0
                yield Place(agent, entries.times[index], entries.kinds[index], start, at, position - 1)
            elif has_one_agent:
                return

    def hit_at(self, place: Place, phrase: bytes) -> Hit:
        start, end = max(place.start, place.at - BEFORE), min(place.end, place.at + len(phrase) + AFTER)
        snippet = clean(self._text[start:end].decode(errors="ignore")).strip()
        return Hit(place.t, place.kind, "…" * (start > place.start) + snippet + "…" * (end < place.end))
