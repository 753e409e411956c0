"""Gives events that share a stamp times of their own: a spawn first, an ending last, the rest as they came.

Times here are whole microseconds.
"""

from typing import TypeVar

from msgspec import Struct, field

from deck.model.events import key_of
from deck.sources.parser import TICK

ROOM = 900  # before an ending, so that all still fall in the millisecond that a stamp names
MOST_REMEMBERED = 512  # of each kind, since all this is stored with the file's cursor

_ENDINGS = {"returned": 1, "error": 2}

V = TypeVar("V")


class _Tie(Struct, array_like=True, gc=False):
    """One agent's events at one stamp."""

    stamp: int
    origin: int  # the time of a spawn. The others follow it
    turns: int
    ending: int = 0  # how far after the origin it was put


class Ties(Struct, array_like=True):
    """Of the events in one file."""

    ties: dict[int, _Tie] = field(default_factory=dict)  # by agent and stamp
    # By agent: its latest stamp, and the time given for it.
    latest: dict[int, tuple[int, int]] = field(default_factory=dict)
    # By stamp, the most turns that a forgotten tie took. Whole seconds are few, and come back for longest.
    forgotten_seconds: dict[int, int] = field(default_factory=dict)
    forgotten_fractions: dict[int, int] = field(default_factory=dict)
    last_stamp: int = 0

    def time_of(self, agent: str, kind: str, seconds: float) -> float:
        stamp, agent_key = round(seconds * 1e6), key_of(agent)
        latest_stamp, latest_time = self.latest.pop(agent_key, (0, 0))
        # ROOM is left only at a coarse or shared stamp. After a precise one, the next event may be very near.
        coarse, forgotten = stamp % 1000 == 0, self._forgotten(stamp)
        shared = coarse or stamp == self.last_stamp or stamp in forgotten
        if (tie := self.ties.pop(agent_key ^ stamp, None)) is None:
            origin = stamp if coarse else stamp - 1
            if stamp > latest_stamp:
                origin = max(origin, latest_time + 1)
            tie = _Tie(stamp, origin, forgotten.get(stamp, 0))
        time = tie.origin + _offset(tie, kind, room=ROOM if shared else 1)

        self.last_stamp = stamp
        _remember(self.latest, agent_key, (max(stamp, latest_stamp), max(time, latest_time)))
        if old := _remember(self.ties, agent_key ^ stamp, tie):
            turns = self._forgotten(old.stamp)
            _remember(turns, old.stamp, max(turns.pop(old.stamp, 0), old.turns))
        return seconds + (time - stamp) * TICK

    def _forgotten(self, stamp: int) -> dict[int, int]:
        return self.forgotten_fractions if stamp % 1_000_000 else self.forgotten_seconds


def _offset(tie: _Tie, kind: str, *, room: int) -> int:
    if kind == "spawned":
        return 0
    if kind in _ENDINGS:
        tie.ending = tie.ending or max(tie.turns, room) + 1
        return tie.ending + _ENDINGS[kind] - 1
    tie.turns += 1
    return min(tie.turns, tie.ending - 1) if tie.ending else tie.turns


def _remember(recent: dict[int, V], key: int, value: V) -> V | None:
    """Returns the oldest value, if that had to make way."""
    recent[key] = value
    return recent.pop(next(iter(recent))) if len(recent) > MOST_REMEMBERED else None
