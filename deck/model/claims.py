"""Engines copy records between files, so parsers only claim them. This decides which claim counts."""

from collections.abc import Iterable, Sequence
from typing import get_args

from msgspec.structs import replace

from deck.model.events import Event, Refusal, Response, Statement, ToolCall, pack

Claim = Response | ToolCall | Refusal | Statement


def winner(claims: Sequence[Claim]) -> Claim:
    """The earliest claim names the owner. Of a response, the largest usage counts, whoever recorded it."""
    first = min(claims, key=lambda claim: (claim.t, claim.agent, pack(claim)))
    responses = [claim for claim in claims if type(claim) is Response]
    if not responses:
        return first
    largest = min(responses, key=lambda r: (-r.tokens.total, r.agent != first.agent, r.t, pack(r)))
    return largest if largest.agent == first.agent else replace(largest, agent=first.agent, t=first.t)


class Claims:
    """Losing claims are kept, because one wins when the winner's origin is retracted."""

    def __init__(self) -> None:
        self._winners: dict[type, dict[int, Claim]] = {kind: {} for kind in get_args(Claim)}
        self._rivals: dict[tuple[type, int], list[Claim]] = {}

    def change(self, added: Iterable[Event], removed: Iterable[Event]) -> tuple[list[Event], list[Event]]:
        """The events that now count and did not, and those that counted and no longer do."""
        gained: list[Event] = []
        lost: list[Event] = []
        contested: set[tuple[type, int]] = set()
        for event in removed:
            if not isinstance(event, Claim) or not event.key:
                lost.append(event)
            elif rivals := self._rivals.get(name := (type(event), event.key)):
                rivals[:] = [rival for rival in rivals if rival is not event]
                contested.add(name)
            else:
                lost.append(self._winners[type(event)].pop(event.key))
        for event in added:
            if isinstance(event, Claim) and event.key:
                held = self._winners[type(event)].setdefault(event.key, event)
                if held is not event or (contested and (type(event), event.key) in contested):
                    contested.add(name := (type(event), event.key))
                    self._rivals.setdefault(name, [held]).append(event)
                    continue
            gained.append(event)
        for name in contested:
            self._settle(name, gained, lost)
        # A claim that won and lost within this one change never counted.
        if contested and (fleeting := set(map(id, gained)) & set(map(id, lost))):
            gained = [event for event in gained if id(event) not in fleeting]
            lost = [event for event in lost if id(event) not in fleeting]
        return gained, lost

    def _settle(self, name: tuple[type, int], gained: list[Event], lost: list[Event]) -> None:
        winners, key, rivals = self._winners[name[0]], name[1], self._rivals[name]
        before = winners.pop(key)
        after = winner(rivals) if rivals else None
        if after is not None:
            winners[key] = after
        if after is not before:
            lost.append(before)
            gained += [after] if after else []
        if len(rivals) < 2:
            del self._rivals[name]
