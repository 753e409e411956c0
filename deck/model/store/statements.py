"""Unwraps self-reporters' statements, and turns their running token totals into increments."""

from bisect import bisect_left, bisect_right
from collections import defaultdict

from msgspec import Struct
from msgspec.structs import astuple

from deck.model.events import Event, Response, Statement, key_of, without
from deck.model.tokens import NO_TOKENS, Tokens


class _Step(Struct, gc=False):
    stated: Response
    increment: Response
    reached: Tokens  # the highest total up to here


class Statements:
    def __init__(self) -> None:
        self._steps: dict[int, list[_Step]] = {}  # by the key of the running total, in order

    def open(self, gained: list[Event], lost: list[Event]) -> tuple[list[Event], list[Event]]:
        """Returns the same change, with each statement replaced by the events in it."""
        totals: defaultdict[int, tuple[list[Response], list[Response]]] = defaultdict(lambda: ([], []))
        opened: tuple[list[Event], list[Event]] = [], []
        for is_lost, events in enumerate((gained, lost)):
            keep = opened[is_lost].append
            for event in events:
                if type(event) is not Statement:
                    keep(event)
                    continue
                for part in event.events:
                    if type(part) is Response:
                        totals[part.key][is_lost].append(part)
                    else:
                        keep(part)
        for key, (added, removed) in totals.items():
            after, before = self._recount(key, added, removed)
            # A total of nothing only names a model.
            opened[0].extend(step.increment for step in after if step.stated.tokens.total)
            opened[1].extend(step.increment for step in before if step.stated.tokens.total)
        return opened

    def _recount(
        self, key: int, added: list[Response], removed: list[Response]
    ) -> tuple[list[_Step], list[_Step]]:
        """The steps that change, as they are now and as they were."""
        steps, times = self._steps.pop(key, []), [total.t for total in added + removed]
        start, end = bisect_left(steps, min(times), key=_time), bisect_right(steps, max(times), key=_time)
        first = steps[start - 1] if start else None
        stated = without([step.stated for step in steps[start:end]] + added, removed)
        stated.sort(key=lambda total: (total.t, astuple(total.tokens), total.model))
        after: list[_Step] = []
        for total in stated:
            after.append(_next_step(after[-1] if after else first, total))
        # Later steps change only until one comes out as it was.
        while end < len(steps):
            step = _next_step(after[-1] if after else first, steps[end].stated)
            if step == steps[end]:
                break
            after.append(step)
            end += 1
        before, steps[start:end] = steps[start:end], after
        if steps:
            self._steps[key] = steps
        return after, before


def _time(step: _Step) -> float:
    return step.stated.t


def _next_step(last: _Step | None, total: Response) -> _Step:
    reached, model = (last.reached, last.increment.model) if last else (NO_TOKENS, "")
    growth = _growth(reached, total.tokens)
    reached = total.tokens if growth.total else reached
    key = key_of(f"{total.key} {total.t} {reached.total}")
    return _Step(total, Response(total.t, total.agent, key, total.model or model, growth), reached)


def _growth(old: Tokens, new: Tokens) -> Tokens:
    grown = new.total - old.total
    if grown <= 0:
        return NO_TOKENS
    buckets = [now - was for now, was in zip(astuple(new), astuple(old), strict=True)]
    # A bucket that shrank leaves only the total to go by.
    return Tokens(*buckets) if min(buckets) >= 0 else Tokens(unsplit=grown)
