"""Deduplicates the records that engines copy between files. Each copy is a claim, and one claim counts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
)

Claim = Response | ToolCall | Refusal | Statement | FileChange | Commit | PullRequest

C = TypeVar("C", bound=Claim)


def is_keyed_claim(event: Event) -> bool:
    return isinstance(event, Claim) and bool(event.key)


def winner(claims: Sequence[C]) -> C:
    """The earliest original names the owner. Of a response, the largest usage counts, whoever recorded it."""
    if len(claims) == 1:
        return claims[0]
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
    return keyless + list(map(winner, by_key.values()))


class Claims:
    """A duplicate is kept, and counts once the winning claim's origin is retracted."""

    def __init__(self) -> None:
        # By type and key: the claim, or a list if there are several.
        self._held: dict[type, dict[int, Any]] = {kind: {} for kind in get_args(Claim)}

    def has_response(self, key: int) -> bool:
        return key in self._held[Response]

    def change(self, added: Iterable[Any], removed: Iterable[Any]) -> tuple[list[Event], list[Event]]:
        """The events that now count and did not, and those that counted and no longer do."""
        before: dict[tuple[type, int], Claim] = {}  # the winners of the keys that change
        gained, lost = list[Event](), list[Event]()
        for event in removed:
            if (held := self._held.get(type(event))) is None or not event.key:
                lost.append(event)
            elif type(rivals := held[event.key]) is not list and (type(event), event.key) not in before:
                lost.append(held.pop(event.key))
            else:
                if (type(event), event.key) not in before:
                    before[type(event), event.key] = winner(rivals)
                rivals.remove(event)
        for event in added:
            if (held := self._held.get(type(event))) is None or not event.key:
                gained.append(event)
            elif (rivals := held.get(event.key)) is None:
                held[event.key] = event
                gained.append(event)
            else:
                rivals = held[event.key] = rivals if type(rivals) is list else [rivals]
                if (type(event), event.key) not in before:
                    before[type(event), event.key] = winner(rivals)
                rivals.append(event)
        return self._settle(before, gained, lost) if before else (gained, lost)

    def _settle(
        self, before: Mapping[tuple[type, int], Claim], gained: list[Event], lost: list[Event]
    ) -> tuple[list[Event], list[Event]]:
        new, short_lived = set(map(id, gained)), set[int]()
        for (kind, key), old in before.items():
            rivals = self._held[kind].pop(key)
            if rivals:
                self._held[kind][key] = rivals if len(rivals) > 1 else rivals[0]
            if (current := winner(rivals) if rivals else None) != old:
                if id(old) in new:
                    short_lived.add(id(old))
                else:
                    lost.append(old)
                gained += [current] if current else []
        return [event for event in gained if id(event) not in short_lived], lost

    def take_out(self, events: Iterable[Any]) -> tuple[list[Event], list[Event]]:
        """Forgets these, except claims with a duplicate elsewhere. Returns them, and those that counted."""
        taken, by_key = list[Event](), defaultdict[tuple[type, int], list[Claim]](list)
        for event in events:
            if type(event) in self._held and event.key:
                by_key[type(event), event.key].append(event)
            else:
                taken.append(event)
        counted = taken.copy()
        for (kind, key), claims in by_key.items():
            rivals = self._held[kind][key]
            if len(claims) == (len(rivals) if type(rivals) is list else 1):
                del self._held[kind][key]
                taken += claims
                counted.append(winner(claims))
        return taken, counted
