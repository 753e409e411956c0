"""Deduplicates the records that engines copy between files. Each copy is a claim, and one claim counts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from deck.model.events import (
    Commit,
    Event,
    FileChange,
    PullRequest,
    Refusal,
    Response,
    Statement,
    ToolCall,
    pack,
    without,
)
from deck.model.store.pages import Page, PageCache
from deck.model.store.sorted_multimap import SortedMultimap

Claim = Response | ToolCall | Refusal | Statement | FileChange | Commit | PullRequest
Placed = Iterable[tuple[Page, Sequence[Event]]]  # events, with the page of their origin that holds them
ClaimId = tuple[type, float]  # the type of the event, and its key as a SortedMultimap holds it

C = TypeVar("C", bound=Claim)


def is_keyed_claim(event: Event) -> bool:
    return isinstance(event, Claim) and bool(event.key)


def winner(claims: Sequence[C]) -> C:
    """The earliest original names the owner. Of a response, the largest usage counts, whoever recorded it."""
    first: C = min(
        claims, key=lambda claim: (getattr(claim, "copied", False), claim.t, claim.agent, pack(claim))
    )
    if isinstance(first, FileChange) and first.removed is None:  # a later record may have counted its lines
        changes: Sequence[Any] = claims
        counted = min(changes, key=lambda change: (change.removed is None, change.t, pack(change)))
        return replace(first, added=counted.added, removed=counted.removed)
    if not isinstance(first, Response):
        return first
    responses: Sequence[Any] = claims
    largest: C = min(
        responses, key=lambda r: (-r.tokens.total, r.copied, r.agent != first.agent, r.t, pack(r))
    )
    if largest.agent == first.agent:
        return largest
    return replace(largest, agent=first.agent, t=first.t, copied=first.copied)


def winners(claims: Iterable[C]) -> list[C]:
    """The claims that count, given claims of one type. A claim without a key always counts."""
    by_key: defaultdict[int, list[C]] = defaultdict(list)
    for claim in claims:
        by_key[claim.key].append(claim)
    keyless = by_key.pop(0, [])
    return keyless + [
        duplicates[0] if len(duplicates) == 1 else winner(duplicates) for duplicates in by_key.values()
    ]


class Claims:
    """Maps each key to the pages that hold it, and reads those only when a key has duplicates.

    A duplicate is kept, and counts once the winning claim's origin is retracted.
    """

    def __init__(self, cache: PageCache) -> None:
        self._cache = cache
        self._holders: dict[type, SortedMultimap[Page]] = {kind: SortedMultimap() for kind in get_args(Claim)}

    def change(self, added: Placed, removed: Placed) -> tuple[list[Event], list[Event]]:
        """The events that now count and did not, and those that counted and no longer do."""
        duplicated: set[ClaimId] = set()
        lost = self._enter(removed, SortedMultimap.remove, duplicated)
        gained = self._enter(added, SortedMultimap.add, duplicated)
        if not duplicated:
            return gained, lost
        pages = {page for kind, key in duplicated for page in self._holders[kind].at(key)}
        _, stored = _partition([event for page in pages for event in self._cache.read(page)], duplicated)
        gained, just_added = _partition(gained, duplicated)
        lost, just_removed = _partition(lost, duplicated)
        for claim_id in duplicated:
            before = winners(without(stored[claim_id], just_added[claim_id]) + just_removed[claim_id])
            after = winners(stored[claim_id])
            if before != after:
                gained += without(after, before)
                lost += without(before, after)
        return gained, lost

    def has_response(self, key: int) -> bool:
        return bool(self._holders[Response].at(float(key)))

    def _enter(self, placed: Placed, change: Any, duplicated: set[ClaimId]) -> list[Event]:
        holders, found = self._holders, list[Event]()
        for page, events in placed:
            found += events
            claims: Sequence[Any] = [event for event in events if type(event) in holders]
            for claim in claims:
                if claim.key and change(holders[type(claim)], key := float(claim.key), page):
                    duplicated.add((type(claim), key))
        return found


def _partition(
    events: list[Any], duplicated: set[ClaimId]
) -> tuple[list[Event], defaultdict[ClaimId, list[Claim]]]:
    """Splits events into those that have no duplicate, and the duplicated claims by id."""
    others, claims, kinds = [], defaultdict[ClaimId, list[Claim]](list), {kind for kind, _ in duplicated}
    for event in events:
        if type(event) in kinds and (claim_id := (type(event), float(event.key))) in duplicated:
            claims[claim_id].append(event)
        else:
            others.append(event)
    return others, claims
