"""Finds a call, or a short cycle of calls, that repeats without progress."""

import re
from collections import deque

from msgspec import Struct

from deck.model.events import ToolCall, ToolResult, Waits

LONGEST_CYCLE = 5
FEWEST_ROUNDS = 2
MOST_KEPT = 200

# Pacing or polling is meant to repeat, so it gets the higher limit of inexact repeats.
_PAUSE = re.compile(r"sleep \d")


class Loop(Struct, gc=False):
    """Some rounds of one cycle."""

    calls: tuple[ToolCall, ...]
    exact: bool  # inputs and outputs are known to be the same; else they are unrecorded, or failures differ
    start: float
    ends: list[float]  # of each round
    over: bool = False

    @property
    def rounds(self) -> int:
        return len(self.ends)


class _Finder:
    def __init__(self, exact: bool, found: deque[Loop]) -> None:
        self._exact, self._found = exact, found
        self._recent: deque[tuple[object, ToolCall, float]] = deque(maxlen=LONGEST_CYCLE * FEWEST_ROUNDS)
        self._matched = [0] * (LONGEST_CYCLE + 1)  # by period: calls in a row that equal the one so far back
        self._growing: dict[int, Loop] = {}
        self._marks: deque[object] = deque(maxlen=LONGEST_CYCLE)

    def take(self, mark: object, call: ToolCall, t: float) -> None:
        recent, matched, fresh = self._recent, self._matched, mark not in self._marks
        recent.append((mark, call, t))
        self._marks.append(mark)
        if fresh:  # nearly always
            if any(matched):
                self._stop()
            return
        for period in range(1, min(len(recent), LONGEST_CYCLE + 1)):
            if recent[-1 - period][0] != mark:
                matched[period] = 0
                if period in self._growing:
                    self._growing.pop(period).over = True
                continue
            matched[period] += 1
            if matched[period] % period:
                continue
            if period in self._growing:
                self._growing[period].ends.append(t)
            elif not any(period % shorter == 0 and matched[shorter] >= period for shorter in self._growing):
                calls = tuple(call for _, call, _ in list(recent)[-period:])
                ends = [recent[-1 - period][2], t]
                self._growing[period] = Loop(calls, self._exact, recent[-2 * period][1].t, ends)
                self._found.append(self._growing[period])

    def interrupt(self) -> None:
        if self._recent:
            self._recent.clear()
            self._marks.clear()
            self._stop()

    def _stop(self) -> None:
        self._matched[:] = [0] * len(self._matched)
        while self._growing:
            self._growing.popitem()[1].over = True


class Repeats:
    """Takes each call as it returns."""

    def __init__(self) -> None:
        self._found: deque[Loop] = deque()
        self._exact, self._alike = _Finder(True, self._found), _Finder(False, self._found)

    def take(self, call: ToolCall, result: ToolResult) -> None:
        if call.waits is not Waits.TOOL:  # waiting again is not looping
            self.interrupt()
            return
        asked = call.type, call.name, call.digest or call.summary
        known = (call.digest or call.summary) and (result.digest or result.failed)
        if known and not (_PAUSE.match(call.summary) and not result.failed):
            self._exact.take((asked, result.failed, result.digest), call, result.t)
        else:
            self._exact.interrupt()
        self._alike.take((asked, result.failed or (result.digest,)), call, result.t)
        if len(self._found) > 2 * MOST_KEPT:
            kept = sorted(self._found, key=lambda one: (not one.over, one.rounds))[-MOST_KEPT:]
            self._found.clear()
            self._found += sorted(kept, key=lambda one: one.start)

    def interrupt(self) -> None:
        self._exact.interrupt()
        self._alike.interrupt()

    def longer_than(self, exact: float, alike: float) -> list[Loop]:
        """Those with more rounds than their kind's limit. A loop that is both is given as exact."""
        over = [one for one in self._found if one.rounds > (exact if one.exact else alike)]
        proven = [one for one in over if one.exact]
        return proven + [
            one
            for one in over
            if not one.exact and not any(one.start <= other.start <= one.ends[-1] for other in proven)
        ]

    @property
    def longest(self) -> int:
        return max((one.rounds for one in self._found if one.exact), default=1)
