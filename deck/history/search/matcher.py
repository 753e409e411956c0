"""Gathers the hits in cached text by agent, and decides which agents match."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec import msgpack
from msgspec.structs import replace

from deck.history.search.blocks import WORDS, Block, Place, tier_of
from deck.history.search.cache import TextCache
from deck.history.search.facts import Description, Facts
from deck.history.search.vocabulary import VocabularyTest
from deck.model.search import RANKS, Hit, Kind, Match, Terms

_FACTS = msgpack.Decoder(Facts)


@dataclass(slots=True)
class _Candidate:
    hits: dict[tuple[float, Kind], Hit] = field(default_factory=dict)  # so a copy of a file adds none
    counts: Counter[bytes] = field(default_factory=Counter)  # by phrase
    in_words: set[bytes] = field(default_factory=set)


class Matcher:
    """Exclusions and conditions are judged once, so all that they depend on must be in the cache by then."""

    def __init__(self, terms: Terms, cache: TextCache) -> None:
        self._terms, self._cache = terms, cache
        self._phrases = [phrase.encode() for phrase in terms.phrases]
        self._may_match = VocabularyTest(terms.phrases).may_match
        self._may_exclude = VocabularyTest(terms.excluded).may_match
        self._conditions = [one for one in terms.conditions if one.field != "engine"]
        self.tiers = sorted({tier_of(kind) for kind in terms.kinds}) if terms.phrases else [WORDS]
        self._candidates: dict[str, _Candidate] = {}
        self._matched: dict[str, Match] = {}
        self._rejected: set[str] = set()
        self._changed: dict[str, None] = {}
        self._matched_origins: set[int] = set()
        self.limited = False  # an agent matched, and there was no room for it

    def worth_searching(self, origins: Sequence[int], tier: int) -> Iterator[int]:
        """In their order. Once there is no room for another agent, only those of the matches are."""
        wanted = list(filter(self._has_room_for, origins))
        if wanted and self._phrases:
            wanted = self._cache.narrowed(wanted, tier, self._may_match)
        return filter(self._has_room_for, wanted)  # lazily, as searching them may use up the room

    def _has_room_for(self, origin: int) -> bool:
        return not self.limited or origin in self._matched_origins

    def search(self, origin: int, tier: int) -> None:
        if not self._phrases:
            for agent in self._cache.agents_in(origin):
                if agent not in self._matched and agent not in self._rejected:
                    self._judge(agent)
            return
        for packed in self._cache.blocks_of(origin, tier, self._may_match):
            block = Block(*packed)
            for phrase in self._phrases:
                for place in block.places(phrase, partial(self._wants, phrase)):
                    if self._counts(place):
                        self._add(block, place, phrase, tier)

    def take_changed(self) -> list[Match]:
        changed, self._changed = self._changed, {}
        return [self._with_hits(self._matched[agent]) for agent in changed]

    def _wants(self, phrase: bytes, agent: str) -> bool:
        if agent in self._rejected or (self.limited and agent not in self._matched):
            return False
        candidate, most = self._candidates.get(agent), self._terms.most_hits
        return candidate is None or most is None or candidate.counts[phrase] <= most

    def _counts(self, place: Place) -> bool:
        return place.kind in self._terms.kinds and place.t >= self._terms.since

    def _add(self, block: Block, place: Place, phrase: bytes, tier: int) -> None:
        agent, most = place.agent, self._terms.most_hits
        candidate = self._candidates.get(agent) or self._candidates.setdefault(agent, _Candidate())
        candidate.counts[phrase] += 1
        if (most is None or candidate.counts[phrase] <= most) and (place.t, place.kind) not in candidate.hits:
            candidate.hits[place.t, place.kind] = block.hit_at(place, phrase)
        if tier == WORDS:
            candidate.in_words.add(phrase)
        if agent in self._matched:
            self._changed[agent] = None
        elif len(candidate.counts) == len(self._phrases):
            self._judge(agent)

    def _judge(self, agent: str) -> None:
        terms, rows = self._terms, self._cache.facts_of(agent)
        origins = {origin for origin, _ in rows}
        description = Description(agent, [_FACTS.decode(packed) for _, packed in rows])
        is_match = (
            (bool(self._phrases) or description.updated >= terms.since)
            and all(description.meets(one, terms.since) for one in self._conditions)
            and not (terms.excluded and any(self._excludes(agent, origin) for origin in origins))
        )
        if is_match and len(self._matched) == terms.most_agents:
            self.limited = True
        elif is_match:
            match = self._matched[agent] = description.match()
            self._changed[agent] = None
            self._matched_origins |= origins
            if not self._phrases:
                self._stand_in_for_hits(match, description)
        else:
            self._rejected.add(agent)
            self._candidates.pop(agent, None)

    def _stand_in_for_hits(self, match: Match, description: Description) -> None:
        """With no phrase, the hits are the changes to the files that were named, or else the title."""
        files = (one for one in self._conditions if one.field == "file" and one.wanted)
        changes = {hit for one in files for hit in description.changes_to(one, self._terms.since)}
        hits = sorted(changes, key=lambda hit: (hit.t, hit.snippet))
        match.hits = hits[: self._terms.most_hits] or [Hit(match.updated, Kind.TITLE, match.label)]
        match.has_more = len(hits) > len(match.hits)

    def _excludes(self, agent: str, origin: int) -> bool:
        rows = (row for tier in self.tiers for row in self._cache.blocks_of(origin, tier, self._may_exclude))
        blocks = (Block(*row) for row in rows)
        return any(
            self._counts(place)
            for block in blocks
            for phrase in self._terms.excluded
            for place in block.places(phrase.encode(), agent.__eq__)
        )

    def _with_hits(self, match: Match) -> Match:
        if not self._phrases:
            return match
        candidate, most = self._candidates[match.agent], self._terms.most_hits
        return replace(
            match,
            hits=sorted(candidate.hits.values(), key=lambda hit: (RANKS[hit.kind], hit.t)),
            in_words=len(candidate.in_words) == len(self._phrases),
            has_more=most is not None and max(candidate.counts.values()) > most,
        )
