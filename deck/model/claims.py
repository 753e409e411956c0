"""Engines copy records between files, so parsers only claim them. This decides which claim counts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from deck.model.events import Event, Refusal, Response, Statement, ToolCall, pack, without
from deck.model.store.pages import Page, Shelf
from deck.model.store.sorted_multimap import Directory

Claim = Response | ToolCall | Refusal | Statement
Placed = Iterable[tuple[Page, Sequence[Event]]]  # events, with the page of their origin that holds them
Name = tuple[type, float]  # a kind of claim, and a key as a directory holds it

C = TypeVar("C", bound=Claim)


def winner(claims: Sequence[C]) -> C:
    """The earliest claim names the owner. Of a response, the largest usage counts, whoever recorded it."""
    first = min(claims, key=lambda claim: (claim.t, claim.agent, pack(claim)))
    if type(first) is not Response:
        return first
    responses: Sequence[Any] = claims
    largest: C = min(responses, key=lambda r: (-r.tokens.total, r.agent != first.agent, r.t, pack(r)))
    return largest if largest.agent == first.agent else replace(largest, agent=first.agent, t=first.t)


def winners(claims: Iterable[C]) -> list[C]:
    """Those that count, of claims of one kind. One with no key has no rival."""
    by_key: defaultdict[int, list[C]] = defaultdict(list)
    for claim in claims:
        by_key[claim.key].append(claim)
    keyless = by_key.pop(0, [])
    return keyless + [rivals[0] if len(rivals) == 1 else winner(rivals) for rivals in by_key.values()]


class Claims:
    """Knows only which pages hold each key, and opens them when a key is contested.

    So a claim that lost is still there to win, when the winner's origin is retracted.
    """

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._holders: dict[type, Directory[Page]] = {kind: Directory() for kind in get_args(Claim)}

    def change(self, added: Placed, removed: Placed) -> tuple[list[Event], list[Event]]:
        """The events that now count and did not, and those that counted and no longer do."""
        contested: set[Name] = set()
        lost = self._enter(removed, Directory.remove, contested)
        gained = self._enter(added, Directory.add, contested)
        if not contested:
            return gained, lost
        pages = {page for kind, key in contested for page in self._holders[kind].at(key)}
        _, standing = _sift([event for page in pages for event in self._shelf.read(page)], contested)
        (gained, come), (lost, gone) = _sift(gained, contested), _sift(lost, contested)
        for name in contested:
            before, after = winners(without(standing[name], come[name]) + gone[name]), winners(standing[name])
            if before != after:
                gained += without(after, before)
                lost += without(before, after)
        return gained, lost

    def _enter(self, placed: Placed, change: Any, contested: set[Name]) -> list[Event]:
        holders, found = self._holders, list[Event]()
        for page, events in placed:
            found += events
            claims: Sequence[Any] = [event for event in events if type(event) in holders]
            for claim in claims:
                if claim.key and change(holders[type(claim)], key := float(claim.key), page):
                    contested.add((type(claim), key))
        return found


def _sift(events: list[Any], contested: set[Name]) -> tuple[list[Event], defaultdict[Name, list[Claim]]]:
    """The other events, and the contested claims."""
    others, claims, kinds = [], defaultdict[Name, list[Claim]](list), {kind for kind, _ in contested}
    for event in events:
        if type(event) in kinds and (name := (type(event), float(event.key))) in contested:
            claims[name].append(event)
        else:
            others.append(event)
    return others, claims
